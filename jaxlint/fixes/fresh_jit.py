"""JXL101: wrap once, and pass what changes as arguments."""

import ast

from jaxlint.fixes import boundary
from jaxlint.fixes.code import Change, Code, NoFix, Rewrite, require
from jaxlint.fixes.conditions import is_guarded
from jaxlint.fixes.hoisting import Hoist
from jaxlint.fixes.layers import DERIVATIVES, Layer
from jaxlint.fixes.passing import Arguments
from jaxlint.fixes.request import Request
from jaxlint.fixes.tracing import Tracing
from jaxlint.syntax import queries
from jaxlint.syntax.queries import Def, Function

_HARMLESS_OPTIONS = ("static_argnums", "static_argnames", "donate_argnums", "inline", "has_aux")


def rewrite(request: Request) -> Rewrite:
    code, site = request.code, request.site
    parent = code.parents[site]
    root = site
    if isinstance(parent, Def) and site in parent.decorator_list:
        root = parent
    elif isinstance(parent, ast.Assign) and [type(target) for target in parent.targets] == [
        ast.Name
    ]:
        is_only_binding = len(code.names.of(parent.targets[0]).bindings) == 1
        root = parent if is_only_binding and code.has_own_lines(parent) else site
    require(isinstance(root, Def) or isinstance(site, ast.Call))
    hoist = Hoist(request, [root if isinstance(root, Def) else site])
    definitions = [statement for statement in hoist.definitions if statement is not root]
    _require_steady_statics(hoist, site, root)
    changes, passed, nodes = _as_arguments(hoist, site, root) if hoist.changing else ([], [], [])
    doubt = boundary.check(hoist, [root if isinstance(root, Def) else site], nodes)
    if isinstance(root, ast.stmt):
        texts, changes = hoist.moved([*definitions, root], changes)
    else:
        hoist.require_harmless(site)
        texts, changes = hoist.moved(definitions, changes)
        name = hoist.name_for(_name_of(code, site))
        wrapper = code.reindented(site, code.source(site, changes), hoist.indent)
        texts.append(f"{hoist.indent}{name} = {wrapper}\n")
        changes = code.replace_among(changes, site, name)
    message = f"Wrap it once, {hoist.where}" + f", and pass it {', '.join(passed)}" * bool(passed)
    risk = "what it passes has to be an array or a number" if passed else hoist.risk or doubt
    return Rewrite(message, [hoist.insertion(texts), *changes], risk)


def _name_of(code: Code, site: ast.AST) -> str:
    wrapped = site
    while isinstance(wrapped, ast.Call) and wrapped.args:
        wrapped = wrapped.args[0]
    owner = next((scope.name for scope in code.enclosing(site)[::-1] if isinstance(scope, Def)), "")
    name = (queries.last_word(wrapped) or owner).strip("_")
    return f"jitted_{name}" if name else "jitted"


def _require_steady_statics(hoist: Hoist, site: ast.AST, root: ast.AST) -> None:
    """A new wrapper looks at its static arguments anew, but a lasting one only compares them."""
    code, proof = hoist.code, hoist.proof
    wrappers = [
        node
        for part in (root if isinstance(root, Def) else site, *hoist.definitions)
        for node in ast.walk(part)
        if code.enclosing(node) == code.enclosing(part) and isinstance(node, ast.expr)
    ]
    options = [k for node in wrappers for k in getattr(node, "keywords", ()) if k.arg]
    static = [option for option in options if "static" in (option.arg or "")]
    filters = any(code.names.path(node).startswith("equinox.filter_") for node in wrappers)
    is_unread = any(not k.arg for node in wrappers for k in getattr(node, "keywords", ()))
    for node in filter(code.makes_function, wrappers):
        is_unread |= len(node.args) > 1 and "partial" not in queries.dotted(node).lower()  # type: ignore[attr-defined]
    require(not is_unread, "its options are not given by name")
    tracing = Tracing(code, proof, set())
    for call in _calls(code, site, root) if static or filters else ():
        require(not code.is_starred(call), "its static arguments cannot be told")
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            is_dynamic = tracing.is_jax_array(argument) or _is_equinox_module(code, argument)
            if not (is_dynamic if filters else _is_dynamic(argument, call, static)):
                why = proof.objection(code, argument)
                require(not why, f"{why}, and may be a static argument")
                if any(hoist.is_bound_anew(variable) for _, variable in code.free(argument)):
                    proof.doubt = "static arguments that differ, as 1 and 1.0 do, may be equal"


def _is_dynamic(argument: ast.expr, call: ast.Call, static: list[ast.keyword]) -> bool:
    """Whether `static_argnums` and `static_argnames` are certain to leave an argument out."""
    marks = [n for k in static for n in getattr(k.value, "elts", [k.value])]
    values = [mark.value if isinstance(mark, ast.Constant) else None for mark in marks]
    if argument in call.args and all(isinstance(value, int) for value in values):
        return call.args.index(argument) not in values
    # Each static name is taken by a keyword, and so by no positional argument.
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    return all(v in keywords and v and keywords[str(v)] is not argument for v in values)


def _is_equinox_module(code: Code, node: ast.AST) -> bool:
    bindings = code.names.of(node).bindings if isinstance(node, ast.Name) else []
    return any(_is_made_by(code, code.parents[binding], "equinox.") for binding in bindings)


def _is_made_by(code: Code, statement: ast.AST, package: str) -> bool:
    """Whether a statement assigns an instance of one of a package's classes, or of a subclass."""
    maker = getattr(getattr(statement, "value", None), "func", None)
    cls = code.names.value(code.names.of(maker)) if isinstance(maker, ast.Name) else None
    return any(code.names.path(n).startswith(package) for n in getattr(cls, "bases", [maker]) if n)


