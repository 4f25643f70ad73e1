"""`jaxlint.assert_steady()`."""

import inspect
from collections.abc import Callable

from jaxlint.diagnose import gates
from jaxlint.findings import plural
from jaxlint.live import tally
from jaxlint.record import objects, runtime
from jaxlint.record.recorder import Recorder
from jaxlint.report import words

_WARM_UP = 3
"""A state that starts weakly typed or uncommitted may take so many calls to settle."""
_CALLS = gates.COUNTED_AFTER[-1]


def problems(function: Callable[[], object], name: object) -> str | None:
    recorder, searches, old = Recorder(has_thread=False), [], tally.live()
    recorder.start()
    try:
        for count in range(1 - _WARM_UP, _CALLS + 1):
            _call(function)
            if count == 0:
                recorder.ledger.count_afresh()
            if count in gates.COUNTED_AFTER:
                tally.settle()
                found = tally.search(recorder, also=["numpy"], optional=tally.identities(old))
                searches.append([one.holder for one in found])
    finally:
        recorder.stop()
    kept = gates.gained(searches)
    record = tally.record_of(recorder, kept)
    lines = gates.unseen(record, ("compiles", "arrays", "holders"))
    if compiles := recorder.ledger.compiles:
        lines.append(f"It compiled {plural(compiles, 'time')}.")
        lines += (f"  {line}" for line in gates.why_compiled(record["compiles"], record))
    if kept:
        lines.append(f"It kept {gates.amount(kept, 'more array')}.")
        lines += (f"  {line}" for line in gates.why_kept(kept, record))
    verdict = "is not steady" if compiles or kept else "was not seen to be steady"
    calls = f"{_CALLS} calls after {_WARM_UP} to warm up"
    title = f"{words.function(objects.name_of(name))} {verdict} in {calls}:"
    return "\n  ".join([title, *lines]) if lines else None


def _call(function: Callable[[], object]) -> None:
    result = function()
    if inspect.iscoroutine(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
        getattr(result, "close", list)()
        raise TypeError("assert_steady() needs a plain function; calling this one runs nothing")
    if runtime.has_backend():
        runtime.jax().block_until_ready(result)
        runtime.jax().effects_barrier()
