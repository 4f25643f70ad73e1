"""Move code out of what repeats it: to before its loop, or else to the top level."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import Any

from jaxlint.analysis import syntax
from jaxlint.analysis.syntax import Comprehension, Def, Function
from jaxlint.fixes.code import Change, Code, Request, require
from jaxlint.fixes.scopes import Variable
from jaxlint.fixes.state import State

_MAKE_FUNCTIONS = ("jax.", "functools.partial", "equinox.filter_", "flax.nnx.")


class Hoist:
    def __init__(self, request: Request, roots: Sequence[ast.AST]) -> None:
        """Work out what it takes to move `roots`, which are expressions or statements."""
        self.code = code = request.code
        self.anchor, self._region = _destination(code, request.site, request.loop)
        self.indent = code.indent(self.anchor)
        self.state = State(code, self._is_set_up, _hands_over(code, self._region))
        self.definitions: list[ast.stmt] = []
        """The local functions that the roots use, which have to move too."""
        self.changing: dict[Variable, list[ast.Name]] = {}
        """The variables that differ from pass to pass, with their uses in what moves."""
        self.bound_at_calls: set[ast.AST] = set()
        """Default values that the rewrite takes out."""
        pending = list(roots)
        for root in pending:
            self.state.check_effects(root)
            for use, variable in self.state.free(root):
                if definition := self._local_function(variable):
                    if definition not in pending:
                        pending.append(definition)
                        self.definitions.append(definition)
                elif self._is_changing(variable):
                    self.changing.setdefault(variable, []).append(use)
                else:
                    self.state.check(variable)
        self.definitions.sort(key=syntax.first)

    @property
    def to_top_level(self) -> bool:
        return isinstance(self._region, Def | ast.ClassDef)

    @property
    def where(self) -> str:
        return "at the top level" if self.to_top_level else "before the loop"

    def _is_set_up(self, node: ast.AST) -> bool:
        """Whether a node runs before the destination, or after the loop, and at no other time."""
        code = self.code
        if code.contains(self._region, node) or code.scopes(node) != code.scopes(self.anchor):
            return isinstance(node, ast.arg) and not code.contains(self._region, node)
        return not self.to_top_level or code.start(node) < code.start(self.anchor)

    def _is_changing(self, variable: Variable) -> bool:
        inside = any(self.code.contains(self._region, binding) for binding in variable.bindings)
        return inside or self.state.is_rebound(variable)

    def _local_function(self, variable: Variable) -> ast.stmt | None:
        value = self.code.names.value(variable)
        if value is None or value is self._region or not self.code.contains(self._region, value):
            return None
        is_wrapper = isinstance(value, ast.Call) and self.makes_function(value)
        return self.code.statement(value) if isinstance(value, Function) or is_wrapper else None

    def makes_function(self, call: ast.Call) -> bool:
        if isinstance(call.func, ast.Call):
            return syntax.last_word(call.func.func) == "partial" and self.makes_function(call.func)
        name = syntax.last_word(call.func)
        wraps = name in syntax.WRAPPERS - {"scan"}
        return wraps and self.code.names.origin(call.func).startswith(_MAKE_FUNCTIONS)

    def require_harmless(self, node: ast.AST) -> None:
        """Check that evaluating it at the destination cannot fail, should the loop never run."""
        for part in (part for part in _evaluated(node) if part not in self.bound_at_calls):
            if isinstance(part, ast.Call):
                require(self.makes_function(part))
            elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load):
                variable = self.code.names.of(part)
                require(self._local_function(variable) or self._is_bound(variable))
            elif isinstance(part, ast.Attribute | ast.Subscript) and not self.code.names.origin(
                part
            ):
                base = part.value
                made = (
                    self.code.names.value(self.code.names.of(base))
                    if isinstance(base, ast.Name)
                    else None
                )
                self.state.is_certain &= isinstance(made, ast.Call) and isinstance(
                    part, ast.Attribute
                )
            require(not isinstance(part, ast.NamedExpr))

    def _is_bound(self, variable: Variable) -> bool:
        code = self.code
        scopes = code.scopes(self.anchor)
        if variable in self.changing:
            return False
        if not variable.bindings or (scopes and variable.scope is not scopes[-1]):
            return True
        around = {*code.outwards(self.anchor), code.module}
        return any(
            isinstance(binding, ast.arg)
            or (
                code.start(binding) < code.start(self.anchor)
                and code.parents[code.statement(binding)] in around
            )
            for binding in variable.bindings
        )

    def can_keep_name(self, statement: ast.stmt) -> bool:
        """Whether what a statement binds can have the same name at the destination."""
        names, code = syntax.bound(statement), self.code
        target = _target(statement)
        if len(names) != 1 or not isinstance(target, Def | ast.Name):
            return False
        variable = code.names.of(target)
        there = code.names.seen_from(self.anchor, variable.name)
        is_free = there is variable or not (there.bindings or there.reads or code.has_star_import)
        return (
            len(variable.bindings) == 1 and is_free and (there is variable or code.claim(variable))
        )

    def moved(
        self, statements: Iterable[ast.stmt], changes: Sequence[Change] = ()
    ) -> tuple[list[str], list[Change]]:
        """The statements' texts for the destination, and the changes that take them from here."""
        code, statements = self.code, list(statements)
        renames = []
        for statement in statements:
            self.require_harmless(statement)
            if not self.can_keep_name(statement):
                renames += self._renamed(statement)
        texts = [code.moved(s, self.indent, [*changes, *renames]) for s in statements]
        removals = code.taken_out(statements)
        left = [
            c for c in (*changes, *renames) if not any(r.start <= c.start < r.end for r in removals)
        ]
        return texts, removals + left

    def _renamed(self, statement: ast.stmt) -> list[Change]:
        code = self.code
        target = _target(statement)
        require(isinstance(target, Def | ast.Name) and len(syntax.bound(statement)) == 1)
        variable = code.names.of(target)
        require(len(variable.bindings) == 1)
        name = code.new_name(f"_{variable.name.lstrip('_')}")
        at = code.start(target)
        if isinstance(target, Def):
            at = code.text.index(variable.name, code.text.index("def", at) + len("def"))
        return [
            Change(at, at + len(variable.name), name),
            *(code.replace(r, name) for r in variable.reads),
        ]

    def insertion(self, texts: Sequence[str]) -> Change:
        """Put statements at the destination, with the blank lines that definitions usually get."""
        gap = "\n" if self.indent else "\n\n"
        spaced = [t + gap if "def " in t or self.to_top_level else t for t in texts]
        return self.code.before(self.anchor, "".join(spaced))

    def name_for(self, wanted: str) -> str:
        return self.code.new_name(f"_{wanted}" if self.to_top_level else wanted)


