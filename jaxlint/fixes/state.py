"""Whether traced code reads anything that changes, which a single trace would freeze."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Callable, Iterator

from jaxlint.analysis import syntax
from jaxlint.analysis.summary import CONSTRUCTORS
from jaxlint.analysis.syntax import Def, Function
from jaxlint.ecosystem import ECOSYSTEM
from jaxlint.fixes.code import Code, require
from jaxlint.fixes.scopes import Variable

_CHANGES_ITS_OBJECT = re.compile(
    r"append(left)?|extend|insert|pop.*|remove|clear|sort|reverse|setdefault|discard|fill|put|__set.*"
)
_NEVER_THE_SAME = re.compile(
    r"(random|time|datetime|secrets|uuid|os|numpy\.random)\..*|numpy\.(load.*|.*from(txt|file))"
    r"|(next|input|open|eval|exec|globals|locals|vars)"
    r"|.*\.(normal|uniform|standard_normal|integers|rand.*|choice|permutation|shuffle|sample|read.*|next)"
)
_GENERATOR = re.compile(r"(numpy\.)?random\.(default_rng|RandomState|Generator|Random)")
_DEEPEST_ALIAS = 4
_PURE_LIBRARIES = frozenset({*ECOSYSTEM, "numpy", "math", "functools", "operator", "typing"})


class State:
    """Reads through traced code and what it calls in this file. `NoFix` is raised on a change."""

    def __init__(self, code: Code, is_set_up: Callable[[ast.AST], bool], others_run: bool) -> None:
        """`is_set_up` tells the code that is over before the single trace is made.

        With `others_run`, code that is out of sight runs between the passes.
        """
        self._others_run = others_run
        self.is_certain = True
        self._code = code
        self._is_set_up = is_set_up
        self._seen: set[object] = set()

    def is_rebound(self, variable: Variable) -> bool:
        late = [binding for binding in variable.bindings if not self._is_set_up(binding)]
        return bool(late) and (len(variable.bindings) > 1 or self._is_in_a_loop(late[0]))

    def _is_in_a_loop(self, node: ast.AST) -> bool:
        return any(isinstance(p, syntax.Loop) for p in self._code.outwards(node))

    def free(self, root: ast.AST) -> Iterator[tuple[ast.Name, Variable]]:
        for node in ast.walk(getattr(root, "value", root) if isinstance(root, ast.stmt) else root):
            if isinstance(node, ast.Name):
                variable = self._code.names.of(node)
                if not self._code.contains(root, variable.scope):
                    require(isinstance(node.ctx, ast.Load))
                    yield node, variable

    def check_effects(self, root: ast.AST) -> None:
        """Look at what the code does as it is traced, which would then happen only once."""
        code = self._code
        for node in ast.walk(root):
            require(not isinstance(node, ast.Global | ast.Nonlocal | ast.Yield | ast.Await))
            if isinstance(node, ast.Call):
                name = code.names.origin(node.func) or syntax.dotted(node.func)
                require(name.startswith("jax.") or not _NEVER_THE_SAME.fullmatch(name))
                self.is_certain &= name != "print"
                made = isinstance(node.func, ast.Name) and code.names.value(
                    code.names.of(node.func)
                )
                if isinstance(made, ast.ClassDef):
                    self._check_class(made, constructors=True)
            elif isinstance(node, ast.Attribute) and not code.names.origin(node):
                require(not self._attribute_changes(node.attr))
                for method in code.methods.get(node.attr, ()):
                    self._check_function(method)

    def _check_function(self, function: ast.AST) -> None:
        if function not in self._seen:
            self._seen.add(function)
            self.check_effects(function)
            for _, variable in self.free(function):
                require(not self.is_rebound(variable))
                self.check(variable)

    def _check_class(self, cls: ast.ClassDef, constructors: bool) -> None:
        """Look at the methods that run without being named."""
        self.is_certain &= not constructors or not cls.bases
        for method in (member for member in cls.body if isinstance(member, Def)):
            if method.name.startswith("__") and (constructors or method.name not in CONSTRUCTORS):
                self._check_function(method)

    def check(self, variable: Variable) -> None:
        """Look at a variable that keeps its value, for changes within that value."""
        if variable in self._seen:
            return
        self._seen.add(variable)
        code, value = self._code, self._code.names.value(variable)
        origin = code.names.origin(variable.reads[0]) if variable.reads else ""
        if origin.partition(".")[0] in _PURE_LIBRARIES:
            return
        require(not variable.bindings or not self.is_changed(variable))
        if origin:
            self.is_certain = False
        elif not variable.bindings:
            self.is_certain &= hasattr(builtins, variable.name)
        elif isinstance(value, Function):
            self._check_function(value)
        elif isinstance(value, ast.ClassDef):
            self._check_class(value, constructors=False)
        elif not self._is_immutable(variable):
            require(value is None or not _GENERATOR.fullmatch(code.names.origin(value)))
            for node in ast.walk(value) if value else ():
                if isinstance(node, ast.Lambda):
                    self._check_function(node)
            self.is_certain &= not self._others_run
            # A wrapper, a model or a table: what it was made from has to stay the same too.
            for _, part in self.free(value) if value else ():
                if not self.is_rebound(part):
                    self.check(part)
            self.is_certain &= all(self._is_only_read(use, value) for use in variable.reads)

    def _is_immutable(self, variable: Variable) -> bool:
        parents = (self._code.parents[binding] for binding in variable.bindings)
        return all(isinstance(p, ast.Assign) and self._makes_immutable(p.value) for p in parents)

    def _makes_immutable(self, node: ast.AST) -> bool:
        match node:
            case ast.BinOp(left, _, right):
                return self._makes_immutable(left) and self._makes_immutable(right)
            case ast.UnaryOp(_, operand):
                return self._makes_immutable(operand)
            case ast.Tuple(items):
                return all(map(self._makes_immutable, items))
            case ast.Call(func):
                return self._code.names.origin(func).startswith(("jax.numpy.", "jax.random."))
        return isinstance(node, ast.Constant)

    def _is_only_read(self, use: ast.AST, value: ast.AST | None) -> bool:
        """Whether a use can neither change an object, nor hand it to something that might."""
        parent = self._code.parents[use]
        if isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is use:
            return self._is_only_read(parent, value)
        if isinstance(parent, ast.Call) and parent.func is not use:
            name = self._code.names.origin(parent.func) or syntax.dotted(parent.func)
            is_wrapped = isinstance(use, ast.Attribute) and not self._is_in_sight(value)
            return (name.startswith("jax.") and not is_wrapped) or name in ("print", "len", "range")
        if isinstance(parent, ast.Call):
            return self._is_in_sight(value)
        return isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Compare | ast.FormattedValue)

    def _is_in_sight(self, value: ast.AST | None) -> bool:
        """Whether an object's code is this file's or JAX's, so that its methods have been read."""
        if not isinstance(value, ast.Call):
            return False
        names = self._code.names
        maker = names.value(names.of(value.func)) if isinstance(value.func, ast.Name) else None
        if isinstance(maker, ast.ClassDef):
            return all(names.origin(base).startswith("flax.linen.") for base in maker.bases)
        return names.origin(value.func).startswith(("jax.", "flax.linen.", "optax."))

    def is_changed(self, variable: Variable, depth: int = 0) -> bool:
        uses = (use for use in variable.reads if not self._is_set_up(use) or self._alias(use))
        return depth < _DEEPEST_ALIAS and any(self._changes(use, depth) for use in uses)

    def _changes(self, use: ast.AST, depth: int) -> bool:
        if alias := self._alias(use):
            in_place = (self._code.parents[b] for b in alias.bindings if not self._is_set_up(b))
            is_updated = not isinstance(self._code.parents[use], ast.Call) and any(
                isinstance(statement, ast.AugAssign) for statement in in_place
            )
            return is_updated or self.is_changed(alias, depth + 1)
        parent = self._code.parents[use]
        if isinstance(parent, ast.keyword):
            return parent.arg == "out"
        if not isinstance(parent, ast.Attribute | ast.Subscript) or parent.value is not use:
            is_call = isinstance(parent, ast.Call) and parent.args[:1] == [use]
            return is_call and syntax.last_word(parent.func) in ("setattr", "copyto", "shuffle")  # type: ignore[attr-defined]
        if syntax.dotted(use) == "self":
            return False  # Its attributes are looked at one by one.
        return _is_changing(self._code, parent) or self._changes(parent, depth)

    def _alias(self, use: ast.AST) -> Variable | None:
        names = self._code.names
        match self._code.parents[use]:
            case ast.Assign([ast.Name() as target], value) if value is use:
                return names.of(target)
            case ast.For(ast.Name() as target, value) if value is use:
                return names.of(target)
            case ast.Subscript(owner, ast.Slice(), ast.Load()) as view if owner is use:
                return self._alias(view)
            case ast.Call(func, args) if use in args and (function := names.function(func)):
                parameters = dict(zip(args, function.args.args, strict=False))
                return names.of(parameters[use]) if use in parameters else None
        return None

    def _attribute_changes(self, name: str) -> bool:
        """Whether something sets or changes an attribute of that name, once its object is made."""
        return any(
            (not isinstance(node.ctx, ast.Load) or self._changes(node, _DEEPEST_ALIAS - 1))
            and not self._is_set_up(node)
            and not any(
                getattr(s, "name", "") in CONSTRUCTORS for s in self._code.scopes(node)[-1:]
            )
            for node in self._code.attributes.get(name, ())
        )


def _is_changing(code: Code, node: ast.Attribute | ast.Subscript) -> bool:
    if not isinstance(node.ctx, ast.Load):
        return True
    call = code.parents[node]
    if not (isinstance(node, ast.Attribute) and isinstance(call, ast.Call) and call.func is node):
        return False
    # `update` and `add` change a dict or a set if their result is not wanted.
    for_effect = node.attr in ("update", "add") and isinstance(code.parents[call], ast.Expr)
    return not code.names.origin(node) and bool(
        for_effect or _CHANGES_ITS_OBJECT.fullmatch(node.attr)
    )
