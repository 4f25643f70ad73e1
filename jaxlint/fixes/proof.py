"""Prove that code gives the same trace every time, so that one trace can stand for them all.

Nothing here looks for changes. A value counts only if it is built from parts that are known to be
unchangeable, and `NoFix` is raised for all else, with the reason.
"""

import ast
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal

from jaxlint.analysis import library
from jaxlint.fixes.code import Code, NoFix, require
from jaxlint.fixes.codebase import Codebase
from jaxlint.syntax import queries
from jaxlint.syntax.queries import Comprehension, Def, Function
from jaxlint.syntax.scopes import Variable

Kind = Literal["number", "array", "data", "function", "class", "object", "library", "assumed"]
"""What cannot change. `data` is a string, None or tuple, and `object` is frozen.

A variable whose value depends on itself is `assumed` to be so while its bindings are looked at.
"""
DATA = ("number", "array", "data", "assumed")

_NNX = "flax.nnx."
_FUNCTION_PARTS = ("__code__", "__defaults__", "__kwdefaults__", "cell_contents")


class Proof:
    def __init__(self, codebase: Codebase) -> None:
        self.doubt: str | None = None
        """What keeps a fix from being safe, though it freezes nothing that is in sight."""
        self.bodies: dict[ast.AST, Code] = {}
        """The code that has been checked: all that may run as a trace is made."""
        self._codebase = codebase
        self._known: dict[object, Kind] = {}

    def objection(
        self, code: Code, node: ast.AST, settled: bool = True, is_nnx: bool = False
    ) -> str | None:
        """Why an expression may change. Unless `settled`, its variable may be bound anew.

        With `is_nnx`, the changes that `nnx.jit` would see do not count.
        """
        known, bodies, doubt = dict(self._known), dict(self.bodies), self.doubt
        try:
            if is_nnx:
                self.nnx_object(code, node)
            else:
                self.constant(code, node) if settled else self.kind(code, node)
        except NoFix as error:
            # What was shown meanwhile may rest on an assumption that has now failed.
            self._known, self.bodies, self.doubt = known, bodies, doubt
            return str(error)
        return None

    def is_traced(self, code: Code, node: ast.AST) -> bool:
        """Whether a node lies in the body of a function that has been checked."""
        around = (part for scope in code.enclosing(node)[-1:] for part in code.outwards(scope))
        return any(part in self.bodies for part in around)

    def kind_if_any(self, code: Code, node: ast.AST) -> Kind | None:
        return None if self.objection(code, node, settled=False) else self.kind(code, node)

    def constant(self, code: Code, node: ast.AST) -> Kind:
        """The kind of an expression whose variables are never bound again."""
        for use, variable in code.free(node):
            require(_is_settled(code, variable), f"`{use.id}` is bound again, or in a loop")
        return self.kind(code, node)

    def kind(self, code: Code, node: ast.AST) -> Kind:
        """The kind of an expression's value, if that can never change."""
        match node:
            case ast.Constant(value):
                return "number" if isinstance(value, int | float | complex) else "data"
            case ast.JoinedStr():
                return "data"
            case ast.Name() | ast.Attribute():
                names: list[str] = []
                while isinstance(node, ast.Attribute):
                    names.insert(0, node.attr)
                    node = node.value
                if isinstance(node, ast.Name):
                    return self._variable(code, code.names.of(node), names)
                return self._member(self.kind(code, node), names, _said(node))
            case ast.Lambda():
                self.function(code, node)
                return "function"
            case ast.Call():
                return self._result(code, node)
            case ast.Tuple(items):
                for item in items:
                    self.kind(code, item)
                return "data"
            case ast.BinOp(left, _, right) | ast.Compare(left, [_], [right]):
                kinds = (self.kind_if_any(code, left), self.kind_if_any(code, right))
                if "array" in kinds and not self._codebase.has_operators(code):
                    return "array"
                return self._joined(code, [left, right], node)
            case ast.IfExp(_, left, right):
                return self._joined(code, [left, right], node)
            case ast.UnaryOp(_, inner) | ast.Subscript(inner):
                return self._joined(code, [inner], node)
        raise _unproved(_said(node))

    def _joined(self, code: Code, parts: Iterable[ast.AST], whole: ast.AST) -> Kind:
        kinds = [self.kind(code, part) for part in parts]
        # All that libraries offer to compute with is constants, such as pi.
        return _join(["number" if kind == "library" else kind for kind in kinds], _said(whole))

    def _variable(self, code: Code, variable: Variable, names: Sequence[str] = ()) -> Kind:
        """The kind of a variable, or of the attribute that `names` lead to."""
        name = variable.name
        self.require_own(code, variable)
        if origins := code.names.origins(variable):
            require(len(origins) == 1, f"`{name}` is imported from several places")
            return self._imported(code, ".".join([*origins, *names]))
        if not variable.bindings:
            self.doubt = "it prints as it is traced" if name == "print" else self.doubt
            require(name in library.BUILTINS or name == "print", _unproved(name).args[0])
            return self._member("library", names, name)
        if variable not in self._known:
            self._known[variable] = "assumed"
            kinds = [self._bound(code, variable, binding) for binding in variable.bindings]
            self._known[variable] = _join(kinds, name)
        return self._member(self._known[variable], names, name)

    def require_own(self, code: Code, variable: Variable) -> None:
        """Check that nothing sets a variable but the bindings in its own file."""
        name, codebase = variable.name, self._codebase
        if variable.scope is code.module:
            require(not code.has_star_import, f"an `import *` may bind `{name}`")
            require(not codebase.sets_global(name), f"`{name}` may be set from another module")
            if variable.bindings and not code.names.origins(variable):
                why = f"`{name}` may be set by a name made at run time"
                require(not codebase.is_exposed(code), why)

    def require_intact_functions(self) -> None:
        for name in _FUNCTION_PARTS:
            require(not self._codebase.sets_attribute(name), f"the project sets `{name}`")

    def _imported(self, code: Code, path: str) -> Kind:
        if found := self._codebase.definition(code, path):
            require(_is_settled(*found[:2]), f"`{path}` is bound again, or in a loop")
            return self._variable(*found)
        require(library.is_pure(path), _unproved(path).args[0])
        require(not self._codebase.patches(path), f"the project may replace `{path}`")
        return "library"

    def _member(self, kind: Kind, names: Sequence[str], owner: str) -> Kind:
        for name in names:
            owner = f"{owner}.{name}"
            if kind in ("function", "library") or name.startswith("__"):
                raise _unproved(owner)
            if kind in ("object", "class"):
                require(not self._codebase.sets_attribute(name), f"`{owner}` may be set anew")
                kind = "object"
            elif kind == "assumed":
                # It may yet turn out to be a function, which can be given any attribute.
                is_plain = name in library.PLAIN_MEMBERS and not self._codebase.sets_attribute(name)
                require(is_plain, _unproved(owner).args[0])
            elif name not in ("T", "at", "real"):
                kind = "data"
        return kind

    def _bound(self, code: Code, variable: Variable, binding: ast.AST) -> Kind:
        if isinstance(binding, Def):
            self.function(code, binding)
            return "function"
        if isinstance(binding, ast.ClassDef):
            self._class(code, binding, _is_frozen(code, binding))
            return "class"
        if isinstance(binding, ast.arg):
            return _join([self.kind(code, n) for n in self.given(code, binding)], binding.arg)
        parent, position = code.parents[binding], None
        if isinstance(parent, ast.Tuple):
            position = [*map(id, parent.elts)].index(id(binding))
            parent = code.parents[parent]
        match parent:
            case ast.Assign(_, ast.Tuple(items)) if position is not None and not any(
                isinstance(part, ast.Starred) for part in ast.walk(parent)
            ):
                return self.kind(code, items[position])
            case ast.Assign(_, value) | ast.AnnAssign(value=value) | ast.AugAssign(value=value):
                if value is not None:
                    return self.kind(code, value)
            case ast.For(iter=source) | ast.comprehension(iter=source):
                called = code.names.builtin(source.func) if isinstance(source, ast.Call) else ""
                if (called, position) in (("range", None), ("enumerate", 0)):
                    return "number"
                items = source.elts if isinstance(source, ast.List | ast.Tuple) else [source]
                return self._joined(code, items, source)
        raise _unproved(variable.name)

    def given(self, code: Code, parameter: ast.arg) -> Iterator[ast.expr]:
        """All that a parameter is ever given, if every call of its function is in sight."""
        function, unknown = code.names.of(parameter).scope, _unproved(parameter.arg)
        if not isinstance(function, Def) or function.decorator_list:
            raise unknown
        owner, given = code.names.of(function), function.args
        calls = [code.parents[read] for read in owner.reads]
        is_hidden = isinstance(owner.scope, ast.ClassDef) or parameter in (
            given.vararg,
            given.kwarg,
        )
        if is_hidden or not calls or self._codebase.is_used_elsewhere(code, function.name):
            raise unknown
        positional = [*given.posonlyargs, *given.args]
        defaults = dict(zip(positional[::-1], given.defaults[::-1], strict=False))
        defaults |= {p: d for p, d in zip(given.kwonlyargs, given.kw_defaults, strict=True) if d}
        for call, read in zip(calls, owner.reads, strict=True):
            if not isinstance(call, ast.Call) or call.func is not read or code.is_starred(call):
                raise unknown
            passed = defaults | dict(zip(positional, call.args, strict=False))
            named = (keyword.value for keyword in call.keywords if keyword.arg == parameter.arg)
            if (value := next(named, passed.get(parameter))) is None:
                raise unknown
            yield value

    def _result(self, code: Code, call: ast.Call) -> Kind:
        func, arguments = call.func, [*call.args, *(keyword.value for keyword in call.keywords)]
        path = code.names.path(func)
        if code.names.builtin(func) in library.NUMBER_BUILTINS or path.startswith("math."):
            return "number"
        maker = self.kind(code, func)
        if library.makes_array(path):
            return "array"
        is_method = isinstance(func, ast.Attribute) and func.attr in library.PLAIN_MEMBERS
        if is_method and func.attr != "tolist" and self.kind_if_any(code, func.value) == "array":  # type: ignore[attr-defined]
            return "array"
        kinds = {self.kind(code, argument) for argument in arguments}
        if code.makes_function(call):
            is_open = path == "functools.partial" and self._codebase.changes_partials
            require(not is_open, "the project may change the `keywords` of a `partial`")
            return "function"
        if maker == "class" or library.makes_frozen(path):
            require(not self._codebase.unfreezes, "the project writes to objects' `__dict__`")
            return "object"
        if (
            path.startswith("numpy.")
            and kinds <= {"number", "library"}
            and path.endswith(("sqrt", "exp", "log", "log2", "float32", "float64"))
        ):
            return "number"
        raise _unproved(_said(call))

    def function(self, code: Code, function: Function) -> None:
        """Check a function that stays where it is."""
        if function not in self._known:
            self._known[function] = "function"
            self.require_intact_functions()
            for decorator in getattr(function, "decorator_list", ()):
                path = code.names.path(decorator) or code.names.builtin(decorator)
                is_known = library.is_wrapper(path) or path.startswith("flax.linen.")
                is_known |= path in library.BUILTINS or code.makes_function(decorator)
                require(is_known, f"`@{_said(decorator)}` may keep state")
            self.body(code, function)
            for use, variable in code.free(function):
                if variable.bindings or use.id != "super":
                    self.constant(code, code.chain(use))

    def body(self, code: Code, root: ast.AST, but: Collection[ast.AST] = ()) -> None:
        """Check what code does besides reading outer variables. Defaults in `but` are let be."""
        self.bodies[root] = code
        for node in code.run_parts(root):
            if isinstance(node, ast.arguments):
                for default in filter(None, (*node.defaults, *node.kw_defaults)):
                    is_outer = (
                        code.enclosing(default) == code.enclosing(root) and default not in but
                    )
                    if is_outer and self.objection(code, default, settled=False):
                        raise NoFix(f"the default `{_said(default)}` may change")
            elif isinstance(node, ast.Name):
                variable, chain = code.names.of(node), code.chain(node)
                if not code.contains(root, variable.scope):
                    is_set = not isinstance(getattr(chain, "ctx", None), ast.Load)
                    require(not is_set, f"it sets `{_said(chain)}` as it is traced")
                elif code.names.origins(variable):
                    self.kind(code, chain)
                elif code.is_called(node) and not code.is_local_function(variable):
                    self._unknown_member(code, "__call__", node)
            elif isinstance(node, ast.Attribute) and not code.names.origin(node):
                is_special = node.attr.startswith("__") and node.attr != "__init__"
                require(not is_special, _unproved(_said(node)).args[0])
                if not self._is_on_known_object(code, root, node):
                    self._unknown_member(code, node.attr, node)

    def _is_on_known_object(self, code: Code, root: ast.AST, node: ast.Attribute) -> bool:
        """Whether its owner is `self` or an outer variable, which are judged as a whole."""
        owner: ast.AST = node
        while isinstance(owner, ast.Attribute):
            owner = owner.value
        is_outer = isinstance(owner, ast.Name) and not code.contains(
            root, code.names.of(owner).scope
        )
        is_checked = code.parents[root] in self._known and queries.dotted(node.value) == "self"
        return is_outer or is_checked

    def _unknown_member(self, code: Code, name: str, node: ast.AST) -> None:
        """An argument may be of any class, so every method of that name has to pass."""
        methods = list(self._codebase.methods(code, name))
        for home, method in methods:
            self.function(home, method)
        if methods or name not in library.PLAIN_MEMBERS:
            require(not self._codebase.sets_attribute(name), f"`{_said(node)}` may be set anew")
            self.doubt = f"what `{_said(node)}` is depends on an argument"

    def _class(self, code: Code, cls: ast.ClassDef, is_of_known_sort: bool) -> None:
        require(is_of_known_sort, _unproved(cls.name).args[0])
        self._known[cls] = "class"
        for member in cls.body:
            value = getattr(member, "value", None)
            if isinstance(member, Def):
                self.function(code, member)
            elif value is not None:
                is_field = isinstance(value, ast.Call) and queries.last_word(value.func) == "field"
                for keyword in value.keywords if is_field else ():
                    # JAX would take two instances that differ in an uncompared field for one.
                    is_known = keyword.arg not in ("default_factory", "compare")
                    require(is_known, _unproved(cls.name).args[0])
                for part in [keyword.value for keyword in value.keywords] if is_field else [value]:
                    self.kind(code, part)
            for name in queries.bound(member):
                require(not self._codebase.sets_attribute(name), f"`{name}` may be set anew")

    def nnx_object(self, code: Code, node: ast.AST) -> None:
        """Check that `nnx.jit` would see all that can change in a value."""
        if not self.objection(code, node, settled=False):
            return
        if isinstance(node, ast.Name) and (value := code.names.value(code.names.of(node))):
            return self.nnx_object(code, value)
        if not isinstance(node, ast.Call):
            raise _unproved(_said(node))
        for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
            self.nnx_object(code, argument)
        self._nnx_class(code, node.func)

    def _nnx_class(self, code: Code, node: ast.AST) -> None:
        path = code.names.path(node)
        if path.startswith(_NNX):
            return
        found = self._codebase.definition(code, path) if path else None
        if not found and not isinstance(node, ast.Name):
            raise _unproved(_said(node))
        home, variable = found[:2] if found else (code, code.names.of(node))
        cls = home.names.value(variable)
        if not isinstance(cls, ast.ClassDef):
            raise _unproved(variable.name)
        if cls not in self._known:
            bases = [home.names.path(base) for base in cls.bases]
            self._known[variable] = "class"
            self._class(home, cls, bases == [f"{_NNX}Module"] and not cls.decorator_list)
            for store in ast.walk(cls):
                if isinstance(store, ast.Assign) and isinstance(store.targets[0], ast.Attribute):
                    if isinstance(store.value, ast.Call):
                        self._nnx_class(home, store.value.func)
                    else:
                        require(isinstance(store.value, ast.Name | ast.Constant | ast.BinOp))


