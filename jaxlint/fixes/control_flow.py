"""JXL102: define the functions once, or else put the whole call under one jit."""

import ast

from jaxlint.fixes import boundary
from jaxlint.fixes.code import Change, NoFix, Rewrite, require
from jaxlint.fixes.hoisting import Hoist
from jaxlint.fixes.passing import Arguments
from jaxlint.fixes.request import Request
from jaxlint.fixes.tracing import Tracing
from jaxlint.syntax import queries
from jaxlint.syntax.queries import Def, Function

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
_REPEATS = queries.Loop | queries.Comprehension | Function


def rewrite(request: Request) -> Rewrite:
    _, name, arguments = _call(request)
    functions = _functions(arguments)
    hoist = Hoist(request, [part for _, part in functions])
    if hoist.changing:
        return lift(request)
    code = request.code
    doubt = boundary.check(hoist, [part for _, part in functions])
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
    return Rewrite(message, [hoist.insertion(texts), *changes], hoist.risk or doubt)


def _functions(arguments: list[tuple[str, ast.expr]]) -> list[tuple[str, ast.expr]]:
    return [
        (role, part)
        for role, node in arguments
        if role in _FUNCTIONS
        for part in (node.elts if isinstance(node, ast.List | ast.Tuple) else [node])
    ]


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
    require(not request.code.is_starred(call))
    # Removing a breakpoint is the fix for both findings.
    stops = any(request.code.names.origin(n) == "jax.debug.breakpoint" for n in ast.walk(call))
    require(not stops, "it holds a breakpoint, which has to go first")
    roles = [*_PARAMETERS[name], *["operand"] * len(call.args)]
    named = [(keyword.arg or "", keyword.value) for keyword in call.keywords]
    return call, name, [*zip(roles, call.args, strict=False), *named]


def lift(request: Request) -> Rewrite:
    code = request.code
    call, name, arguments = _call(request)
    require(not name.endswith("callback"), "its callback reads what may change")
    operands = [
        (role, node)
        for role, node in arguments
        if role not in (*_FUNCTIONS, *_STATIC, "lower", "upper")
        and not isinstance(node, ast.Constant)
    ]
    inside = [node for _, node in arguments if all(node is not operand for _, operand in operands)]
    hoist = Hoist(request, [call.func, *inside])
    passing, static = _as_arguments(hoist, arguments, inside, call)
    boundary.check(hoist, [part for _, part in _functions(arguments)], passing.nodes)
    passed: dict[str, str] = {}
    changes = list(passing.changes)
    for role, node in operands:
        text = code.source(node)
        parameter = text if isinstance(node, ast.Name) else passing.unused(role)
        passed[parameter] = text if "\n" not in text else f"({text})"
        changes.append(code.replace(node, parameter))
    passed |= passing.texts
    owner = next(
        (s.name.strip("_") for s in code.enclosing(call)[::-1] if isinstance(s, Def)), "run"
    )
    function = hoist.name_for(f"{owner}_{name}")
    jit, needed = code.spelling("jax.jit", hoist.anchor)
    outer, inner = hoist.indent, hoist.indent + code.step
    body = "".join(
        code.moved(definition, inner, changes) + "\n" for definition in hoist.definitions
    )
    body += f"{inner}return {code.reindented(call, code.source(call, changes), inner)}\n"
    text = f"{outer}def {function}({', '.join(passed)}):\n{body}"
    if static:
        again = f"{outer}{function} = {jit}({function}, static_argnames={static})\n"
        texts = [text, again.replace("'", '"')]
    else:
        texts = [f"{outer}@{jit}\n{text}"]
    texts[0] = needed + texts[0]
    replaced = code.replace(call, f"{function}({', '.join(passed.values())})")
    changes = [hoist.insertion(texts), *code.taken_out(hoist.definitions), replaced]
    risk = "what it passes has to be an array or a number"
    return Rewrite("Move the call into a function that is jitted once", changes, risk)


def _as_arguments(
    hoist: Hoist, arguments: list[tuple[str, ast.expr]], inside: list[ast.expr], call: ast.Call
) -> tuple[Arguments, list[str]]:
    """What the new function needs besides the operands, and which of that is static."""
    code = hoist.code
    moving = [call, *hoist.definitions]
    parts = [part for node in inside for part in getattr(node, "elts", [node])]
    bodies = [function for part in parts if (function := code.names.function(part))]
    tracers = {
        code.names.of(parameter)
        for body in bodies
        for parameter in body.args.args[: len(body.args.args) - len(body.args.defaults)]
    }
    passing = Arguments(hoist, Tracing(code, hoist.proof, tracers), moving)
    settings = {getattr(node, "id", "") for role, node in arguments if role in _STATIC}
    for use, why in hoist.changing.items():
        if use.id in settings:
            # One compile for each value is right for a setting, and no cure for a counter.
            bindings = code.names.of(use).bindings
            require(bindings and all(isinstance(binding, ast.arg) for binding in bindings), why)
            passing.take(use)
        else:
            passing.add(use)
    passing.require_visible_from(call)
    for definition in hoist.definitions:
        # A function that JAX may have traced before this call would not see a new value.
        block = code.block_of(definition)
        is_fresh = any(code.contains(later, call) for later in block[block.index(definition) :])
        between = (part for part in code.outwards(call) if not code.contains(part, definition))
        is_fresh &= not any(isinstance(part, _REPEATS) for part in between)
        require(is_fresh or not passing.nodes, "one function is used in several calls")
        for name in queries.bound(definition):
            reads = code.names.seen_from(definition, name).reads
            is_private = all(any(code.contains(part, read) for part in moving) for read in reads)
            require(is_private, f"`{name}` is also used elsewhere")
    return passing, sorted(settings & passing.texts.keys())
