"""Choose where to enter a program to reach a finding, and build the snippet for that."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from jaxlint.project.files import Project
from jaxlint.syntax import queries
from jaxlint.syntax.queries import Def, Function, Tree
from jaxlint.verify.instrument.protocol import Module, Repair, Snippet
from jaxlint.verify.snippets import usage
from jaxlint.verify.snippets.arguments import Arguments
from jaxlint.verify.snippets.driver import Driver, Link
from jaxlint.verify.snippets.imports import Imports, is_package
from jaxlint.verify.snippets.slicing import Slice
from jaxlint.verify.snippets.usage import Inventor
from jaxlint.verify.targets import Mark, Target

_PASSES = 30
_PASSES_TO_SEE_A_DRAIN = 1000
_MOST_ENTRIES = 4
_REPAIRABLE = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr | ast.Assert | ast.With


@dataclass(frozen=True)
class Entry:
    """A top-level statement to run, and what in it to call. Findings that share one share a run."""

    tree: Tree
    statement: ast.AST
    chain: tuple[Link, ...]

    @property
    def name(self) -> str:
        names = [link.name for link in self.chain if isinstance(link, Def | ast.ClassDef)]
        return ".".join(names) or f"line {getattr(self.statement, 'lineno', 1)}"


class Builder:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._tree = cache(lambda path: Tree(path, project.text(path)))

    def entries(self, target: Target) -> list[tuple[Entry, Target]]:
        """The ways in to try, outermost first, each with what to measure by that way."""
        way = target.way
        loop = way.index(target.loop) if target.loop in way else len(way) - 1
        below = range(max(loop + 1, len(way) - 2), len(way))
        found: dict[Entry, Target] = {}
        for position in (0, max(loop - 1, 0), loop):
            found.setdefault(self._entry(way[position], target), target)
        if target.idle:
            found = {self._entry(target.idle, target): target, **found}
        # Below the loop, a function that compiles anew does so on each call.
        for position in below if target.measure in ("wrapper", "call") else ():
            entry = self._entry(way[position], target)
            if entry.chain and isinstance(function := entry.chain[-1], Function):
                start = (function.lineno, function.col_offset)
                each_call = Mark(entry.tree.path, (*start, *start))
                found.setdefault(entry, replace(target, loop=each_call, per_call=True, within=()))
        return list(found.items())[:_MOST_ENTRIES]

    def _entry(self, point: Mark, target: Target) -> Entry:
        tree: Tree = self._tree(point.path)
        node = tree.at(point.position)
        chain: list[Link] = [*tree.enclosing(node)]
        parent = tree.parents.get(node)
        if isinstance(parent, Def) and node in parent.decorator_list:
            node = parent
        if point == target.idle and isinstance(node, Def | ast.Call):
            chain.append(node)
        outermost = chain[0] if chain else node
        statements = [part for part in tree.outwards(outermost) if isinstance(part, ast.stmt)]
        loops = [s for s in statements if isinstance(s, queries.Loop)]
        # What is defined in a top-level loop is called by that loop.
        if loops:
            return Entry(tree, loops[-1], ())
        return Entry(tree, statements[0] if statements else node, tuple(chain))

    def snippet(self, entry: Entry, targets: Sequence[Target]) -> Snippet:
        inventor = Inventor(_PASSES_TO_SEE_A_DRAIN if _fills(targets) else _PASSES)
        points = {point for target in targets for point in target.way}
        others = sorted({point.path for point in points} - {entry.tree.path})
        arguments = Arguments(entry.tree, inventor, [self._tree(path) for path in others])
        driver = Driver(entry.tree, entry.chain, arguments, inventor.count)
        main = Slice(entry.tree, entry.statement, stops=not driver.call)
        main.wanted = arguments.needed
        imports = Imports(self._project, self._tree, main)
        slices = [main, *imports.modules.values()]
        repairs = [r for one in slices for r in _repairs(one, targets, inventor)]
        parses = any("absl" in (line or "") for line in main.lines())
        set_up = ['__import__("absl.flags").flags.FLAGS.mark_as_parsed()'] * parses + driver.set_up
        return {
            "main": _module(main),
            "package": imports.package,
            "modules": {name: _module(one) for name, one in imports.modules.items()},
            "set_up": "\n".join(set_up) if driver.call else "",
            "call": driver.call,
            "slots": inventor.slots,
            "repairs": repairs,
        }


def _fills(targets: Sequence[Target]) -> bool:
    return any(target.measure in ("container", "cache") for target in targets)


def _module(one: Slice) -> Module:
    return {"path": one.tree.path, "is_package": is_package(one), "lines": one.lines()}


def _repairs(one: Slice, targets: Sequence[Target], inventor: Inventor) -> Iterator[Repair]:
    """Stand-ins for imports, and for those statements along the way that some finding can spare."""
    tree = one.tree
    ways = [
        {part for p in t.way if p.path == tree.path for part in tree.outwards(tree.at(p.position))}
        for t in targets
    ]
    anywhere = set().union(*ways)
    for node in one.nodes():
        if isinstance(node, ast.Import):
            text = "; ".join(map(_import_if_present, node.names))
        elif isinstance(node, ast.ImportFrom):
            names = sorted(queries.bound(node) - {"*"})
            text = "; ".join(_stand_in(tree, name, inventor) for name in names) or "pass"
        elif isinstance(node, _REPAIRABLE) and not all(node in way for way in ways):
            # What fails in a loop may be what empties the container.
            may_drain = _fills(targets) and any(
                isinstance(p, queries.Loop) for p in tree.outwards(node)
            )
            if (may_drain and node not in anywhere) or not anywhere.issuperset(
                tree.enclosing(node)
            ):
                continue
            text = "; ".join(_assignments(tree, node, inventor)) or "pass"
        else:
            continue
        before = tree.lines[node.lineno - 1].encode()[: node.col_offset].decode()
        after = tree.lines[queries.last(node) - 1].encode()[node.end_col_offset :].decode().strip()
        if not before.strip() and after[:1] in ("", "#"):
            first, last = node.lineno, queries.last(node)
            yield {"path": tree.path, "first": first, "last": last, "text": before + text}


def _stand_in(tree: Tree, name: str, inventor: Inventor) -> str:
    by_usage = inventor.value(tree, list(usage.named(tree, tree.module, name)), name)
    return f"{name} = {inventor.slot('MissingModule()', f'MissingModule.noting({by_usage})')}"


def _import_if_present(alias: ast.alias) -> str:
    name = alias.asname or alias.name.partition(".")[0]
    return f"{name} = MissingModule.unless_found({alias.name if alias.asname else name!r})"


def _assignments(tree: Tree, node: ast.stmt, inventor: Inventor) -> Iterator[str]:
    for part in queries.in_scope(node):
        if isinstance(part, ast.Assign | ast.AnnAssign) and part.value:
            for target in part.targets if isinstance(part, ast.Assign) else [part.target]:
                yield f"{ast.unparse(target)} = {inventor.of_target(tree, target)}"
