"""Rewrite the flagged sites and their loops to report to the session. Nothing else changes."""

from __future__ import annotations

import ast
import importlib.machinery
import os
from collections.abc import Callable, Iterable
from types import CodeType
from typing import TYPE_CHECKING, Any

from .protocol import Plan, Position

if TYPE_CHECKING:
    from .session import Session

_SESSION = "<jaxlint session>"
_MEASURES = ("wrapper", "capture", "cache", "breakpoint", "call", "clearing", "container", "escape")
_STORES = (ast.Assign, ast.AugAssign, ast.AnnAssign)
_EFFECTS = (ast.Call, ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom)


def _position(node: ast.expr | ast.stmt) -> Position:
    return node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


def _hook(name: str, number: int, *args: ast.expr) -> ast.Call:
    method = ast.Attribute(ast.Constant(_SESSION), name, ast.Load())
    return ast.Call(method, [ast.Constant(number), *args], [])


def _read_back(number: int, target: ast.expr) -> ast.stmt:
    """Report what a statement has assigned to, unless that would run a call once more."""
    if any(isinstance(part, _EFFECTS) for part in ast.walk(target)):
        return ast.Pass()
    report = ast.Expr(_hook("tag", number, ast.parse(ast.unparse(target), mode="eval").body))
    for made in ast.walk(report):
        ast.copy_location(made, target)
    return report


