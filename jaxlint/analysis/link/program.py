"""Link a program: run each module, then each function that nothing in sight has run."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from functools import partial

from jaxlint.analysis import graph, vocabulary
from jaxlint.analysis import values as v
from jaxlint.analysis.facts import Facts
from jaxlint.analysis.link import calls, modules, tracing
from jaxlint.analysis.link.declared import Declared
from jaxlint.analysis.link.machine import Machine, Sources
from jaxlint.analysis.parsing import recursion_limit


def link(
    paths: Iterable[str], sources: Sources, declared: Declared, entered: Container[str] | None
) -> Facts:
    """Gather the facts of the files at `paths`, and of whatever they import from `sources`.

    With `entered`, only the functions of those files are entry points.
    """
    m = Machine(sources, declared)
    with recursion_limit():
        for path in sorted(paths):
            _guarded(m, path, partial(modules.load_file, m, path))
        while m.deferred or m.untraced or m.functions:
            if m.deferred:
                func, position = m.deferred.popleft()
                _guarded(m, func.frame.path, partial(calls.resume, m, func, position))
            elif m.untraced:
                wrapper, position = m.untraced.popleft()
                _guarded(
                    m, position.frame.path, partial(tracing.trace_unused, m, wrapper, position)
                )
            else:
                func = m.functions.popleft()
                if func.node not in m.activated and (entered is None or func.frame.path in entered):
                    _guarded(m, func.frame.path, partial(_enter, m, func))
    graph.settle(m.roots)
    return m.facts


def _enter(m: Machine, func: v.Func) -> None:
    """Run a function as an entry point.

    A plain function counts as eager. A method or a closure is often jitted from elsewhere, and has
    to show that it is not.
    """
    plain = func.frame.parent is None and func.node.name != "<lambda>"
    with m.root(func.frame, func.node, plain or vocabulary.is_test(func.node.name)):
        calls.enter(m, func)


def _guarded(m: Machine, path: str, work: Callable[[], object]) -> None:
    try:
        work()
    except Exception as error:  # One file's failure must not hide the findings of the rest.
        m.facts.failures[path] = error
