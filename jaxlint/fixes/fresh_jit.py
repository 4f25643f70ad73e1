"""JXL101: wrap once, and pass what changes as arguments."""

from __future__ import annotations

import ast

from jaxlint.analysis import syntax
from jaxlint.analysis.syntax import Def, Function
from jaxlint.fixes.code import Change, Code, NoFix, Request, Rewrite, require
from jaxlint.fixes.hoisting import Hoist
from jaxlint.fixes.layers import DERIVATIVES, Layer
from jaxlint.fixes.tracing import Tracing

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
    changes = _as_arguments(hoist, site, root) if hoist.changing else []
    if isinstance(root, ast.stmt):
        texts, changes = hoist.moved([*definitions, root], changes)
    else:
        hoist.require_harmless(site)
        texts, changes = hoist.moved(definitions, changes)
        name = hoist.name_for(_name_of(code, site))
        wrapper = code.reindented(site, code.source(site, changes), hoist.indent)
        texts.append(f"{hoist.indent}{name} = {wrapper}\n")
        changes = code.replace_among(changes, site, name)
    passed = ", ".join(variable.name for variable in hoist.changing)
    message = f"Wrap it once, {hoist.where}" + (f", and pass it {passed}" if passed else "")
    is_safe = hoist.state.is_certain and not passed
    return Rewrite(message, [hoist.insertion(texts), *changes], is_safe)


def _name_of(code: Code, site: ast.AST) -> str:
    wrapped = site
    while isinstance(wrapped, ast.Call) and wrapped.args:
        wrapped = wrapped.args[0]
    owner = next((scope.name for scope in code.scopes(site)[::-1] if isinstance(scope, Def)), "")
    name = (syntax.last_word(wrapped) or owner).strip("_")
    return f"jitted_{name}" if name else "jitted"


def _as_arguments(hoist: Hoist, site: ast.AST, root: ast.AST) -> list[Change]:
    """Make parameters of the variables that change, and pass them in every call."""
    code = hoist.code
    function = _wrapped(code, site, root)
    given = function.args
    require(not given.vararg and not given.kwonlyargs)
    # In `lambda x, i=i:` the parameter is there already, and was bound when the lambda was made.
    early = dict(zip(given.args[::-1], given.defaults[::-1], strict=False))
    require(all(isinstance(d, ast.Name) and d.id == p.arg for p, d in early.items()))
    arity = len(given.args) - len(early)
    tracing = Tracing(
        code,
        {code.names.of(p) for p in given.args[:arity]}
        if "static" not in code.source(site)
        else set(),
    )
    require(all(tracing.allows_all(code.names.of(parameter)) for parameter in early))
    calls = _calls(code, site, root)
    added = []
    for variable, uses in hoist.changing.items():
        late = [use for use in uses if use not in early.values()]
        require(all(code.contains(function, use) and tracing.allows(use) for use in late))
        require(all(code.names.seen_from(call, variable.name) is variable for call in calls))
        rebound = any(code.start(binding) > code.start(site) for binding in variable.bindings)
        # The closure saw the value at its first call, and a default the one before that.
        require(not rebound or (len(calls) == 1 and _follows_at_once(code, site, calls[0], late)))
        added += [variable.name] if late else []
    require(not {*added} & {parameter.arg for parameter in given.args})
    passed = [parameter.arg for parameter in given.args[arity:]] + added
    changes = [
        Change(code.end(parameter), code.end(default), "") for parameter, default in early.items()
    ]
    changes += [code.add_parameters(function, added)] if added else []
    for call in calls:
        require(len(call.args) == arity and not call.keywords)
        require(not any(isinstance(argument, ast.Starred) for argument in call.args))
        changes.append(code.add_arguments(call, passed))
    hoist.bound_at_calls.update(early.values())
    return changes


def _wrapped(code: Code, site: ast.AST, root: ast.AST) -> Function:
    """The function under a `jax.jit`, if more positional arguments would get through to it."""
    layers = root.decorator_list if isinstance(root, Def) else []
    inner = root if layers else site
    while isinstance(inner, ast.Call) and len(inner.args) == 1:
        layers, inner = [*layers, inner], inner.args[0]
    for layer in (Layer.of(code, node) for node in layers):
        require(layer.api in ("jax.jit", *DERIVATIVES) and not layer.counts_from_the_end)
        require(isinstance(root, Def) or not layer.is_partial)
        require(all(option.arg in _HARMLESS_OPTIONS for option in layer.options))
    function = code.names.function(inner)
    if function is None or (isinstance(inner, ast.Name) and len(code.names.of(inner).reads) > 1):
        raise NoFix
    require(function is root or not getattr(function, "decorator_list", None))
    return function


def _calls(code: Code, site: ast.AST, root: ast.AST) -> list[ast.Call]:
    if isinstance(root, Def | ast.Assign):
        wrapper = code.names.of(root if isinstance(root, Def) else root.targets[0])
        return code.calls_of(wrapper.reads)
    return code.calls_of([site])


def _follows_at_once(code: Code, site: ast.AST, call: ast.Call, late: list[ast.Name]) -> bool:
    """Whether a wrapper is called just once each time that it is made, seeing the same value."""
    repeats = syntax.Loop | syntax.Comprehension | Function
    between = [part for part in code.outwards(call) if not code.contains(part, site)]
    return not any(isinstance(part, repeats) for part in between) and bool(
        late or call.func is site
    )
