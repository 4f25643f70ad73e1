"""Whether a value that is a constant of a trace can be a tracer instead."""

from __future__ import annotations

import ast
import re

from jaxlint.analysis import syntax
from jaxlint.fixes.code import Code
from jaxlint.fixes.scopes import Variable

_ARRAY_LIBRARIES = ("jax.", "optax.", "flax.linen.")
_TAKES_ANY = re.compile(
    r"add|subtract|multiply|divide|power|maximum|minimum|where|clip|dot|vdot|matmul|outer|inner|einsum"
    r"|allclose|isclose|solve|logaddexp|interp|arctan2|fold_in|cond|select|switch|while_loop|scan"
    r"|fori_loop|map|tree_map|apply_updates|.*_loss|.*cross_entropy.*|take|take_along_axis|array_equal"
)
"""Functions none of whose plain positional arguments has to be concrete, bar `take`'s axis."""
_TAKES_NONE = re.compile(
    r"zeros|ones|empty|full|eye|identity|arange|linspace|logspace|tri|iota|.*_dims?"
)
_FUNCTION_POSITIONS = {"cond": (1, 2), "switch": (1,), "while_loop": (0, 1), "fori_loop": (0, 1, 2)}
_FUNCTION_POSITIONS |= dict.fromkeys(("scan", "map", "tree_map", *syntax.WRAPPERS), (0,))
"""With the bounds of a `fori_loop`, since traced ones cannot be differentiated in reverse."""
_METADATA = frozenset({"shape", "ndim", "dtype", "size"})
_GIVE_TRACERS = frozenset(
    {"T", "at", "astype", "reshape", "ravel", "flatten", "dot", "sum", "mean", "std", "var", "min"}
    | {"max", "argmax", "argmin", "any", "all", "squeeze", "transpose", "set", "add", "real"}
)
"""Members that a tracer is sure to have. The linker's tables also hold `get`, `cpu` and others."""


class Tracing:
    def __init__(self, code: Code, tracers: set[Variable]) -> None:
        """`tracers` are traced as it is, and so is whatever is computed from them."""
        self._code = code
        self._tracers = tracers
        self._seen: set[Variable] = set()

    def allows(self, use: ast.AST) -> bool:
        """Whether the code around an expression would still work if that were a tracer."""
        parent = self._code.parents[use]
        match parent:
            case ast.Return() | ast.Lambda():
                return True
            case ast.BinOp(left, _, right) | ast.Compare(left, [_], [right]):
                if isinstance(parent, ast.Compare) and not _is_arithmetic(parent.ops[0]):
                    return False
                other = right if use is left else left
                # Python's whole numbers neither overflow nor refuse a negative exponent.
                grows = isinstance(getattr(parent, "op", None), ast.Pow | ast.LShift)
                if grows and use is right and type(getattr(other, "value", None)) is int:
                    return False
                plain = ast.List | ast.Tuple | ast.JoinedStr
                if isinstance(other, plain) or isinstance(getattr(other, "value", 0), str):
                    return False
                return self._is_traced(other) or self.allows(parent)
            case ast.UnaryOp(op):
                return not isinstance(op, ast.Not) and self.allows(parent)
            case ast.Tuple() | ast.List() | ast.Dict():
                return use not in getattr(parent, "keys", ()) and self.allows(parent)
            case ast.Attribute(attr=name):
                return name in _METADATA or (name in _GIVE_TRACERS and self.allows(parent))
            case ast.Subscript(owner):
                return self.allows(parent) if use is owner else self._is_array(owner)
            case ast.Assign(targets) | ast.AugAssign(targets):
                parts = targets if isinstance(targets, list) else [targets]
                names = [n for part in parts for n in ast.walk(part) if isinstance(n, ast.Name)]
                return all(self.allows_all(self._code.names.of(name)) for name in names)
            case ast.Call(func) if use is func:
                return isinstance(use, ast.Attribute) and self.allows(parent)
            case ast.Call():
                return self._allows_argument(parent, use)
            case ast.keyword(name):
                return self._allows_parameter(self._code.parents[parent], name)
        return False

    def allows_all(self, variable: Variable) -> bool:
        if variable in self._seen or variable in self._tracers:
            return True
        self._seen.add(variable)
        return all(map(self.allows, variable.reads))

    def _allows_argument(self, call: ast.Call, use: ast.AST) -> bool:
        position = [*map(id, call.args)].index(id(use))
        origin, name = self._code.names.origin(call.func), syntax.last_word(call.func)
        if isinstance(call.func, ast.Call) and origin.startswith("jax."):
            # As in `jax.grad(loss)(params, batch)`.
            wrapped = ast.Call(call.func.args[0], call.args, []) if call.func.args else call
            return self._allows_parameter(wrapped, position) and self.allows(call)
        if origin.startswith(_ARRAY_LIBRARIES):
            anywhere = _TAKES_ANY.fullmatch(name) and not (name.startswith("take") and position > 1)
            if position in _FUNCTION_POSITIONS.get(name, ()):
                return False
            is_operand = anywhere or (position == 0 and not _TAKES_NONE.fullmatch(name))
            traced = any(map(self._is_traced, call.args))
            return bool(is_operand) and (traced or name == "fold_in" or self.allows(call))
        if name == "len" or (name == "apply" and position < 2) or name in ("set", "add", "dot"):
            return isinstance(call.func, ast.Attribute) or name == "len"
        return self._allows_parameter(call, position) and (
            any(map(self._is_traced, call.args)) or self.allows(call)
        )

    def _allows_parameter(self, call: ast.AST, which: int | str | None) -> bool:
        function = self._code.names.function(call.func) if isinstance(call, ast.Call) else None
        if function is None or "static" in "".join(
            map(ast.unparse, getattr(function, "decorator_list", ()))
        ):
            return False
        positional = [*function.args.posonlyargs, *function.args.args]
        by_key: dict[int | str | None, ast.arg] = {p.arg: p for p in syntax.parameters(function)}
        parameter = (by_key | dict(enumerate(positional))).get(which)
        return parameter is not None and self.allows_all(self._code.names.of(parameter))

    def _is_traced(self, node: ast.AST) -> bool:
        match node:
            case ast.Name():
                return self._code.names.of(node) in self._tracers
            case ast.BinOp(left, _, right):
                return self._is_traced(left) or self._is_traced(right)
            case ast.Subscript(owner) | ast.UnaryOp(_, owner):
                return self._is_traced(owner)
        return False

    def _is_array(self, node: ast.AST) -> bool:
        """Whether it is a JAX array, which unlike a list or NumPy's takes a traced index."""
        if isinstance(node, ast.Attribute) and node.attr == "at":
            return True
        value = (
            self._code.names.value(self._code.names.of(node))
            if isinstance(node, ast.Name)
            else None
        )
        return isinstance(value, ast.Call) and self._code.names.origin(value.func).startswith(
            "jax."
        )


def _is_arithmetic(operator: ast.cmpop) -> bool:
    return not isinstance(operator, ast.Is | ast.IsNot | ast.In | ast.NotIn)
