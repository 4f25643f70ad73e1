"""Prove that traced code has no dealings with the static part of a pytree.

Only a pytree's leaves are traced. Its class, its static fields and the function in a `Partial` are
constants of the trace, which JAX finds again by equality, however they have changed inside.
"""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property

from jaxlint.analysis import library
from jaxlint.analysis.behaviours import Compiles
from jaxlint.fixes import callees
from jaxlint.fixes.code import Code, NoFix, require
from jaxlint.fixes.codebase import Codebase
from jaxlint.fixes.proof import Proof
from jaxlint.syntax import queries
from jaxlint.syntax.queries import Def, Function
from jaxlint.syntax.scopes import Variable

_TRAIN_STATE = "flax.training.train_state.TrainState"
_RECORDS = {"typing.NamedTuple", "flax.struct.PyTreeNode", "flax.struct.dataclass"}
_RECORDS |= {"chex.dataclass", "equinox.Module", _TRAIN_STATE}
"""A field of these is a child in the tree, unless `field` says otherwise."""
_TRAIN_STATE_LEAVES = ("params", "opt_state", "step")
_COPIES = ("replace", "_replace")
_NETWORKS = ("flax.linen.Module", "flax.nnx.Module")
_NO_PYTREES = ("torch.", "haiku.", "flax.linen.")
_NOT_OPERATORS = ("__init__", "__call__", "__repr__", "__str__")
_REGISTERS_CODE = re.compile(r"\bregister_(pytree\w*|static)\b")
_CALLS_ITS_FIRST = re.compile(r"(jax\.tree\.|jax\.(tree_util\.)?tree_)(map|reduce)\w*|map|filter")
_NAMES_A_FUNCTION = re.compile(r"key|is_leaf|method|\w+_fn")
_CALLS_ARGUMENTS = re.compile(
    r".*\.(apply_\w+_ax[ei]s|piecewise|vectorize|from(py)?func\w*|reduce(_window)?|\w*scan|map"
    r"|cond|switch|\w+_loop|custom_\w+|composite|platform_dependent|scatter_apply|Partial)"
)
_TAKES_DATA = re.compile(
    r"(math|cmath|einops|jax\.(tree|tree_util|ops|image|flatten_util))\..+"
    r"|jax\.(tree_\w+|device_put|named_scope|debug\.print)|optax\.(apply_updates|global_norm)"
    r"|flax\.(linen|nnx)\.(\w*elu|silu|swish|tanh|sigmoid|\w*softmax|softplus|\w+_pool)"
)


