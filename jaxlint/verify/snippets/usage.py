"""Make up a value from the way in which the code uses it, or failing that from its name."""

import ast
from collections.abc import Iterable, Iterator, Sequence

from jaxlint.analysis import library
from jaxlint.analysis.vocabulary import words
from jaxlint.syntax import queries, scopes
from jaxlint.syntax.queries import Def, Function, Tree
from jaxlint.verify.snippets.filling import SIZE

_DEEPEST = 5
_ARRAYS = (
    f"made_up_array({SIZE}, §)",
    "made_up_array(§)",
    "made_up_array()",
    'made_up_array(§, dtype="int32")',
    f"made_up_array(§, {SIZE})",
    "made_up_array(2, §, §, 3)",
    "made_up_array(1, §)",
    "2",
    "(lambda *args, **kwargs: None)",
)
_OF_LISTS = frozenset({"append", "extend", "insert", "clear"})
_OF_DICTS = frozenset({"items", "keys", "values", "get", "setdefault"})
_ITERATES = frozenset({"enumerate", "zip", "tqdm", "iter", "list", "reversed", "islice", "cycle"})
_SIZES = frozenset({"zeros", "ones", "empty", "full", "arange", "eye", "reshape", "fori_loop"})
_COUNTS = frozenset({"steps", "epochs", "iters", "iterations", "rounds", "repeats", "episodes"})
_RATES = frozenset({"lr", "rate", "eps", "epsilon", "dt", "tol", "decay", "momentum", "gamma"})
_WHOLE = frozenset({"size", "dim", "width", "depth", "length", "features", "classes"})

Uses = Sequence[ast.AST]
"""Expressions that all stand for one value."""


