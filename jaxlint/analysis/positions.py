"""Work out lines and columns, for the few nodes that get reported."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from jaxlint.analysis.parsing import parse, recursion_limit
from jaxlint.findings import Span

if TYPE_CHECKING:
    import libcst


def locate(text: str, numbers: Iterable[int]) -> dict[int, Span]:
    """The span of each node of `text` that its summary knows by one of `numbers`."""
    from jaxlint.analysis.lower import numbered

    module, wanted, spans = parse(text), set(numbers), dict[int, Span]()
    with recursion_limit():
        lines = len(module.header)
        for statement, nodes in zip(module.body, numbered(module), strict=True):
            if here := {number: node for number, node in nodes.items() if number in wanted}:
                alone = module.with_changes(header=(), body=[statement], footer=())
                spans |= _spans(alone, here, lines)
            if len(spans) == len(wanted):
                break
            lines += module.code_for_node(statement).count("\n")
    return spans


def _spans(
    module: libcst.Module, nodes: Mapping[int, libcst.CSTNode], lines_before: int
) -> dict[int, Span]:
    import libcst as cst
    from libcst.metadata import MetadataWrapper, PositionProvider

    ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    spans = {}
    for number, node in nodes.items():
        last = node
        if isinstance(node, cst.For | cst.While):
            last = node.iter if isinstance(node, cst.For) else node.test
        start, end = ranges[node].start, ranges[last].end
        spans[number] = Span(
            lines_before + start.line, start.column + 1, lines_before + end.line, end.column + 1
        )
    return spans
