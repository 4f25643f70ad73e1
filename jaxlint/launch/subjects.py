"""What a job's records need to know of the linter's findings and of saved notebooks."""

import ast
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

from jaxlint.analysis.graph import Site
from jaxlint.config import Configuration
from jaxlint.engine.result import Result
from jaxlint.engine.workspace import Workspace
from jaxlint.findings import Finding
from jaxlint.project.disk import Disk
from jaxlint.project.files import Project
from jaxlint.record import cells
from jaxlint.record.schema import Span, Subject
from jaxlint.report.json import plain
from jaxlint.syntax import parsing

_LONGEST_EXCERPT = 1_000
_LOOPS = (
    ast.For,
    ast.AsyncFor,
    ast.While,
    ast.ListComp,
    ast.SetComp,
    ast.DictComp,
    ast.GeneratorExp,
)
_Extent = Callable[[Any, int], tuple[int, int] | None]


def of(
    result: Result, configuration: Configuration, named: Collection[str]
) -> dict[Finding, Subject]:
    found: dict[Finding, Subject] = {}
    paths, span = {os.path.realpath(path) for path in named}, _Spans()
    for finding in (one for one in result.findings if one in result.candidates):
        candidate, project = result.candidates[finding]
        extent = _cached_function if candidate.measure == "cache" else _decorators
        sites = [span(project, s, extent) for s in (candidate.site, candidate.measured_at) if s]
        stored: Any = plain(replace(finding, fix=None, no_fix=None))
        found[finding] = {
            "finding": stored,
            "excerpt": result.excerpt(finding)[:_LONGEST_EXCERPT],
            "measure": candidate.measure,
            "sites": sites,
            "loop": span(project, candidate.loop, _loop) if candidate.loop else None,
            "is_named": sites[0][0] in paths,
            "in_imported_file": finding in result.imported,
            "large_array_bytes": configuration.of_file(candidate.site.path).large_array_bytes,
        }
    return found


class _Spans:
    def __init__(self) -> None:
        self._nodes = cache(_nodes)

    def __call__(self, project: Workspace, site: Site, extent: _Extent) -> Span:
        """The lines of a site, or of the smallest statement that `extent` finds around it."""
        source, own = project.source(site.path), project.positions(site.path, [site.at])[site.at]
        assert source
        around = filter(None, (extent(node, own.line) for node in self._nodes(source.text)))
        first, last = min(around, key=lambda one: one[1] - one[0], default=(own.line, own.end_line))
        cell, line = source.place(first)
        return os.path.realpath(site.path), cell, line, line + last - first


def _nodes(text: str) -> list[ast.AST]:
    try:
        return [
            n
            for n in ast.walk(parsing.parse_ast(text))
            if isinstance(n, (*_LOOPS, ast.FunctionDef))
        ]
    except (SyntaxError, ValueError, RecursionError):
        return []


def _loop(node: Any, line: int) -> tuple[int, int] | None:
    is_around = isinstance(node, _LOOPS) and node.lineno <= line <= (node.end_lineno or 0)
    return (node.lineno, node.end_lineno) if is_around else None


def _decorators(node: Any, line: int) -> tuple[int, int] | None:
    """To Python, a function begins at its first decorator."""
    first = min((one.lineno for one in getattr(node, "decorator_list", ())), default=line + 1)
    return (first, node.lineno) if first <= line <= node.lineno else None


def _cached_function(node: Any, line: int) -> tuple[int, int] | None:
    return (head[0], node.end_lineno) if (head := _decorators(node, line)) else None


def saved_cells(paths: Sequence[str], command: str) -> dict[str, list[tuple[str, int, int]]]:
    """Where notebooks have the same cell, one that the command names comes first."""
    project, found = Project(None, Disk()), dict[str, list[tuple[str, int, int]]]()
    notebooks = [path for path in paths if path.lower().endswith(".ipynb")]
    for path in sorted(notebooks, key=lambda path: os.path.basename(path) not in command):
        source = project.source(path)
        starts = [*source.cells, (len(source.lines) + 1, 0)] if source else []
        for (first, number), (after, _) in pairwise(starts):
            text = "\n".join(source.lines[first - 1 : after - 1] if source else ())
            blank = text[: len(text) - len(text.lstrip())].count("\n")
            place = (os.path.realpath(path), number, blank)
            found.setdefault(cells.fingerprint(text), []).append(place)
    return found
