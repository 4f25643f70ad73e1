"""What `--verify` needs to know of a finding, with lines and columns."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from jaxlint.analysis.graph import Context, Kind, Site, ancestors
from jaxlint.checks.base import Candidate
from jaxlint.config import Configuration
from jaxlint.diagnose import sites
from jaxlint.engine.result import Result
from jaxlint.engine.workspace import Workspace
from jaxlint.findings import Finding, Measure
from jaxlint.syntax.queries import position_of
from jaxlint.verify.instrument.protocol import Position


class Mark(NamedTuple):
    """A place in the text that was analysed, in a file known by its absolute path."""

    path: str
    position: Position


@dataclass(frozen=True)
class Target:
    project: Workspace
    measure: Measure
    site: Mark
    loop: Mark | None
    within: tuple[Mark, ...]
    """Every loop from which the site can be reached."""
    scripts: tuple[str, ...]
    """The files whose top level reaches the site."""
    large_array_bytes: int
    way: tuple[Mark, ...]
    """The calls that lead to the site, outermost first, with the loop and the site among them."""
    idle: Mark | None
    """A wrapper on that way which nothing in sight calls."""
    per_call: bool = False
    """Whether `loop` is a function, each call of which is an iteration."""
    in_imported_file: bool = False
    """Whether it is in an imported file, with no way to it in sight from a named script."""

    @property
    def watched(self) -> sites.Site:
        return sites.Site(self.measure, bool(self.loop), self.per_call, self.large_array_bytes)


def find_targets(result: Result, configuration: Configuration) -> dict[Finding, Target]:
    candidates = {f: result.candidates[f] for f in result.findings if f in result.candidates}
    routes = {finding: _Route.of(candidate) for finding, (candidate, _) in candidates.items()}
    wanted: dict[tuple[Workspace, str], set[int]] = {}
    for finding, route in routes.items():
        for site in filter(None, (route.loop, route.idle, *route.way, *route.within)):
            wanted.setdefault((candidates[finding][1], site.path), set()).add(site.at)
    marks: dict[Site, Mark] = {}
    for (project, path), numbers in wanted.items():
        marks.update(_marks(project, path, numbers))
    targets = {}
    for finding, route in routes.items():
        candidate, project = candidates[finding]
        above = ancestors(candidate.origin, barrier=Kind.PRESUMED)
        scripts = {c.site.path for c in above if c.site and c.is_module}
        targets[finding] = Target(
            project=project,
            measure=candidate.measure,
            site=marks[route.way[-1]],
            loop=route.loop and marks[route.loop],
            within=tuple(marks[site] for site in route.within),
            scripts=tuple(sorted(scripts)),
            large_array_bytes=configuration.of_file(candidate.site.path).large_array_bytes,
            way=tuple(marks[site] for site in route.way),
            idle=route.idle and marks[route.idle],
            per_call=candidate.function is not None,
            in_imported_file=finding in result.imported and scripts.isdisjoint(result.files),
        )
    return targets


class _Route(NamedTuple):
    way: tuple[Site, ...]
    loop: Site | None
    within: tuple[Site, ...]
    idle: Site | None

    @staticmethod
    def of(candidate: Candidate) -> _Route:
        way = _way_to(candidate.origin)
        if candidate.reach and candidate.loop:
            way = (*way, candidate.loop, *(step.call for step in candidate.reach.calls()))
        loops = {c.site for c in ancestors(candidate.context) if c.kind is Kind.LOOP} | {
            candidate.loop
        }
        idle = None
        if not any(c.kind is Kind.ROOT for c in ancestors(candidate.context, Kind.PRESUMED)):
            above = (c for c in candidate.context.outwards() if c.parent)
            idle = next((c.site for c in above if c.edges[0].caller.kind is Kind.PRESUMED), None)
        way = (*way, candidate.measured_at or candidate.site)
        return _Route(
            way, candidate.loop or candidate.function, tuple(sorted(filter(None, loops))), idle
        )


def _way_to(target: Context) -> tuple[Site, ...]:
    """The fewest calls that lead to `target`: from a script, or else from an entry point."""
    into = [edge.call for c in target.children for edge in c.edges if edge.caller is target]
    last = into[:1] if target.kind is Kind.TRACE else []
    ways: dict[Context, tuple[Site, ...]] = {target: tuple(filter(None, last))}
    queue, entry = deque([target]), None
    while queue:
        context = queue.popleft()
        if context.is_module:
            return ways[context]
        entry = entry or (context if context.kind is Kind.ROOT else None)
        for edge in context.edges:
            if edge.caller.live and edge.caller not in ways:
                ways[edge.caller] = (edge.call, *ways[context]) if edge.call else ways[context]
                queue.append(edge.caller)
    return ways[entry or target]


def _marks(project: Workspace, path: str, numbers: set[int]) -> Iterator[tuple[Site, Mark]]:
    lines = project.text(path).split("\n")
    for at, span in project.positions(path, numbers).items():
        yield Site(path, at), Mark(path, position_of(span, lines))
