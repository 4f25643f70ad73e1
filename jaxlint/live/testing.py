"""What `pytest --jaxlint` and the `jaxlint` marker do, once either is used."""

from __future__ import annotations

from collections.abc import Collection, Generator, Iterator
from typing import Any, NamedTuple

import pytest

from jaxlint.diagnose import gates
from jaxlint.findings import format_bytes, parse_bytes, plural
from jaxlint.live import tally
from jaxlint.record.recorder import Recorder
from jaxlint.report.words import printable

_MOST_SHOWN = 5
_LEAST_KEPT = (100, 1 << 20)
"""The summary passes over a test that leaves both fewer arrays and fewer bytes."""
_USAGE = '@pytest.mark.jaxlint(max_compiles=2, max_kept="10 MiB")'
_FAILURE = pytest.StashKey[str]()


class Limits(NamedTuple):
    max_compiles: int | None = None
    max_kept: int | None = None


class Entry(NamedTuple):
    """A test in the summary. It goes from a worker to xdist's controller as a plain tuple."""

    weight: float
    lines: list[str]


class Account:
    """A plugin of its own, which is registered when it is first needed."""

    def __init__(self, has_summary: bool) -> None:
        self._has_summary = has_summary
        self._totals = [0, 0, 0.0]
        """Tests, compiles and their seconds."""
        self._compiling: list[Entry] = []
        self._keeping: list[Entry] = []
        self._made: dict[str, tally.Arrays] = {}
        self._lost_workers = 0

    def call(self, item: pytest.Item) -> Generator[None, Any, None]:
        try:
            limits = _limits(item)
        except ValueError as error:
            limits = Limits()
            item.stash[_FAILURE] = f"jaxlint: {error}; write, for example, {_USAGE}"
        recorder, before = Recorder(has_thread=False), tally.live()
        found = tally.search(recorder, {}, also=["numpy"]) if limits.max_kept is not None else []
        old_numpy = {identity for one in found for identity in one.identities}
        recorder.start()
        try:
            outcome = yield
        finally:
            recorder.stop()
        if self._has_summary:
            self._note(item, recorder, tally.new_since(before))
        if outcome.excinfo is None and limits != Limits():
            item.stash[_FAILURE] = "\n".join(_breaches(limits, recorder, before, old_numpy))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Iterator[None]:
        """A wrapper that raised would not work with every pytest."""
        if call.when == "call" and call.excinfo is None and item.stash.get(_FAILURE, ""):
            try:
                pytest.fail(item.stash[_FAILURE], pytrace=False)
            except pytest.fail.Exception:
                call.excinfo = pytest.ExceptionInfo.from_current()
        item.stash[_FAILURE] = ""
        yield

    def _note(self, item: pytest.Item, recorder: Recorder, made: tally.Arrays) -> None:
        compiles, seconds = recorder.ledger.compiles, recorder.ledger.seconds
        self._add_totals([1, compiles, seconds])
        if made:
            self._made[item.nodeid] = made
        if len(self._made) % 64 == 0:
            self._made = {
                k: v for k, v in self._made.items() if any(r() is not None for r in v.values())
            }
        # Of two with as many compiles, the earlier stays.
        if compiles > min([e.weight for e in self._compiling][_MOST_SHOWN - 1 :], default=0):
            title = f"{item.nodeid}: {plural(compiles, 'compile')}, {seconds:.1f} s"
            record = recorder.record()
            why = gates.why_compiled(record["compiles"], record, most=3)
            entry = Entry(compiles, [title, *(f"  {line}" for line in why)])
            self._compiling = _heaviest([*self._compiling, entry])

    def _add_totals(self, more: list[float]) -> None:
        self._totals = [a + b for a, b in zip(self._totals, more, strict=True)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """The session's fixtures go with the last test, and what they have gathered with them."""
        if nextitem is None:
            self._look([name for name in self._made if name != item.nodeid])

    def _look(self, names: list[str]) -> None:
        if any(_is_much(tally.weigh(self._made[name])) for name in names):
            tally.settle()
        made = {name: self._made.pop(name) for name in names}
        weights = {name: tally.weigh(arrays) for name, arrays in made.items()}
        much = [name for name in names if _is_much(weights[name])]
        for name in sorted(much, key=lambda name: -weights[name][1])[:_MOST_SHOWN]:
            count, size = weights[name]
            title = f"{name}: {plural(count, 'array')} ({format_bytes(size)})"
            recorder = Recorder(has_thread=False)
            kept = [one.holder for one in tally.search(recorder, made[name])]
            why = (f"  {line}" for line in gates.why_kept(kept, tally.record_of(recorder, kept)))
            self._keeping.append(Entry(size, [title, *why]))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._look(list(self._made))
        if (output := getattr(session.config, "workeroutput", None)) is not None:
            entries = ([*map(tuple, some)] for some in (self._compiling, self._keeping))
            output["jaxlint"] = [self._totals, *entries]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if found := getattr(node, "workeroutput", {}).pop("jaxlint", None):
            self._add_totals(found[0])
            self._compiling += (Entry(*one) for one in found[1])
            self._keeping += (Entry(*one) for one in found[2])
        elif not hasattr(node, "workeroutput"):
            self._lost_workers += 1

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._has_summary:
            terminalreporter.section("jaxlint")
            for line in self._summary():
                terminalreporter.write_line(printable(line))

    def _summary(self) -> Iterator[str]:
        tests, compiles, seconds = self._totals
        yield f"{plural(tests, 'test')}: {plural(compiles, 'compile')} took {seconds:.1f} s."
        if self._lost_workers:
            yield f"The figures of {plural(self._lost_workers, 'worker')} that crashed are lost."
        none = f"No test left {format_bytes(_LEAST_KEPT[1])} or {_LEAST_KEPT[0]} arrays behind."
        for title, otherwise, entries in (
            ("Tests that compile most:", "No test compiled.", self._compiling),
            ("Tests that leave arrays behind:", none, self._keeping),
        ):
            yield title if entries else otherwise
            yield from (f"  {line}" for entry in _heaviest(entries) for line in entry.lines)


def _heaviest(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: -entry.weight)[:_MOST_SHOWN]


def _is_much(weight: tuple[int, int]) -> bool:
    return weight[0] >= _LEAST_KEPT[0] or weight[1] >= _LEAST_KEPT[1]


def _limits(item: pytest.Item) -> Limits:
    """The nearest marker that has a limit sets it, and None lifts it."""
    given: dict[str, Any] = {}
    markers = (marker for node in item.listchain() for marker in node.own_markers)
    for marker in (marker for marker in markers if marker.name == "jaxlint"):
        if marker.args or not marker.kwargs or not set(marker.kwargs) <= set(Limits._fields):
            raise ValueError("the marker takes max_compiles and max_kept, by name")
        given |= marker.kwargs
    if isinstance(text := given.get("max_kept"), str):
        given["max_kept"] = text if (size := parse_bytes(text)) is None else size
    for name, value in given.items():
        if value is not None and (type(value) is not int or value < 0):
            raise ValueError(f"{name} cannot be {value!r}")
    return Limits(**given)


def _breaches(
    limits: Limits, recorder: Recorder, before: tally.Arrays, old_numpy: Collection[int]
) -> Iterator[str]:
    record = recorder.record()
    chains = [chain for chain in record["compiles"] if gates.counted(chain)]
    count = recorder.ledger.compiles - sum(
        c["compiles"] - gates.counted(c) for c in record["compiles"]
    )
    if limits.max_compiles is not None and count > limits.max_compiles:
        yield f"jaxlint: {plural(count, 'compile')}, over max_compiles={limits.max_compiles}"
        yield from (f"  {line}" for line in gates.why_compiled(chains, record))
    needed = ["compiles"] * (limits.max_compiles is not None)
    yield from (f"jaxlint: {line}" for line in gates.unseen(record, needed))
    if limits.max_kept is None:
        return
    tally.settle()
    recorder = Recorder(has_thread=False)
    found = tally.search(recorder, tally.new_since(before), also=["numpy"], old_numpy=old_numpy)
    kept = [one.holder for one in found]
    record = tally.record_of(recorder, kept)
    yield from (f"jaxlint: {line}" for line in gates.unseen(record, ("arrays", "holders")))
    if gates.total(kept)[1] > limits.max_kept:
        yield f"jaxlint: {gates.amount(kept)} kept, over max_kept={format_bytes(limits.max_kept)}"
        yield from (f"  {line}" for line in gates.why_kept(kept, record))