def _as_arguments(
    hoist: Hoist, site: ast.AST, root: ast.AST
) -> tuple[list[Change], list[str], list[ast.AST]]:
    """Make parameters of what changes, and pass it in every call. Also give its texts and nodes."""
    code, why = hoist.code, next(iter(hoist.changing.values()))
    try:
        function, layers = _wrapped(code, site, root)
    except NoFix:
        raise NoFix(f"{why}, and cannot be passed through this wrapper") from None
    given = function.args
    # In `lambda x, i=i:` the parameter is there already, and was bound when the lambda was made.
    early = dict(zip(given.args[::-1], given.defaults[::-1], strict=False))
    is_plain = all(isinstance(d, ast.Name) and d.id == p.arg for p, d in early.items())
    require(is_plain and not given.vararg and not given.kwonlyargs, why)
    arity = len(given.args) - len(early)
    is_static = any("static" in (o.arg or "") for n in layers for o in Layer.of(code, n).options)
    tracers = set() if is_static else {code.names.of(p) for p in given.args[:arity]}
    tracing = Tracing(code, hoist.proof, tracers)
    require(all(tracing.allows_all(code.names.of(parameter)) for parameter in early), why)
    arguments, changes = Arguments(hoist, tracing, [function]), []
    for use in (use for use in hoist.changing if use not in early.values()):
        is_inside = any(code.contains(part, use) for part in queries.body_of(function))
        require(is_inside, hoist.changing[use])
        bindings = code.names.of(use).bindings
        if len(bindings) == 1 and _is_made_by(code, code.parents[bindings[0]], "flax.nnx."):
            hoist.proof.nnx_object(code, use)
            arguments.take(use)
            changes = _with_nnx_jit(hoist, layers)
        else:
            arguments.add(use)
    calls = _calls(code, site, root)
    _require_same_values(hoist, site, calls, [*arguments.nodes], [*early.values()])
    require(not arguments.texts.keys() & {parameter.arg for parameter in given.args})
    passed = [parameter.arg for parameter in given.args[arity:]] + [*arguments.texts.values()]
    changes += [Change(code.end(p), code.end(default), "") for p, default in early.items()]
    changes += [code.add_parameters(function, [*arguments.texts])] if arguments.texts else []
    for call in calls:
        require(len(call.args) == arity and not call.keywords and not code.is_starred(call))
        arguments.require_visible_from(call)
        for default in early.values():
            require(code.names.seen_from(call, queries.dotted(default)) is code.names.of(default))
        changes.append(code.add_arguments(call, passed))
    hoist.bound_at_calls.update(early.values())
    return [*changes, *arguments.changes], passed, [*arguments.nodes, *early.values()]


def _with_nnx_jit(hoist: Hoist, layers: list[ast.AST]) -> list[Change]:
    code = hoist.code
    jit, missing = code.spelling("flax.nnx.jit", hoist.anchor)
    is_alone = len(layers) == 1 and not Layer.of(code, layers[0]).options
    require(is_alone and not missing, "an NNX model has to be passed through `nnx.jit`")
    return [code.replace(getattr(layers[0], "func", layers[0]), jit)]


def _require_same_values(
    hoist: Hoist, site: ast.AST, calls: list[ast.Call], late: list[ast.AST], early: list[ast.expr]
) -> None:
    """A wrapper kept what its first call saw, but each call will now pass what is there then."""
    code, statement = hoist.code, hoist.code.statement(site)
    why = "the wrapper is called again, or later, when what it has captured may have changed"
    block = code.block_of(statement)
    following = block[block.index(statement) :]
    require(all(any(code.contains(s, call) for s in following) for call in calls), why)
    require(calls[0].func is site or not is_guarded(code, site, statement), why)
    repeats = queries.Loop | queries.Comprehension | Function
    between = [part for part in code.outwards(calls[0]) if not code.contains(part, site)]
    is_once = len(calls) == 1 and not any(isinstance(part, repeats) for part in between)
    for node in () if calls[0].func is site else early if is_once else (*early, *late):
        require(is_once or not hoist.proof.objection(code, node, settled=False), why)
        for _, variable in code.free(node):
            for binding in variable.bindings:
                is_own = isinstance(binding, ast.arg) or code.home(binding) is variable.scope
                require(is_own and not any(code.contains(s, binding) for s in following), why)


def _wrapped(code: Code, site: ast.AST, root: ast.AST) -> tuple[Function, list[ast.AST]]:
    """The function under a `jit` and what wraps it, if more arguments would get through to it."""
    layers: list[ast.AST] = [*root.decorator_list] if isinstance(root, Def) else []
    inner = root if layers else site
    while isinstance(inner, ast.Call) and len(inner.args) == 1:
        layers, inner = [*layers, inner], inner.args[0]
    for layer in (Layer.of(code, node) for node in layers):
        is_known = layer.api in ("jax.jit", "flax.nnx.jit", *DERIVATIVES)
        require(is_known and not layer.counts_from_the_end)
        require(isinstance(root, Def) or not layer.is_partial)
        require(all(option.arg in _HARMLESS_OPTIONS for option in layer.options))
    function = code.names.function(inner)
    if function is None or (isinstance(inner, ast.Name) and len(code.names.of(inner).reads) > 1):
        raise NoFix
    require(function is root or not getattr(function, "decorator_list", None))
    return function, layers


def _calls(code: Code, site: ast.AST, root: ast.AST) -> list[ast.Call]:
    if isinstance(root, Def | ast.Assign):
        wrapper = code.names.of(root if isinstance(root, Def) else root.targets[0])
        return code.calls_of(wrapper.reads)
    return code.calls_of([site])