def _is_settled(code: Code, variable: Variable) -> bool:
    """Whether its own file binds a variable just once in its scope's life."""
    if not variable.bindings or code.names.origins(variable):
        return True
    binding = variable.bindings[0]
    if len(variable.bindings) > 1 or isinstance(binding, ast.arg):
        return len(variable.bindings) == 1
    repeats = queries.Loop | Comprehension | Function | ast.ClassDef
    around = (part for part in code.outwards(binding) if part is not binding)
    nearest = next((part for part in around if isinstance(part, repeats)), code.module)
    return nearest is variable.scope and not isinstance(nearest, Comprehension)


def _is_frozen(code: Code, cls: ast.ClassDef) -> bool:
    """Whether instances hold just what they were made with, and cannot be changed."""
    marks = {code.names.path(base) for base in cls.bases}
    for decorator in cls.decorator_list:
        path = code.names.path(getattr(decorator, "func", decorator))
        is_frozen = path == "dataclasses.dataclass" and "frozen=True" in ast.unparse(decorator)
        marks.add("flax.struct.PyTreeNode" if is_frozen or path == "flax.struct.dataclass" else "")
    special = {m.name for m in cls.body if isinstance(m, Def) and m.name.startswith("__")}
    return bool(marks) and marks <= library.FROZEN_BASES and special <= {"__call__"}


def _join(kinds: Iterable[Kind], subject: str) -> Kind:
    found = set(kinds) - {"assumed"}
    if len(found) > 1 and not found.issubset(DATA):
        raise _unproved(subject)
    return "data" if len(found) > 1 else next(iter(found), "assumed")


def _said(node: ast.AST) -> str:
    text = ast.unparse(node)
    return text if len(text) < 40 else f"{text[:37]}..."


def _unproved(subject: str) -> NoFix:
    return NoFix(f"`{subject}` is not known to stay the same")