def _target(statement: ast.stmt) -> Any:
    """The definition itself, or what an assignment assigns to first."""
    return statement if isinstance(statement, Def) else getattr(statement, "targets", [None])[0]


def _destination(code: Code, site: ast.AST, loop: ast.AST | None) -> tuple[ast.stmt, ast.AST]:
    """The statement before which the code is to go, and what it thereby leaves."""
    around = list(code.outwards(site))
    statement = code.statement(loop) if loop else None
    if statement in around:
        # Go on to the outermost loop of that function.
        outer = around[around.index(statement) :]
        inside = next(
            (n for n, part in enumerate(outer) if n and isinstance(part, Def | ast.ClassDef)),
            len(outer),
        )
        loops = [part for part in outer[:inside] if isinstance(part, syntax.Loop)]
        anchor = loops[-1] if loops else statement
        require(loops or any(isinstance(part, Comprehension) for part in around))
        require(not isinstance(code.parents[anchor], ast.ClassDef))
        return anchor, anchor
    require(isinstance(around[-1], Def | ast.ClassDef) and code.scopes(site))
    return around[-1], around[-1]  # type: ignore[return-value]


def _hands_over(code: Code, region: ast.AST) -> bool:
    """Whether the caller gets to run within a loop: it yields, awaits or calls a parameter."""
    for node in ast.walk(region):
        if isinstance(node, ast.Yield | ast.YieldFrom | ast.Await):
            return True
        called = node.func if isinstance(node, ast.Call) else None
        bindings = code.names.of(called).bindings if isinstance(called, ast.Name) else ()
        if any(isinstance(binding, ast.arg) for binding in bindings):
            return True
    return False


def _evaluated(node: ast.AST) -> Iterable[ast.AST]:
    """What runs when an expression or a definition does, which leaves out functions' bodies."""
    yield node
    later = syntax.body_of(node) if isinstance(node, Function) else []
    for child in ast.iter_child_nodes(node):
        if child not in later:
            yield from _evaluated(child)
