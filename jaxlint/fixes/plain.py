"""Prove that a value is plain data, in which no code or changeable static data can be.

An array, a number, a string and None are plain, and so is a tuple of plain values. A list or a
dict is not, as anything can be put into it later, unless it is written out where it is used.
"""

import ast
from collections.abc import Callable, Iterable
from functools import partial

from jaxlint.analysis import library
from jaxlint.analysis.behaviours import Maker
from jaxlint.fixes import callees
from jaxlint.fixes.code import Code, NoFix, require
from jaxlint.fixes.codebase import Codebase
from jaxlint.fixes.proof import Proof
from jaxlint.syntax import queries
from jaxlint.syntax.queries import Function
from jaxlint.syntax.scopes import Variable

_Entered = frozenset[ast.AST]
"""The functions whose calls are being followed, and whose arguments are known to be plain."""

_LIBRARY_CONSTANTS = {"pi", "e", "inf", "nan", "newaxis", *library.ITEMSIZES}
_PROPERTIES = library.METADATA | {"T", "at", "real", "imag"}
_METHODS = library.PLAIN_MEMBERS - _PROPERTIES - {"tolist"}
_COMBINE_ITEMS = ("sum", "min", "max", "abs", "round", "pow", "tuple", "range")
_GIVE_ITEMS = ("enumerate", "zip", "reversed", "sorted", "list")