class _Instrumenter(ast.NodeTransformer):
    def __init__(self, plan: Plan, path: str) -> None:
        self._watches: dict[Position, list[tuple[int, str]]] = {}
        for number, watch in enumerate(plan["watches"]):
            if watch["site"]["path"] == path:
                line, column, end_line, end_column = watch["site"]["position"]
                found = self._watches.setdefault((line, column, end_line, end_column), [])
                found.append((number, watch["measure"]))
        self._loops: dict[tuple[int, int], int] = {}
        self._functions: dict[tuple[int, int], int] = {}
        for number, loop in enumerate(plan["loops"]):
            if loop["path"] == path:
                starts = self._functions if loop["per_call"] else self._loops
                starts[loop["position"][0], loop["position"][1]] = number

    def _take(self, node: ast.expr | ast.stmt, *measures: str) -> Iterable[tuple[int, str]]:
        here = self._watches.get(_position(node), [])
        taken = [watch for watch in here if watch[1] in measures]
        here[:] = [watch for watch in here if watch not in taken]
        return taken

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            self._tag_decorators(node)
        elif isinstance(node, _STORES) and (taken := self._take(node, "container")):
            return self._store(node, [number for number, _ in taken])
        elif isinstance(node, _STORES) and (taken := self._take(node, "escape")):
            return self._escape(node, [number for number, _ in taken])
        self.generic_visit(node)
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
            self._function(node)
        if isinstance(node, (ast.For, ast.AsyncFor, ast.While)):
            return self._loop(node)
        if isinstance(node, ast.comprehension):
            return self._clause(node)
        return self._expression(node) if isinstance(node, ast.expr) else node

    def _tag_decorators(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        decorators: list[ast.expr] = []
        for decorator in node.decorator_list:
            for number, _ in self._take(decorator, "wrapper", "capture", "cache"):
                tag = _hook("tagger", number)
                decorators.append(ast.fix_missing_locations(ast.copy_location(tag, decorator)))
            decorators.append(decorator)
        node.decorator_list = decorators

    def _expression(self, node: ast.expr) -> ast.expr:
        result = node
        for number, measure in self._take(node, *_MEASURES):
            if measure == "escape" and isinstance(node, ast.Call):
                inner: list[Any] = [a for a in node.args if isinstance(a, ast.Starred)]
                for argument in (*node.keywords, *inner):
                    argument.value = _hook("tag", number, argument.value)
                node.args = [
                    a if isinstance(a, ast.Starred) else _hook("tag", number, a) for a in node.args
                ]
            elif measure in ("call", "container") and isinstance(node, ast.Call):
                node.func = _hook("tag", number, node.func)
            elif measure == "call" and isinstance(node, ast.Subscript):
                node.value = _hook("tag", number, node.value)
            elif measure not in ("call", "container"):
                result = ast.copy_location(_hook("tag", number, result), node)
        return result

    def _store(
        self, node: ast.Assign | ast.AugAssign | ast.AnnAssign, numbers: list[int]
    ) -> list[ast.stmt]:
        """Watch the container of `d[step] = v`, `xs += [v]` or `xs = xs + [v]`."""
        self.generic_visit(node)
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        stored = [
            part
            for target in targets
            for part in (target.elts if isinstance(target, (ast.Tuple, ast.List)) else [target])
            if isinstance(part, ast.Subscript)
        ]
        after: list[ast.stmt] = []
        for number in numbers:
            if stored and not isinstance(node, ast.AugAssign):
                for part in stored:
                    part.value = _hook("tag", number, part.value)
            else:
                after.append(_read_back(number, targets[0]))
        return [node, *after]

    def _escape(
        self, node: ast.Assign | ast.AugAssign | ast.AnnAssign, numbers: list[int]
    ) -> list[ast.stmt]:
        self.generic_visit(node)
        if isinstance(node, ast.AugAssign):
            return [node, *(_read_back(number, node.target) for number in numbers)]
        for number in numbers:
            if node.value:
                node.value = _hook("tag", number, node.value)
        return [node]

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        """Count each call as a pass. A `def` is marked at its name."""
        for (line, column), number in self._functions.items():
            if isinstance(node, ast.Lambda):
                if (line, column) == (node.lineno, node.col_offset):
                    node.body = ast.BoolOp(ast.Or(), [_hook("next_pass", number), node.body])
            elif line == node.lineno and (line, column) < _position(node.body[0])[:2]:
                start = 0 if ast.get_docstring(node) is None or len(node.body) == 1 else 1
                whole = ast.Try(node.body[start:], [], [], [ast.Expr(_hook("returned", number))])
                node.body[start:] = [ast.Expr(_hook("next_pass", number)), whole]

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> ast.stmt:
        number = self._loops.get((node.lineno, node.col_offset))
        if number is None:
            return node
        # Ending a generator early would starve its consumer.
        if not any(isinstance(inner, (ast.Yield, ast.YieldFrom)) for inner in ast.walk(node)):
            if isinstance(node, ast.While):
                node.test = ast.BoolOp(ast.And(), [_hook("goes_on", number), node.test])
            elif isinstance(node, ast.For):
                node.iter = _hook("while_it_goes_on", number, node.iter)
        node.body.insert(0, ast.Expr(_hook("next_pass", number)))
        guarded = ast.Try([node], [], [], [ast.Expr(_hook("leave", number))])
        return ast.copy_location(guarded, node)

    def _clause(self, node: ast.comprehension) -> ast.comprehension:
        line, column, end_line, end_column = _position(node.target)
        for start, number in self._loops.items():
            if (line, column) <= start < (end_line, end_column):
                if node.is_async:
                    node.ifs.insert(0, ast.UnaryOp(ast.Not(), _hook("next_pass", number)))
                else:
                    node.iter = _hook("passes", number, node.iter)
        return node


def instrumented(session: Session, path: str, text: str, flags: int = 0) -> CodeType:
    """The code of a text that stands for the file at `path`."""
    tree = ast.fix_missing_locations(_Instrumenter(session.plan, path).visit(ast.parse(text, path)))
    return _bound(compile(tree, path, "exec", flags, dont_inherit=True), session)


def _bound(code: CodeType, session: Session) -> CodeType:
    """Put the session among the constants, so that the code needs no name to reach it by."""

    def bound(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _bound(constant, session)
        return session if isinstance(constant, str) and constant == _SESSION else constant

    return code.replace(co_consts=tuple(map(bound, code.co_consts)))


def planned_path(plan: Plan, file: str) -> str | None:
    """The path by which the plan knows a file, or the overlay of one."""
    real = os.path.realpath(file).removeprefix(plan["scratch"] + "/root")
    name = os.path.basename(real)
    likely = (p for p in plan["texts"] if name == os.path.basename(p) or os.path.islink(p))
    return next((path for path in likely if os.path.realpath(path) == real), None)


def instrument_imports(replace: Callable[[CodeType], CodeType]) -> None:
    """Pass the code of each module that is imported from source through `replace`."""
    loader: Any = importlib.machinery.SourceFileLoader
    get_code = loader.get_code
    loader.get_code = lambda self, name: replace(get_code(self, name))