class Inventor:
    def __init__(self, count: int) -> None:
        """`count` is how many passes a made-up loop is to have."""
        self.count = count
        self.slots: list[list[str]] = []

    def slot(self, *options: str) -> str:
        """Text for the first of `options` with which the snippet runs."""
        distinct = list(dict.fromkeys(options))
        if len(distinct) == 1 and "§" not in distinct[0]:
            return distinct[0]
        self.slots.append(distinct)
        return f"«{len(self.slots) - 1}»"

    def array(self) -> str:
        return self.slot(*_ARRAYS)

    def of_target(self, tree: Tree, target: ast.AST, depth: int = 0) -> str:
        """A value to assign to a target."""
        if isinstance(target, ast.Tuple | ast.List):
            return f"({''.join(f'{self.of_target(tree, item, depth)}, ' for item in target.elts)})"
        return self.value(tree, uses_of(tree, target), queries.last_word(target), depth)

    def value(self, tree: Tree, uses: Uses, name: str, depth: int = 0) -> str:
        if depth > _DEEPEST:
            return self.array()
        uses = list(_with_aliases(tree, uses))
        made = self._composite(tree, uses, name, depth + 1)
        plain = (self._plain(tree, use) for use in uses)
        return made or min(filter(None, plain), default=(0, ""))[1] or self._named(name)

    def _composite(self, tree: Tree, uses: Uses, name: str, depth: int) -> str | None:
        attributes: dict[str, list[ast.AST]] = {}
        items: dict[str, list[ast.AST]] = {}
        calls: list[ast.AST] = []
        for use in uses:
            match parent := tree.parents.get(use):
                case ast.Attribute(attr=attribute):
                    attributes.setdefault(attribute, []).append(parent)
                case ast.Subscript(value, ast.Constant(str(key))) if value is use:
                    items.setdefault(key, []).append(parent)
                case ast.Subscript(value, ctx=ast.Store()) if value is use:
                    attributes.setdefault("setdefault", [])
                case ast.Call(func) if func is use:
                    calls.append(parent)
                case ast.Call(func, [function, *_]) if function is use:
                    calls += [use] if queries.last_word(func) in library.WRAPPERS else []
        if calls:
            return self._function(tree, calls, depth)
        if items or not _OF_DICTS.isdisjoint(attributes):
            filled = items or ({"w": []} if {"items", "values"} & {*attributes} else {})
            pairs = (f"{k!r}: {self.value(tree, u, k, depth)}" for k, u in filled.items())
            return f"{{{', '.join(pairs)}}}"
        if not _OF_LISTS.isdisjoint(attributes):
            return "[]"
        if "update" in attributes and {"tx", "opt", "optimizer", "optimiser"} & {*words(name)}:
            return self.slot("made_up_optimiser()", self._object(tree, attributes, depth))
        if attributes and not library.ARRAY_MEMBERS.issuperset(attributes):
            return self._object(tree, attributes, depth)
        return next(filter(None, (self._sequence(tree, use, depth) for use in uses)), None)

    def _object(self, tree: Tree, attributes: dict[str, list[ast.AST]], depth: int) -> str:
        given = (f"{a}={self.value(tree, uses, a, depth)}" for a, uses in attributes.items())
        return f"MadeUpObject({', '.join(given)})"

    def _function(self, tree: Tree, calls: Uses, depth: int) -> str:
        assignments = [(call, tree.parents.get(call)) for call in calls]
        unpacked = (c for c, a in assignments if isinstance(a, ast.Assign) and _unpacks(a))
        call = next(unpacked, calls[0])
        made = self.value(tree, [call], "", depth) if isinstance(call, ast.Call) else self.array()
        first = "(args[0] if args else 1.0)"
        results = (made, first, f"{first}.sum()", f"({first}, {first}.sum())")
        function = f"(lambda *args, **kwargs: {self.slot(*results)})"
        return self.slot(function, f'__import__("jax").tree_util.Partial{function}')

    def _sequence(self, tree: Tree, use: ast.AST, depth: int) -> str | None:
        """A tuple that is unpacked, or something that is looped over."""
        route: list[int] = []
        while isinstance(call := tree.parents.get(use), ast.Call) and use in call.args:
            function = queries.last_word(call.func)
            if function == "next":
                element = self.value(tree, [call], "batch", depth)
                return f"iter([{element}] * {self.count**2})"
            if function not in _ITERATES:
                return None
            route += {"enumerate": [1], "zip": [call.args.index(use)]}.get(function, [])
            use = call
        match tree.parents.get(use):
            case ast.Assign([ast.Tuple() as target], value) if value is use:
                return self.of_target(tree, target, depth)
            case ast.AsyncFor(item, source) if source is use:
                return f"made_up_stream({self.of_target(tree, item, depth)}, {self.count})"
            case ast.For(item, source) | ast.comprehension(item, source) if source is use:
                for position in reversed(route):
                    parts = item.elts if isinstance(item, ast.Tuple) else []
                    item = parts[position] if position < len(parts) else item
                return self.slot(
                    f"[{self.of_target(tree, item, depth)}] * {self.count}", self.array()
                )
        return None

    def _plain(self, tree: Tree, use: ast.AST) -> tuple[int, str] | None:
        """A number, key or flag that one use calls for, after its rank: the lowest wins."""
        parent = tree.parents.get(use)
        if isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Mod) and parent.right is use:
            return 0, "2"
        whole = use
        while isinstance(parent, ast.BinOp | ast.Tuple | ast.keyword):
            whole, parent = parent, tree.parents.get(parent)
        match parent:
            case ast.Call(func, args):
                name, function = queries.dotted(func), queries.last_word(func)
                if function in ("PRNGKey", "key", "seed", "default_rng"):
                    return 0, "0"
                if name.split(".")[-2:-1] in (["random"], ["jr"]):
                    return (0, "made_up_key()") if args[:1] == [use] else (1, str(SIZE))
                if function in _SIZES and not (function == "reshape" and args[:1] == [use]):
                    return 1, str(SIZE)
                if function in ("range", "trange"):
                    return 2, str(self.count) if whole in args[:2][-1:] else "1"
            case ast.Slice():
                return 1, str(SIZE)
            case ast.Compare(comparators=[limit]) if limit is whole:
                in_while = isinstance(tree.parents.get(parent), ast.While)
                return (3, self.slot(str(self.count), "0.0")) if in_while else None
            case ast.If(test) | ast.IfExp(test) | ast.While(test) | ast.UnaryOp(ast.Not(), test):
                return (4, self.slot("True", "False")) if test is use else None
            case ast.BoolOp():
                return 4, self.slot("True", "False")
        return None

    def _named(self, name: str) -> str:
        found = words(name)
        end = found[-1] if found else ""
        if end in ("key", "rng"):
            return self.slot("made_up_key()", self.array())
        if end in ("path", "dir", "directory", "name", "workdir"):
            return '"."'
        if found == ("opt", "state"):
            return self.slot("made_up_optimiser().init(0.0)", self.array())
        for vocabulary, number in ((_COUNTS, self.count), (_RATES, 0.1), (_WHOLE, SIZE)):
            if end in vocabulary:
                return self.slot(str(number), self.array())
        return self.array()