class PlainData:
    """Each private method returns if its claim holds, and raises `NoFix` otherwise."""

    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase
        self._proof = Proof(codebase)
        self._assumed: set[tuple[object, _Entered]] = set()

    def is_argument(self, code: Code, node: ast.AST) -> bool:
        """Whether an argument is plain."""
        return self._holds(self._tree, code, node)

    def is_returned_by(self, code: Code, function: ast.AST) -> bool:
        """Whether a function returns plain data whenever it is given plain data."""
        return self._holds(partial(self._returns, claim=self._tree), code, function)

    def _holds(
        self, claim: Callable[[Code, ast.AST, _Entered], None], code: Code, node: ast.AST
    ) -> bool:
        self._assumed = set()
        try:
            claim(code, node, frozenset())
        except NoFix:
            return False
        return True

    def _is_new(self, subject: object, entered: _Entered) -> bool:
        """A claim may rest on itself, as in `x = step(x)`: it then holds by induction."""
        is_new = (subject, entered) not in self._assumed
        self._assumed.add((subject, entered))
        return is_new

    def _tree(self, code: Code, node: ast.AST, entered: _Entered) -> None:
        """It is plain, or is a new list or dict of such values."""
        match node:
            case ast.List(parts) | ast.Tuple(parts):
                pass
            case ast.Dict(keys, parts):
                require(all(isinstance(getattr(key, "value", None), str) for key in keys))
            case ast.ListComp(item):
                parts = [item]
            case _:
                return self._value(code, node, entered)
        for part in parts:
            self._tree(code, part, entered)

    def _items(self, code: Code, node: ast.AST, entered: _Entered) -> None:
        """All that iterating over it gives is plain."""
        match node:
            case ast.List(items):
                self._values(code, items, entered)
            case ast.ListComp(item) | ast.GeneratorExp(item):
                self._value(code, item, entered)
            case ast.Call(func, sources) if code.names.builtin(func) in _GIVE_ITEMS:
                for source in sources:
                    self._items(code, source, entered)
            case _:
                self._value(code, node, entered)

    def _values(self, code: Code, nodes: Iterable[ast.AST], entered: _Entered) -> None:
        for node in nodes:
            self._value(code, node, entered)

    def _value(self, code: Code, node: ast.AST, entered: _Entered) -> None:
        if path := code.names.path(node):
            return self._imported(code, path)
        match node:
            case ast.Constant() | ast.JoinedStr():
                pass
            case ast.Name():
                self._variable(code, code.names.of(node), entered)
            case ast.Tuple(parts) | ast.BoolOp(_, parts):
                self._values(code, parts, entered)
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                self._values(code, [left, right], entered)
            case ast.Compare(left, _, others):
                self._values(code, [left, *others], entered)
            case ast.UnaryOp(_, inner) | ast.Subscript(inner):
                self._value(code, inner, entered)
            case ast.Starred(inner):
                self._items(code, inner, entered)
            case ast.Attribute(owner, name) if name in _PROPERTIES:
                self._value(code, owner, entered)
            case ast.Call():
                self._call(code, node, entered)
            case _:
                raise NoFix

    def _imported(self, code: Code, path: str) -> None:
        if found := self._codebase.definition(code, path):
            require(_PROPERTIES.issuperset(found[2]))
            self._variable(*found[:2], frozenset())
        else:
            require(library.is_pure(path) and path.rpartition(".")[2] in _LIBRARY_CONSTANTS)
            require(not self._codebase.patches(path))

    def _variable(self, code: Code, variable: Variable, entered: _Entered) -> None:
        entered = entered.intersection(code.outwards(variable.scope))
        if not self._is_new(variable, entered):
            return
        require(variable.bindings and not isinstance(variable.scope, ast.ClassDef))
        self._proof.require_own(code, variable)
        for binding in variable.bindings:
            if not isinstance(binding, ast.arg):
                # A `global` or `nonlocal` variable may be set by a call that is not followed.
                is_own = code.home(binding) is variable.scope
                is_own |= isinstance(variable.scope, queries.Comprehension)
                self._target(code, binding, entered if is_own else frozenset())
            elif variable.scope not in entered:
                self._values(code, self._proof.given(code, binding), frozenset())

    def _target(self, code: Code, target: ast.AST, entered: _Entered) -> None:
        """What is assigned to a name, or to a tuple of names, is plain."""
        match parent := code.parents[target]:
            case ast.Assign(value=value) | ast.AugAssign(value=value) | ast.NamedExpr(value=value):
                self._value(code, value, entered)
            case ast.AnnAssign(value=ast.expr() as value):
                self._value(code, value, entered)
            case ast.For(iter=source) | ast.comprehension(iter=source):
                self._items(code, source, entered)
            case ast.Tuple(targets):
                match code.parents[parent]:
                    case ast.Assign(_, ast.Tuple(values)) if not any(
                        isinstance(part, ast.Starred) for part in (*targets, *values)
                    ) and len(values) == len(targets):
                        self._value(code, values[[*map(id, targets)].index(id(target))], entered)
                    case _:
                        self._target(code, parent, entered)
            case _:
                raise NoFix

    def _call(self, code: Code, call: ast.Call, entered: _Entered) -> None:
        func, arguments = call.func, callees.arguments_of(call)
        path, builtin = code.names.path(func), code.names.builtin(func)
        is_library = bool(path) and not self._codebase.definition(code, path)
        require(not is_library or not self._codebase.patches(path))
        require(not builtin or not code.has_star_import)
        if builtin in library.NUMBER_BUILTINS or (is_library and _gives_leaf(path)):
            return
        if builtin in _COMBINE_ITEMS:
            for argument in arguments:
                self._items(code, argument, entered)
        elif control := callees.split_control(code, call):
            self._values(code, control[1], entered)
            for function in control[0]:
                self._returns(code, function, entered, self._value)
        elif isinstance(func, ast.Attribute) and func.attr in _METHODS and not path:
            self._value(code, func.value, entered)
        elif is_library and _gives_array_of_data(path):
            for argument in arguments:
                self._tree(code, argument, entered)
        else:
            self._values(code, arguments, entered)
            self._returns(code, func, entered, self._value)

    def _returns(
        self,
        code: Code,
        node: ast.AST,
        entered: _Entered,
        claim: Callable[[Code, ast.AST, _Entered], None],
    ) -> None:
        """The claim holds of all that a function returns, if its arguments are plain."""
        callee = callees.resolve(self._codebase, code, node)
        for home, variable in callee.variables:
            self._proof.require_own(home, variable)
        for home, argument in callee.bound:
            self._value(home, argument, entered)
        code, function, path = callee.code, callee.node, callee.path
        if not isinstance(function, ast.FunctionDef | ast.Lambda):
            require(_gives_leaf(path) or _gives_array_of_data(path) or library.makes_array(path))
            require(not self._codebase.patches(path))
            return
        entered = entered.intersection(code.outwards(function))
        if not self._is_new((function, claim), entered):
            return
        self._proof.require_intact_functions()
        for decorator in getattr(function, "decorator_list", ()):
            is_wrapper = library.is_wrapper(code.names.path(decorator))
            if isinstance(decorator, ast.Call) and code.makes_function(decorator):
                is_wrapper = all(library.is_wrapper(code.names.path(a)) for a in decorator.args)
            require(is_wrapper)
        given = function.args
        require(not given.kwarg)
        self._values(code, filter(None, (*given.defaults, *given.kw_defaults)), entered)
        for result in _results(function):
            claim(code, result, entered | {function})


def _results(function: Function) -> list[ast.expr]:
    parts = [
        part for statement in queries.body_of(function) for part in queries.in_scope(statement)
    ]
    require(not any(isinstance(part, ast.Yield | ast.YieldFrom) for part in parts))
    if isinstance(function, ast.Lambda):
        return [function.body]
    return [part.value for part in parts if isinstance(part, ast.Return) and part.value]


def _gives_leaf(path: str) -> bool:
    """Whether a call gives an array or a number, whatever it is given. `lax` also takes trees."""
    is_array = library.makes_array(path) and not path.startswith("jax.lax.")
    is_draw = path.startswith("numpy.random.") and isinstance(library.behaviour(path), Maker)
    return is_array or is_draw or path == "jax.numpy.asarray" or path.startswith("math.")


def _gives_array_of_data(path: str) -> bool:
    """Whether a call gives an array, if it is given arrays, numbers or lists of them."""
    return library.is_pure(path) and path.startswith("numpy.")
