"""Work out lines and columns, for the few nodes that get reported."""

from collections.abc import Iterable

from jaxlint.analysis.parsing import parse, recursion_limit
from jaxlint.findings import Span


def locate(text: str, numbers: Iterable[int]) -> dict[int, Span]:
    """The span of each node of `text` that its summary knows by one of `numbers`."""
    import libcst as cst
    from libcst.metadata import MetadataWrapper, PositionProvider

    from jaxlint.analysis.lower import lower

    module = parse(text)
    with recursion_limit():
        _, nodes = lower(module)
        ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    spans = {}
    for number in numbers:
        first = last = nodes[number]
        if isinstance(first, cst.For | cst.While):
            last = first.iter if isinstance(first, cst.For) else first.test
        start, end = ranges[first].start, ranges[last].end
        spans[number] = Span(start.line, start.column + 1, end.line, end.column + 1)
    return spans
