"""JXL102: define the functions once, or else put the whole call under one jit."""

from __future__ import annotations

import ast
from itertools import chain, count

from jaxlint.analysis import syntax
from jaxlint.analysis.syntax import Def, Function
from jaxlint.fixes.code import Change, NoFix, Request, Rewrite, require
from jaxlint.fixes.hoisting import Hoist
from jaxlint.fixes.tracing import Tracing

_PARAMETERS = {
    "scan": ("f", "init", "xs", "length", "reverse", "unroll"),
    "map": ("f", "xs"),
    "cond": ("pred", "true_fun", "false_fun"),
    "switch": ("index", "branches"),
    "while_loop": ("cond_fun", "body_fun", "init_val"),
    "fori_loop": ("lower", "upper", "body_fun", "init_val"),
    "pure_callback": ("callback", "result_shape_dtypes"),
    "io_callback": ("callback", "result_shape_dtypes"),
}
_FUNCTIONS = ("f", "true_fun", "false_fun", "branches", "cond_fun", "body_fun", "callback")
_STATIC = ("length", "reverse", "unroll", "batch_size")


def rewrite(request: Request) -> Rewrite:
    _, name, arguments = _call(request)
    functions = [
        (role, part)
        for role, node in arguments
        if role in _FUNCTIONS
        for part in (node.elts if isinstance(node, ast.List | ast.Tuple) else [node])
    ]
    hoist = Hoist(request, [part for _, part in functions])
    if hoist.changing:
        return lift(request)
    code = request.code
    texts, changes = hoist.moved(hoist.definitions)
    for role, node in functions:
        is_named = isinstance(node, ast.Name) or code.names.origin(node)
        if isinstance(node, ast.Call) or not is_named:
            hoist.require_harmless(node)
            new = hoist.name_for(role if role.endswith("_fun") else f"{name}_body")
            texts.append(_definition(hoist, new, node, changes))
            changes = code.replace_among(changes, node, new)
    require(texts)
    message = f"Define its functions once, {hoist.where}"
    return Rewrite(message, [hoist.insertion(texts), *changes], hoist.state.is_certain)


def _definition(hoist: Hoist, name: str, node: ast.expr, changes: list[Change]) -> str:
    code, indent = hoist.code, hoist.indent
    text = code.source(node, changes)
    if isinstance(node, ast.Lambda) and not node.args.defaults and "\n" not in text:
        parameters, _, result = text.removeprefix("lambda").partition(":")
        header = f"{indent}def {name}({parameters.strip()}):\n"
        return f"{header}{indent}{code.step}return {result.strip()}\n"
    text = code.reindented(node, text, indent)
    return f"{indent}{name} = {f'({text})' if isinstance(node, ast.Lambda) else text}\n"


def _call(request: Request) -> tuple[ast.Call, str, list[tuple[str, ast.expr]]]:
    """The call, the name of its API, and its arguments with their roles."""
    call = request.site
    if not isinstance(call, ast.Call):
        raise NoFix
    origin = request.code.names.origin(call.func)
    name = origin.rpartition(".")[2]
    require(origin.startswith("jax.") and name in _PARAMETERS)
    require(
        all(k.arg for k in call.keywords) and not any(isinstance(a, ast.Starred) for a in call.args)
    )
    # Removing a breakpoint is the fix for both findings.
    require(not any(request.code.names.origin(n) == "jax.debug.breakpoint" for n in ast.walk(call)))
    roles = [*_PARAMETERS[name], *["operand"] * len(call.args)]
    named = [(keyword.arg or "", keyword.value) for keyword in call.keywords]
    return call, name, [*zip(roles, call.args, strict=False), *named]


def lift(request: Request) -> Rewrite:
    code = request.code
    call, name, arguments = _call(request)
    require(not name.endswith("callback"))
    operands = [
        (role, node)
        for role, node in arguments
        if role not in (*_FUNCTIONS, *_STATIC, "lower", "upper")
        and not isinstance(node, ast.Constant)
    ]
    inside = [node for _, node in arguments if all(node is not operand for _, operand in operands)]
    hoist = Hoist(request, [call.func, *inside])
    settings = {getattr(node, "id", "") for role, node in arguments if role in _STATIC}
    static = [variable.name for variable in hoist.changing if variable.name in settings]
    _require_traceable(hoist, inside, static, call)
    passed: dict[str, str] = {}
    changes = []
    for role, node in operands:
        text = code.source(node)
        parameter = text if isinstance(node, ast.Name) else _unused(role, call, hoist, passed)
        passed[parameter] = text if "\n" not in text else f"({text})"
        changes.append(code.replace(node, parameter))
    passed |= {variable.name: variable.name for variable in hoist.changing}
    owner = next((s.name.strip("_") for s in code.scopes(call)[::-1] if isinstance(s, Def)), "run")
    function = hoist.name_for(f"{owner}_{name}")
    jit, needed = code.spelling("jax.jit", hoist.anchor)
    outer, inner = hoist.indent, hoist.indent + code.step
    body = "".join(code.moved(definition, inner) + "\n" for definition in hoist.definitions)
    body += f"{inner}return {code.reindented(call, code.source(call, changes), inner)}\n"
    text = f"{outer}def {function}({', '.join(passed)}):\n{body}"
    if static:
        again = f"{outer}{function} = {jit}({function}, static_argnames={sorted({*static})})\n"
        texts = [text, again.replace("'", '"')]
    else:
        texts = [f"{outer}@{jit}\n{text}"]
    texts[0] = needed + texts[0]
    replaced = code.replace(call, f"{function}({', '.join(passed.values())})")
    changes = [hoist.insertion(texts), *code.taken_out(hoist.definitions), replaced]
    return Rewrite("Move the call into a function that is jitted once", changes)


def _require_traceable(
    hoist: Hoist, inside: list[ast.expr], static: list[str], call: ast.Call
) -> None:
    code = hoist.code
    moving = [call, *hoist.definitions]
    bodies = [node for node in (*inside, *hoist.definitions) if isinstance(node, Function)]
    named = {syntax.dotted(node) for node in inside}
    tracers = {
        code.names.of(parameter)
        for body in bodies
        if isinstance(body, ast.Lambda) or body.name in named
        for parameter in syntax.parameters(body)
    }
    tracing = Tracing(code, tracers)
    for variable, uses in hoist.changing.items():
        require(code.names.seen_from(call, variable.name) is variable)
        if variable.name in static:
            # One compile for each value is right for a setting, and no cure for a counter.
            require(all(isinstance(binding, ast.arg) for binding in variable.bindings))
        else:
            require(all(map(tracing.allows, uses)))
    for definition in hoist.definitions:
        for name in syntax.bound(definition):
            reads = code.names.seen_from(definition, name).reads
            require(all(any(code.contains(part, read) for part in moving) for read in reads))


def _unused(role: str, call: ast.Call, hoist: Hoist, passed: dict[str, str]) -> str:
    """A parameter's name that hides nothing which the moved code reads."""
    taken = {*passed, *syntax.read(call)}.union(*map(syntax.read, hoist.definitions))
    taken |= {variable.name for variable in hoist.changing}
    return next(
        name for name in chain([role], (f"{role}_{n}" for n in count(2))) if name not in taken
    )