def _unpacks(assignment: ast.Assign) -> bool:
    return isinstance(assignment.targets[0], ast.Tuple)


def uses_of(tree: Tree, target: ast.AST) -> list[ast.AST]:
    """Where a parameter, a variable or an attribute of `self` is read."""
    name = target.arg if isinstance(target, ast.arg) else queries.dotted(target)
    around = [n for n in tree.outwards(target) if isinstance(n, Function | ast.ClassDef)]
    classes = [scope for scope in around if isinstance(scope, ast.ClassDef)]
    scope = (classes if name.startswith("self.") else around)[:1] or [tree.module]
    return list(named(tree, scope[0], name))


def named(tree: Tree, scope: ast.AST, name: str) -> Iterator[ast.AST]:
    """The reads of a dotted name in a scope, and in the functions there that do not hide it."""
    for child in ast.iter_child_nodes(scope):
        is_read = isinstance(child, ast.Name | ast.Attribute) and isinstance(child.ctx, ast.Load)
        if is_read and queries.dotted(child) == name and ast.unparse(child) == name:
            yield child
        if not isinstance(child, Function) or "." in name or name in scopes.reads(tree, child):
            yield from named(tree, child, name)


def _with_aliases(tree: Tree, uses: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The uses, and those of the variables and parameters that the value is passed to."""
    seen: set[ast.AST] = set()
    queue = list(uses)
    for use in queue:
        if use not in seen:
            seen.add(use)
            yield use
            if alias := _alias(tree, use):
                queue += uses_of(tree, alias)


def _alias(tree: Tree, use: ast.AST) -> ast.AST | None:
    parent = tree.parents.get(use)
    if isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Name | ast.Attribute):
        return parent.targets[0] if parent.value is use else None
    call = tree.parents.get(parent) if isinstance(parent, ast.keyword) else parent
    if not isinstance(call, ast.Call) or call.func is use:
        return None
    if queries.last_word(call.func) in ("jit", "pmap", "filter_jit") and call.args[:1] == [use]:
        return _alias(tree, call)
    function, skipped = callee(tree, call.func)
    if function is None:
        return None
    if isinstance(parent, ast.keyword):
        return next((p for p in queries.parameters(function) if p.arg == parent.arg), None)
    positional = [*function.args.posonlyargs, *function.args.args][skipped:]
    return dict(zip(call.args, positional, strict=False)).get(use)  # type: ignore[call-overload, no-any-return]


def callee(tree: Tree, node: ast.AST, depth: int = 0) -> tuple[Function | None, int]:
    """The function in this module behind an expression, and how many arguments it already has."""
    if isinstance(node, ast.Lambda):
        return node, 0
    if isinstance(node, ast.Call) and node.args:
        function, skipped = callee(tree, node.args[0], depth)
        more = len(node.args) - 1 if queries.last_word(node.func) == "partial" else 0
        return function, skipped + more
    name = queries.dotted(node)
    found = tree.definition(queries.last_word(node))
    if isinstance(found, ast.ClassDef):
        return constructor(tree, found), 1
    if found and isinstance(tree.parents[found], ast.ClassDef) == ("." in name):
        return found, int("." in name and not is_decorated(found, "staticmethod"))
    assignments = (n for n in ast.walk(tree.module) if isinstance(n, ast.Assign))
    source = next((n.value for n in assignments if queries.dotted(n.targets[0]) == name), None)
    return callee(tree, source, depth + 1) if source and depth < _DEEPEST else (None, 0)


def lineage(tree: Tree, cls: ast.ClassDef) -> list[ast.ClassDef]:
    """A class, and those of its bases that this module defines."""
    found = [cls]
    for current in found:
        bases = (tree.definition(queries.dotted(base)) for base in current.bases)
        found += [base for base in bases if isinstance(base, ast.ClassDef) and base not in found]
    return found


def constructor(tree: Tree, cls: ast.ClassDef) -> Def | None:
    members = (member for owner in lineage(tree, cls) for member in owner.body)
    return next((m for m in members if isinstance(m, Def) and m.name == "__init__"), None)


def is_decorated(function: Def, *names: str) -> bool:
    return any(queries.last_word(decorator) in names for decorator in function.decorator_list)
