"""Make up the arguments of a call: from call sites, defaults and annotations, else from usage."""

import ast
import builtins
from collections.abc import Iterator

from jaxlint.syntax import queries, scopes
from jaxlint.syntax.queries import Function, Tree
from jaxlint.verify.snippets import usage
from jaxlint.verify.snippets.filling import SIZE
from jaxlint.verify.snippets.usage import Inventor

_DEEPEST = 3
_DTYPES = {"Int": "int32", "Integer": "int32", "Int32": "int32", "UInt": "uint32", "Bool": "bool"}
_DTYPES |= {"Float16": "float16", "Int8": "int8", "UInt8": "uint8", "Complex": "complex64"}
_SEQUENCES = frozenset({"list", "List", "Sequence", "Iterable", "Collection", "Iterator"})
_KEYS = frozenset({"PRNGKey", "PRNGKeyArray", "KeyArray", "Key"})


class Arguments:
    def __init__(self, tree: Tree, inventor: Inventor, callers: list[Tree]) -> None:
        """`callers` are other modules in which to look for calls."""
        self._tree = tree
        self._inventor = inventor
        self._callers = callers
        self._globals = {name for node in tree.module.body for name in queries.bound(node)}
        self.needed: set[str] = set()
        """The module's names that the arguments use."""

    def of(self, function: Function | None, skipped: int, is_sure: bool) -> str:
        """What goes between the brackets of a call, which may not be of `function` as it stands."""
        options = [self._for(function, skipped, 0)] if function else []
        if not (function and is_sure):
            arrays = [self._inventor.array() for _ in range(4)]
            options += [", ".join(arrays[:count]) for count in (1, 2, 3, 4, 0)]
        return self._inventor.slot(*options)

    def _for(self, function: Function, skipped: int, depth: int) -> str:
        invent = self._inventor
        given = function.args
        positional = [*given.posonlyargs, *given.args]
        defaults = dict(zip(reversed(positional), reversed(given.defaults), strict=False))
        defaults |= {p: d for p, d in zip(given.kwonlyargs, given.kw_defaults, strict=True) if d}
        parts = []
        for position, parameter in enumerate([*positional[skipped:], *given.kwonlyargs]):
            options = self._options(function, parameter, position, depth)
            if default := defaults.get(parameter):
                parts.append(self._optional(parameter.arg, default, options))
            else:
                keyword = f"{parameter.arg}=" if parameter in given.kwonlyargs else ""
                parts.append(f"{keyword}{invent.slot(*options)}, ")
        return "".join(parts)

    def _optional(self, name: str, default: ast.expr, options: list[str]) -> str:
        value = default.value if isinstance(default, ast.Constant) else None
        given = [str(not value)] if isinstance(value, bool) else options
        texts = [f"{name}={option}, " for option in given]
        count = self._inventor.count
        too_few = type(value) is int and value < count and options[-1] == str(count)
        # A call site's argument comes before the default, and so do enough passes.
        from_call = len(options) > 1 and not isinstance(value, bool)
        return self._inventor.slot(*([*texts, ""] if too_few or from_call else ["", *texts]))

    def _options(
        self, function: Function, parameter: ast.arg, position: int, depth: int
    ) -> list[str]:
        made = self._inventor.value(self._tree, usage.uses_of(self._tree, parameter), parameter.arg)
        declared = parameter.annotation and self.annotated(parameter.annotation, made, depth)
        passed = next(self._passed(function, parameter.arg, position), None)
        few = passed and passed.isdigit() and made == str(self._inventor.count)
        return list(dict.fromkeys(filter(None, (None if few else passed, declared or made))))

    def _passed(self, function: Function, name: str, position: int) -> Iterator[str]:
        """What calls pass for a parameter, where that can be worked out at the top level."""
        if isinstance(function, ast.Lambda):
            return
        owner = self._tree.parents[function]
        called = (
            owner.name if isinstance(owner, ast.ClassDef) and function.name == "__init__" else ""
        )
        for tree in (self._tree, *self._callers):
            for call in (node for node in ast.walk(tree.module) if isinstance(node, ast.Call)):
                if queries.last_word(call.func) != (called or function.name):
                    continue
                plain = not any(isinstance(a, ast.Starred) for a in call.args[: position + 1])
                named = [keyword.value for keyword in call.keywords if keyword.arg == name]
                for argument in named or (call.args[position : position + 1] if plain else ()):
                    if text := self._portable(tree, argument):
                        yield text

    def _portable(self, tree: Tree, argument: ast.expr, depth: int = 0) -> str | None:
        functions = [scope for scope in tree.enclosing(argument) if isinstance(scope, Function)]
        body = [node for function in functions for node in queries.body_of(function)]
        local = {p.arg for function in functions for p in queries.parameters(function)}
        local = local.union(*map(queries.bound, body))
        if isinstance(argument, ast.Name) and argument.id in local and depth < _DEEPEST:
            stores = (node for node in body if isinstance(node, ast.Assign))
            found = (n.value for n in stores if ast.unparse(n.targets[0]) == argument.id)
            return next((self._portable(tree, value, depth + 1) for value in found), None)
        names = scopes.reads(tree, argument) - set(dir(builtins))
        known = self._globals if tree is self._tree else self._imported_alike(tree)
        if names & local or not names <= known:
            return None
        self.needed |= names
        return ast.unparse(argument)

    def _imported_alike(self, other: Tree) -> set[str]:
        ours, theirs = (
            {ast.dump(n): n for n in tree.module.body if isinstance(n, ast.Import | ast.ImportFrom)}
            for tree in (self._tree, other)
        )
        return {name for key in ours.keys() & theirs.keys() for name in queries.bound(ours[key])}

    def annotated(self, node: ast.expr, made: str, depth: int) -> str | None:
        """A value of an annotated type. `made` is the one that usage calls for."""
        name, count = queries.last_word(node), self._inventor.count
        inner = node.slice if isinstance(node, ast.Subscript) else None
        items = inner.elts if isinstance(inner, ast.Tuple) else [inner] if inner else []
        match node, items:
            case ast.Constant(str(text)), _ if text.isidentifier():
                return self.annotated(ast.Name(text), made, depth)
            case ast.BinOp(left), _:
                return self.annotated(left, made, depth)
            case _, [first, *_] if name in ("Optional", "Union", "Annotated"):
                return self.annotated(first, made, depth)
            case _, [_, ast.Constant(str(axes))]:
                return "made_up_key()" if name in _KEYS else self._shaped(name, axes)
            case _, [element] if name in _SEQUENCES and made != "[]":
                one = self._element(element, depth)
                return one and (
                    f"iter([{one}] * {count**2})" if name == "Iterator" else f"[{one}] * {count}"
                )
            case _, [_, *_] if name in ("tuple", "Tuple"):
                parts = [self._element(item, depth) for item in items]
                return f"({', '.join(filter(None, parts))},)" if all(parts) else None
        if name in ("int", "float"):
            is_number = made.replace(".", "").isdigit()
            usual = (str(SIZE), "2") if name == "int" else ("0.1",)
            return made if is_number else self._inventor.slot(*usual)
        if name in _KEYS or name == "bool":
            return self._inventor.slot("True", "False") if name == "bool" else "made_up_key()"
        if name in ("Array", "ndarray", "ArrayLike") and "made_up_key" not in made:
            return self._inventor.array()
        cls = self._tree.definition(name)
        if isinstance(cls, ast.ClassDef) and depth < _DEEPEST:
            self.needed.add(cls.name)
            return self._inventor.slot(f"{cls.name}({self.of_class(cls, depth + 1)})", made)
        return '"made up"' if name == "str" else None

    def _element(self, node: ast.expr, depth: int) -> str | None:
        return self.annotated(node, self._inventor.array(), depth)

    def _shaped(self, kind: str, axes: str) -> str:
        """An array as jaxtyping describes it, as in `Float[Array, "batch 784"]`."""
        names = [axis.rpartition("=")[2].lstrip("#") for axis in axes.split()]
        sizes = [name if name.isdigit() else str(SIZE) for name in names]
        dtype = [f'dtype="{_DTYPES[kind]}"'] if kind in _DTYPES else []
        if names and not names[-1].isdigit():
            sizes[-1] = "§"
        return self._inventor.slot(f"made_up_array({', '.join([*sizes, *dtype])})")

    def of_class(self, cls: ast.ClassDef, depth: int = 0) -> str:
        if initialiser := usage.constructor(self._tree, cls):
            return self._for(initialiser, 1, depth)
        parts = []
        is_record = cls.decorator_list or cls.bases
        for member in (m for c in usage.lineage(self._tree, cls) for m in c.body if is_record):
            match member:
                case ast.AnnAssign(ast.Name(name), annotation, None):
                    uses = list(usage.named(self._tree, cls, f"self.{name}"))
                    made = self._inventor.value(self._tree, uses, name)
                    parts.append(f"{name}={self.annotated(annotation, made, depth) or made}, ")
        return "".join(parts)

    def unset_attributes(self, cls: ast.ClassDef) -> dict[str, str]:
        """Values for what a class reads from `self` and leaves to others to set."""
        classes = usage.lineage(self._tree, cls)
        if sum(len(one.bases) for one in classes) >= len(classes):
            return {}
        nodes = [n for one in classes for n in ast.walk(one) if isinstance(n, ast.Attribute)]
        own = [node for node in nodes if ast.unparse(node.value) == "self"]
        known = {name for one in classes for member in one.body for name in queries.bound(member)}
        initialiser = usage.constructor(self._tree, cls)
        if initialiser:
            known |= {node.attr for node in own if isinstance(node.ctx, ast.Store)}
        missing = dict.fromkeys(node.attr for node in own if node.attr not in known)
        return {
            name: self._inventor.value(self._tree, [n for n in own if n.attr == name], name)
            for name in missing
            if not name.startswith("__")
        }