class Statics:
    def __init__(self, code: Code, proof: Proof, codebase: Codebase, takes_objects: bool) -> None:
        """`proof` has been through the traced code.

        With `takes_objects`, an instance of any class may get in, as it may under `filter_jit`.
        """
        self._code = code
        self._proof = proof
        self._codebase = codebase
        self._takes_objects = takes_objects
        self._proved: set[Variable] = set()

    def require_none_read(self, functions: Iterable[ast.AST], but: set[Variable]) -> None:
        """Check that whatever the functions are given, they use no more than its leaves.

        The parameters in `but` are given only what the proof has been through.
        """
        self._proved = but
        for function in functions:
            self._require_known_code(self._code, function)
        self._require_steady_implicit_code()
        for code, node in self._traced():
            match node:
                case ast.Attribute(owner, name) if not self._is_constant(code, owner):
                    self._require_leaf_member(code, node, name)
                case ast.MatchClass(kind):
                    raise _static(kind)
                case ast.Call():
                    self._require_known_call(code, node)

    def require_none_made(self) -> None:
        """Check that nothing changeable is made static, as every later result would share it."""
        for code, call in self._traced():
            if not isinstance(call, ast.Call):
                continue
            callee = callees.resolve(self._codebase, code, call.func)
            if isinstance(callee.node, ast.ClassDef):
                fields = [m for m in callee.node.body if isinstance(m, ast.AnnAssign)]
                is_dynamic = all(self._is_leaf(callee.code, field) for field in fields)
                is_dynamic |= not self._may_be_pytree(callee.code, callee.node)
                static = [] if is_dynamic else callees.arguments_of(call)
            elif getattr(call.func, "attr", "") in _COPIES:
                static = [k.value for k in call.keywords if not self._is_leaf_name(k.arg or "")]
            else:
                path = code.names.path(call.func)
                is_class = path.rpartition(".")[2][:1].isupper()
                is_pytree = is_class and not path.startswith(_NO_PYTREES)
                static = callees.arguments_of(call) if is_pytree else []
                static = static[:1] if path.endswith(".Partial") else static
            # What the moved code wraps in a `Partial` is made outside the trace.
            if self._proof.is_traced(code, call):
                for argument in static:
                    why = self._proof.objection(code, argument, settled=False)
                    require(not why, f"{why}, and may be a static part of the result")

    def _require_steady_implicit_code(self) -> None:
        """Check what may run without being named: in an operator, or as a tree is rebuilt."""
        for code in self._codebase.related(self._code, "register_"):
            if found := _REGISTERS_CODE.search(code.text):
                raise NoFix(f"the project makes pytrees of its own, with `{found[0]}`")
        for code in self._codebase.related(self._code, "defaultdict"):
            for call in code.all(ast.Call):
                is_maker = code.names.path(call.func) == "collections.defaultdict"
                for factory in call.args[:1] if is_maker else ():
                    is_steady = code.names.builtin(factory) or not self._proof.objection(
                        code, factory
                    )
                    require(is_steady, "the factory of a `defaultdict` may give something else")
        for code, cls in self._classes:
            for member in cls.body:
                for name in queries.bound(member) - {*_NOT_OPERATORS}:
                    if name.startswith("__") and name.endswith("__"):
                        self._require_method(code, member, f"{cls.name}.{name}")

    def _traced(self) -> Iterator[tuple[Code, ast.AST]]:
        """Every node of the traced code, with the methods that turn up on the way."""
        done: set[ast.AST] = set()
        while pending := [pair for pair in self._proof.bodies.items() if pair[0] not in done]:
            for root, code in pending:
                done.add(root)
                yield from ((code, node) for node in code.run_parts(root))

    def _is_constant(self, code: Code, node: ast.AST) -> bool:
        """Whether it is a dotted name that the proof has judged as a whole."""
        while isinstance(node, ast.Attribute):
            node = node.value
        if not isinstance(node, ast.Name):
            return False
        variable = code.names.of(node)
        scope = variable.scope
        is_outer = self._proof.bodies.keys().isdisjoint(code.outwards(scope))
        if is_outer or code.names.origins(variable) or variable in self._proved:
            return True
        cls = code.parents[scope]
        is_self = isinstance(cls, ast.ClassDef) and node.id == "self"
        return is_self and any(code.names.path(b) in _NETWORKS for b in getattr(cls, "bases", ()))

    def _require_known_call(self, code: Code, call: ast.Call) -> None:
        func = call.func
        if control := callees.split_control(code, call):
            called = control[0]
        elif code.makes_function(call):
            is_decorator = call.args and library.is_wrapper(code.names.path(call.args[0]))
            called = [] if is_decorator else call.args[:1] or callees.arguments_of(call)
        elif name := self._library_name(code, func):
            called = _called_by(name, call)
        else:
            is_method = isinstance(func, ast.Attribute) and self._is_method_name(func.attr)
            called = [] if is_method else [func]
            if isinstance(func, ast.Attribute):
                called += _functions_by_keyword(call, but="key")
        for node in called:
            self._require_known_code(code, node)

    def _library_name(self, code: Code, node: ast.AST) -> str:
        path = code.names.path(node)
        is_library = path and not self._codebase.definition(code, path)
        return path if is_library else code.names.builtin(node)

    def _require_known_code(self, code: Code, node: ast.AST) -> None:
        """Check that calling it would run only code that the proof has been through."""
        callee = callees.resolve(self._codebase, code, node)
        home, found = callee.code, callee.node
        if name := self._library_name(home, found):
            is_known = _takes_data(name) and not _CALLS_ITS_FIRST.fullmatch(name)
        elif isinstance(found, ast.Call):
            # What a library makes in the trace is judged by its arguments, where it is made.
            is_known = bool(self._library_name(home, found.func)) and (
                library.makes_frozen(path := home.names.path(found.func))
                or library.makes_array(path)
            )
            maker = callees.resolve(self._codebase, home, found.func)
            is_known |= isinstance(maker.node, ast.ClassDef) and any(
                maker.code.names.path(base) in _NETWORKS for base in maker.node.bases
            )
            for argument in callees.arguments_of(found) if is_known else ():
                if isinstance(maker.node, ast.ClassDef):
                    self._require_known_code(home, argument)
        elif isinstance(found, ast.Tuple | ast.List):
            is_known = True
            for item in found.elts:
                self._require_known_code(home, item)
        else:
            is_known = isinstance(found, Function | ast.ClassDef | ast.Constant | ast.BinOp)
            is_known |= self._is_constant(home, found)
        if not is_known:
            raise NoFix(f"`{ast.unparse(node)[:40]}` may be code that an argument carries")

    def _require_leaf_member(self, code: Code, node: ast.AST, name: str) -> None:
        members = self._members.get(name, [])
        is_known = name in (*library.PLAIN_MEMBERS, *_COPIES, *_TRAIN_STATE_LEAVES)
        if not members and not is_known and name not in self._tuple_fields:
            raise _static(node)
        for home, member in members:
            if isinstance(member, Def):
                self._require_method(home, member, name)
            elif not self._is_leaf(home, member):
                raise _static(node)

    def _require_method(self, code: Code, member: ast.AST, name: str) -> None:
        why = f"`{name}` may run as it is traced, and is not known to do the same each time"
        if not isinstance(member, Def):
            raise NoFix(why)
        try:
            self._proof.function(code, member)
        except NoFix:
            raise NoFix(why) from None

    def _is_method_name(self, name: str) -> bool:
        """Whether calling that member runs a method, and not something that a field holds."""
        members = self._members.get(name, [])
        if not members:
            return name in (*library.PLAIN_MEMBERS, *_COPIES)
        return all(
            isinstance(member, Def) and "property" not in map(ast.unparse, member.decorator_list)
            for _, member in members
        )

    def _is_leaf_name(self, name: str) -> bool:
        members = self._members.get(name, [])
        is_known = bool(members) or name in (*_TRAIN_STATE_LEAVES, *self._tuple_fields)
        return is_known and all(self._is_leaf(*member) for member in members)

    def _is_leaf(self, code: Code, member: ast.AST) -> bool:
        """Whether a member of a class is a field that JAX traces."""
        if not isinstance(member, ast.AnnAssign) or "ClassVar" in ast.unparse(member.annotation):
            return False
        cls = code.parents[member]
        marks = {*map(code.names.origin, _marks(cls))}
        is_record = bool(marks) and marks <= _RECORDS
        return is_record and not isinstance(member.value, ast.Call | ast.Name | ast.Attribute)

    @cached_property
    def _members(self) -> dict[str, list[tuple[Code, ast.AST]]]:
        """What the classes whose instances may get into the trace declare, by name."""
        found: dict[str, list[tuple[Code, ast.AST]]] = {}
        for code, cls in self._classes:
            for member in cls.body:
                for name in queries.bound(member):
                    found.setdefault(name, []).append((code, member))
            fields = {name for member in cls.body for name in queries.bound(member)}
            for node in ast.walk(cls):
                is_set = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
                if is_set and (name := queries.last_word(node)) not in fields:
                    found.setdefault(name, []).append((code, node))
        return found

    @cached_property
    def _tuple_fields(self) -> set[str]:
        return {
            word
            for code in self._codebase.related(self._code, "namedtuple")
            for call in code.all(ast.Call)
            if code.names.path(call.func) == "collections.namedtuple"
            for part in call.args[1:2]
            for text in ast.walk(part)
            if isinstance(text, ast.Constant)
            for word in re.findall(r"\w+", str(text.value))
        }

    @cached_property
    def _classes(self) -> list[tuple[Code, ast.ClassDef]]:
        return [
            (code, cls)
            for code in self._codebase.related(self._code, "class ")
            for cls in code.all(ast.ClassDef)
            if self._takes_objects or self._may_be_pytree(code, cls) or cls.name in self._base_names
        ]

    @cached_property
    def _base_names(self) -> set[str]:
        """The classes from which a pytree may inherit."""
        return {
            queries.last_word(base)
            for code in self._codebase.related(self._code, "class ")
            for cls in code.all(ast.ClassDef)
            if self._may_be_pytree(code, cls)
            for base in cls.bases
        }

    def _may_be_pytree(self, code: Code, cls: ast.ClassDef) -> bool:
        """Any class may be, unless all of its bases and decorators are known to make none."""
        for mark in _marks(cls):
            origin = code.names.origin(mark)
            is_standard = origin.partition(".")[0] in sys.stdlib_module_names
            is_standard &= not origin.lower().endswith("namedtuple")
            if not (is_standard or origin.startswith(_NO_PYTREES) or code.names.builtin(mark)):
                return True
        registrars = self._codebase.related(self._code, "register_dataclass")
        return any(re.search(rf"\b{cls.name}\b", other.text) for other in registrars)


