"""Move code out of what repeats it: to before its loop, or else to the top level."""

import ast
from collections.abc import Iterable, Sequence
from typing import Any

from jaxlint.analysis import library
from jaxlint.fixes.code import Change, Code, NoFix, require
from jaxlint.fixes.conditions import is_guarded
from jaxlint.fixes.proof import DATA, Proof
from jaxlint.fixes.request import Request
from jaxlint.syntax import queries
from jaxlint.syntax.queries import Comprehension, Def, Function
from jaxlint.syntax.scopes import Variable

_CANNOT_FAIL = (
    Function | ast.Assign | ast.AnnAssign | ast.Constant | ast.Tuple | ast.List | ast.UnaryOp
)


class Hoist:
    def __init__(self, request: Request, roots: Sequence[ast.AST]) -> None:
        """Work out what it takes to move `roots`, which are expressions or statements."""
        self.code = code = request.code
        self.anchor, self._region = _destination(code, request.site, request.loop)
        self.indent = code.indent(self.anchor)
        self.codebase = request.codebase
        self.proof = Proof(request.codebase)
        self.definitions: list[ast.stmt] = []
        """The local functions that the roots use, which have to move too."""
        self.changing: dict[ast.Name, str] = {}
        """The uses of what is not proved constant, each with the reason."""
        self.bound_at_calls: set[ast.AST] = set()
        """Default values that the rewrite takes out."""
        pending = list(roots)
        for root in pending:
            part = root.value if isinstance(root, ast.Assign | ast.AnnAssign) else root
            uses = list(code.free(part or root))
            self.proof.body(code, part or root, but=[use for use, _ in uses])
            for use, variable in uses:
                if definition := self._local_function(variable):
                    require(code.chain(use) is use, f"an attribute of `{use.id}` may change")
                    if definition not in pending:
                        pending.append(definition)
                        self.definitions.append(definition)
                elif why := self._objection(use, variable):
                    self.changing[use] = why
        self.changing = dict(sorted(self.changing.items(), key=lambda pair: code.start(pair[0])))
        self.definitions.sort(key=queries.first)
        self._is_guarded = any(is_guarded(code, root, self._region) for root in pending)

    @property
    def risk(self) -> str | None:
        """What makes the move unsafe, even if nothing has to be passed."""
        return "it moves code out from under a condition" if self._is_guarded else self.proof.doubt

    @property
    def to_top_level(self) -> bool:
        return isinstance(self._region, Def | ast.ClassDef)

    @property
    def where(self) -> str:
        return "at the top level" if self.to_top_level else "before the loop"

    def is_bound_anew(self, variable: Variable) -> bool:
        return any(self.code.contains(self._region, binding) for binding in variable.bindings)

    def _objection(self, use: ast.Name, variable: Variable) -> str | None:
        if self.is_bound_anew(variable):
            return f"`{use.id}` is bound anew each time"
        return self.proof.objection(self.code, self.code.chain(use))

    def _local_function(self, variable: Variable) -> ast.stmt | None:
        code, value = self.code, self.code.names.value(variable)
        if value is None or value is self._region or not code.contains(self._region, value):
            return None
        return code.statement(value) if code.is_local_function(variable) else None

    def require_harmless(self, node: ast.AST) -> None:
        """Check that evaluating it at the destination cannot fail, where it might not have run."""
        code = self.code
        running = set(code.run_parts(node))
        for part in (part for part in _evaluated(node) if part not in self.bound_at_calls):
            if isinstance(part, ast.Name):
                is_harmless = not isinstance(part.ctx, ast.Load) or self._is_bound(part)
            elif part not in running:
                is_harmless = not isinstance(part, ast.Call)
            elif isinstance(part, ast.Call):
                is_harmless = code.makes_function(part) and not any(
                    self.proof.kind_if_any(code, wrapped) in DATA for wrapped in part.args[:1]
                )
            elif isinstance(part, ast.Attribute):
                is_harmless = self._is_there(code.chain(part))
            else:
                is_harmless = isinstance(part, _CANNOT_FAIL) or not isinstance(part, ast.expr)
            if not is_harmless:
                raise NoFix(f"`{ast.unparse(part)[:40]}` might fail {self.where}")
        for function in (part for part in _evaluated(node) if isinstance(part, Def)):
            for decorator in function.decorator_list:
                is_known = library.is_wrapper(code.names.path(decorator))
                require(is_known or code.makes_function(decorator), "a decorator may keep state")

    def _is_there(self, attribute: ast.AST) -> bool:
        """A condition, here or in a caller, may be all that keeps a missing name unused."""
        path = self.code.names.path(attribute)
        if library.is_wrapper(path) or not (self._is_guarded or self.to_top_level):
            return True
        return not path and queries.last_word(attribute) in ("apply", "init", "update")

    def _is_bound(self, use: ast.Name) -> bool:
        code, variable = self.code, self.code.names.of(use)
        if self._local_function(variable) or not variable.bindings:
            return True
        if use in self.changing:
            raise NoFix(self.changing[use])
        around = {*code.outwards(self.anchor), code.module}
        # A function that is run in a loop can count on what its module defines further down.
        is_outer = variable.scope is not code.home(self.anchor)
        return any(
            not code.contains(self._region, binding)
            and (
                isinstance(binding, ast.arg)
                or (
                    code.parents[code.statement(binding)] in around
                    and (
                        code.start(binding) < code.start(self.anchor)
                        or (is_outer and not self._is_guarded)
                    )
                )
            )
            for binding in variable.bindings
        )

    def can_keep_name(self, statement: ast.stmt) -> bool:
        """Whether what a statement binds can have the same name at the destination."""
        names, code = queries.bound(statement), self.code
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
        require(isinstance(target, Def | ast.Name) and len(queries.bound(statement)) == 1)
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
        loops = [part for part in outer[:inside] if isinstance(part, queries.Loop)]
        anchor = loops[-1] if loops else statement
        require(loops or any(isinstance(part, Comprehension) for part in around))
        require(not isinstance(code.parents[anchor], ast.ClassDef))
        return anchor, anchor
    require(isinstance(around[-1], Def | ast.ClassDef) and code.enclosing(site))
    return around[-1], around[-1]  # type: ignore[return-value]


def _evaluated(node: ast.AST) -> Iterable[ast.AST]:
    """What runs when an expression or a definition does, which leaves out functions' bodies."""
    yield node
    later = queries.body_of(node) if isinstance(node, Function) else []
    for child in ast.iter_child_nodes(node):
        if child not in later:
            yield from _evaluated(child)
