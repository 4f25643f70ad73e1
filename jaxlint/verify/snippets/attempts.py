"""Run a snippet, and vary what is made up in it until the flagged code has run often enough.

It is a climb: a change is kept if the snippet gets further with it.
"""

from __future__ import annotations

import builtins
import importlib.util
import itertools
import os
import re
import sys
import types
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from typing import Any, NamedTuple

from ..instrument import running
from ..instrument.protocol import Choice, Failure, Module, Snippet
from ..instrument.session import Session
from ..instrument.watches import ContainerWatch, LoopWatch, SiteWatch
from . import filling

_MOST_ATTEMPTS = 100
_TRIES_BEFORE_A_REPAIR = 50
_MOST_CALLS = 30
_LARGEST_SIZE = 1 << 17
_SHAPE = re.compile(r"[(\[]((?:\d+, ?)*\d+),?[)\]]")
_FROM_BAD_INPUT = (TypeError, ValueError, IndexError, AssertionError)


class Outcome(NamedTuple):
    choice: Choice
    progress: tuple[Any, ...]
    cause: Failure | None = None
    bad_input: bool = False
    sizes: tuple[int, ...] = ()
    """The dimensions that the error names."""
    repairs: tuple[int, ...] = ()
    """Those of the statements that were running, innermost first."""