def _marks(cls: ast.AST) -> list[ast.expr]:
    return [*cls.bases, *cls.decorator_list] if isinstance(cls, ast.ClassDef) else []


def _takes_data(name: str) -> bool:
    """Whether a builtin, or a library's function, is known to take arrays and trees of them."""
    if _CALLS_ARGUMENTS.fullmatch(name) or isinstance(library.behaviour(name), Compiles):
        return False
    return "." not in name or bool(library.namespace(name) or _TAKES_DATA.fullmatch(name))


def _called_by(name: str, call: ast.Call) -> list[ast.expr]:
    """The arguments that a builtin, or a library's function, may call."""
    if _CALLS_ITS_FIRST.fullmatch(name):
        return [*(call.args[:1] or callees.arguments_of(call)), *_functions_by_keyword(call)]
    if _takes_data(name):
        return _functions_by_keyword(call, but="key" if "." in name else "")
    return callees.arguments_of(call)


def _functions_by_keyword(call: ast.Call, but: str = "") -> list[ast.expr]:
    named = ((keyword.arg or "", keyword.value) for keyword in call.keywords)
    return [node for name, node in named if name != but and _NAMES_A_FUNCTION.fullmatch(name)]


def _static(node: ast.AST) -> NoFix:
    return NoFix(f"`{ast.unparse(node)[:40]}` may be static data that an argument carries")
