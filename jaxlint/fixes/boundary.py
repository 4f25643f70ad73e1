"""What enters and leaves a trace that a fix makes last.

A new function looks at the whole of its arguments, but a lasting one is traced again only if their
static parts compare unequal. So either the arguments are proved to hold nothing that can change
unseen, or the code is proved to use only their leaves, or there is no fix.
"""

import ast
from collections.abc import Iterator, Sequence

from jaxlint.fixes import callees
from jaxlint.fixes.code import NoFix
from jaxlint.fixes.hoisting import Hoist
from jaxlint.fixes.plain import PlainData
from jaxlint.fixes.proof import Proof
from jaxlint.fixes.statics import Statics
from jaxlint.syntax.queries import Def

_TAKE_OBJECTS = ("equinox.filter_", "flax.nnx.")


def check(hoist: Hoist, functions: Sequence[ast.AST], passed: Sequence[ast.AST] = ()) -> str | None:
    """Refuse the move of `functions`, or say what keeps it from being safe, if anything does.

    `passed` is what the fix adds to their arguments.
    """
    code, plain = hoist.code, PlainData(hoist.codebase)
    moved = [*functions, *hoist.definitions]
    values = [d.value if isinstance(d, ast.Assign | ast.AnnAssign) else d for d in moved]
    arguments = [
        *(a for value in values if value for a in _arguments(hoist, value, moved)),
        *passed,
    ]
    paths = {code.names.path(node) for root in moved for node in ast.walk(root)}
    takes_objects = any(path.startswith(_TAKE_OBJECTS) for path in paths)
    statics = Statics(code, hoist.proof, hoist.codebase, takes_objects)
    others = [node for node in arguments if node is None or not plain.is_argument(code, node)]
    is_nnx = any(path.startswith("flax.nnx.") for path in paths)
    for node in others:
        if node is None or not _is_unchangeable(hoist, node, is_nnx or node in passed):
            try:
                statics.require_none_read(functions)
            except NoFix as error:
                raise NoFix(f"{_unproved(node)}, and {error}") from None
            break
    returns_plain = all(plain.is_returned_by(code, function) for function in functions)
    if others or not returns_plain:
        statics.require_none_made()
        return _unproved(others[0]) if others else "its result is not known to be plain data"
    return None


def _unproved(argument: ast.AST | None) -> str:
    if argument is None:
        return "an argument is given out of sight"
    return f"the argument `{ast.unparse(argument)[:40]}` is not known to be plain data"


def _is_unchangeable(hoist: Hoist, argument: ast.AST, is_nnx: bool) -> bool:
    """Whether any change to an argument would make it unequal to what was traced."""
    proof = Proof(hoist.codebase)
    if not is_nnx:
        return not proof.objection(hoist.code, argument, settled=False)
    try:
        proof.nnx_object(hoist.code, argument)
    except NoFix:
        return False
    return True


def _arguments(
    hoist: Hoist, function: ast.AST, moved: Sequence[ast.AST]
) -> Iterator[ast.AST | None]:
    """All that a function is given by code that stays, with None for a call out of sight."""
    code, uses = hoist.code, [function]
    for use in uses:
        parent = code.parents[use]
        holder = code.parents[parent] if isinstance(parent, ast.List | ast.Tuple) else parent
        holder = code.parents[holder] if isinstance(holder, ast.keyword) else holder
        match use, parent:
            case (ast.FunctionDef() as name, _) | (_, ast.Assign([ast.Name() as name])):
                variable = code.names.of(name)
                if isinstance(variable.scope, ast.ClassDef) or (
                    variable.scope is code.module
                    and hoist.codebase.is_used_elsewhere(code, variable.name)
                ):
                    yield None
                reads = (r for r in variable.reads if not any(code.contains(m, r) for m in moved))
                uses += [read for read in reads if read not in uses]
            case _, ast.Call(func) as call if func is use:
                yield from callees.arguments_of(call)
            case _, ast.Call(_, [first, *_]) as call if first is use and code.makes_function(call):
                yield from callees.bound_by(call)
                uses.append(call)
            case _ if (control := callees.split_control(code, holder)) and use in control[0]:
                yield from control[1]
            case _ if isinstance(use, Def) or not isinstance(parent, ast.Expr):
                yield None