class Attempts:
    def __init__(self, session: Session, snippet: Snippet) -> None:
        self._session = session
        self._snippet = snippet
        self._choice = filling.first_choice(snippet)
        self._paths = {module["path"] for module in (snippet["main"], *snippet["modules"].values())}
        self._earlier: dict[int, SiteWatch] = {}
        self._helpers: dict[str, Any] = {}

    def run(self) -> Failure | None:
        """Why the best attempt failed, if it did."""
        exec("".join(filling.HELPERS.values()), self._helpers)
        vars(builtins).update({name: self._helpers[name] for name in filling.HELPERS})
        ContainerWatch.out_of_sight = self._helpers["MissingModule"].given
        sys.meta_path.insert(0, self)
        best = self._attempt(self._choice)
        tried = {self._choice}
        moves = self._moves(best)
        while len(tried) < _MOST_ATTEMPTS and not all(w.measured for w in self._session.watches):
            choice = next((move for move in moves if move not in tried), None)
            if choice is None:
                break
            tried.add(choice)
            outcome = self._attempt(choice)
            if outcome.progress > best.progress or (choice.repairs != best.choice.repairs):
                best, moves = outcome, self._moves(outcome)
            elif outcome.sizes and outcome.progress == best.progress:
                moves = itertools.chain(self._resized(outcome), moves)
        for number, watch in enumerate(self._session.watches):
            self._session.watches[number] = max(watch, self._earlier.get(number, watch), key=_seen)
        return best.cause

    def _attempt(self, choice: Choice) -> Outcome:
        session, snippet = self._session, self._snippet
        self._choice = choice
        for number, watch in enumerate(session.watches):
            if watch.measured:
                watch.done |= isinstance(watch, LoopWatch)
            else:
                self._earlier[number] = max(self._earlier.get(number, watch), watch, key=_seen)
                session.watches[number] = session.new_watch(number)
        fresh = [watch for watch in session.watches if not watch.measured]
        for name in snippet["modules"]:
            sys.modules.pop(name, None)
        namespace = running.new_main()
        namespace["__package__"] = snippet["package"] or None
        failure = None
        try:
            for watch in fresh:
                watch.choice = choice
            self._execute(snippet["main"], namespace)
            exec(self._compiled(snippet["set_up"], "<set-up>"), namespace)
            call = self._compiled(snippet["call"] or "None", "<call>", "eval")
            for count in range(1, _MOST_CALLS + 1 if snippet["call"] else 0):
                for watch in fresh:
                    watch.choice = watch.choice if watch.done else choice._replace(calls=count)
                session.note_result(eval(call, namespace))
                if not any(map(self._needs_another_call, fresh)):
                    break
        except BaseException as error:
            failure = None if running.is_clean_exit(error) else error
        # What the driver made has to go, for a breakpoint to be all that keeps it.
        for name in re.findall(r"^\w+(?= =)", snippet["set_up"], re.MULTILINE):
            namespace.pop(name, None)
        return self._outcome(choice, failure)

    def _needs_another_call(self, watch: SiteWatch) -> bool:
        if not isinstance(watch, LoopWatch) or watch.done or not watch.hits:
            return False
        plan = self._session.plan
        per_call = plan["loops"][plan["watches"][watch.number]["loop"] or 0]["per_call"]
        # A second call brings the same shapes and keys, which would pass for a cache that is full.
        return per_call or isinstance(watch, ContainerWatch) or not watch.measured

    def _compiled(self, text: str, name: str, mode: str = "exec") -> Any:
        text = filling.filled(text, self._snippet, self._choice)
        return compile(text, name, mode, dont_inherit=True)

    def _outcome(self, choice: Choice, error: BaseException | None) -> Outcome:
        watches = self._session.watches
        reached = (sum(w.measured for w in watches), sum(w.hits > 1 for w in watches))
        if error is None:
            return Outcome(choice, (*reached, True, (sum(w.hits > 0 for w in watches),)))
        stack: list[tuple[str, int, int]] = []
        entry = error.__traceback__
        while entry:
            stack.append((entry.tb_frame.f_code.co_filename, entry.tb_lineno or 0, entry.tb_lasti))
            entry = entry.tb_next
        stages = {"<set-up>": 1 << 30, "<call>": 1 << 31}
        own = [step for step in stack if step[0] in self._paths or step[0] in stages]
        place = tuple((stages.get(path, 0) + line, offset) for path, line, offset in own)
        repairs = tuple(
            number
            for path, line, _ in reversed(own)
            for number, repair in enumerate(self._snippet["repairs"])
            if repair["path"] == path and repair["first"] <= line <= repair["last"]
        )
        named = (int(n) for shape in _SHAPE.findall(str(error)) for n in shape.split(","))
        sizes = tuple(n for n in dict.fromkeys(named) if 1 < n <= _LARGEST_SIZE)
        cause = running.describe(error, self._paths)
        bad_input = isinstance(error, _FROM_BAD_INPUT)
        return Outcome(choice, (*reached, False, place), cause, bad_input, sizes[:4], repairs)

    def _live_slots(self, choice: Choice) -> list[int]:
        snippet = self._snippet
        texts = [snippet["set_up"], snippet["call"]]
        texts += [snippet["repairs"][number]["text"] for number in choice.repairs]
        return list(dict.fromkeys(filling.slots_in("".join(texts), snippet, choice)))

    def _arrays(self, choice: Choice) -> list[int]:
        return [n for n in self._live_slots(choice) if "§" in self._snippet["slots"][n][0]]

    def _resized(self, outcome: Outcome) -> Iterator[Choice]:
        choice, arrays = outcome.choice, self._arrays(outcome.choice)
        for size in (size for size in outcome.sizes if size != filling.SIZE):
            for group in (arrays, *([number] for number in arrays)):
                yield choice._replace(sizes=_with(choice.sizes, group, size))

    def _moves(self, outcome: Outcome) -> Iterator[Choice]:
        """The changes to try next, likeliest first."""
        choice = outcome.choice
        new = [number for number in outcome.repairs if number not in choice.repairs]
        others = itertools.chain(self._resized(outcome), self._varied(outcome))
        yield from itertools.islice(others, _TRIES_BEFORE_A_REPAIR if outcome.bad_input else 0)
        yield from (choice._replace(repairs=(*choice.repairs, number)) for number in new[:1])
        yield from others

    def _varied(self, outcome: Outcome) -> Iterator[Choice]:
        """All arrays at once, then each slot. With no error, only a flag or a count can help."""
        choice, slots = outcome.choice, self._snippet["slots"]
        arrays = self._arrays(choice)
        others = [[number] for number in self._live_slots(choice) if number not in arrays]
        singles = [[number] for number in arrays]
        for groups in ([*others, arrays], singles) if outcome.cause else (others,):
            for option in range(max(map(len, slots), default=0)):
                for group in filter(None, groups):
                    if all(option < len(slots[number]) for number in group):
                        yield choice._replace(options=_with(choice.options, group, option))

    def _execute(self, module: Module, namespace: dict[str, Any]) -> None:
        lines = filling.lines_of(module, self._snippet, self._choice)
        text = "\n".join(line or "" for line in lines)
        running.run(self._session, module["path"], text, namespace)

    # The rest makes this the importer of the snippet's modules.

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        module = self._snippet["modules"].get(name)
        if module is None:
            return None
        loader: Any = self
        folders = [os.path.dirname(module["path"])] if module["is_package"] else None
        return importlib.util.spec_from_file_location(
            name, module["path"], loader=loader, submodule_search_locations=folders
        )

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        self._execute(self._snippet["modules"][module.__name__], vars(module))


def _seen(watch: SiteWatch) -> tuple[bool, bool, int]:
    return watch.measured, watch.retained_bytes is not None, watch.hits


def _with(values: tuple[int, ...], positions: list[int], value: int) -> tuple[int, ...]:
    return tuple(value if n in positions else old for n, old in enumerate(values))
