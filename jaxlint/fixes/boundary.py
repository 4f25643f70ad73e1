"""What enters and leaves a trace that a fix makes last.

A new function looks at the whole of its arguments, but a lasting one is traced again only if their
static parts compare unequal. So either the arguments are proved to hold nothing that can change
unseen, or the code is proved to use only their leaves, or there is no fix.
"""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxlint.fixes import callees
from jaxlint.fixes.code import NoFix
from jaxlint.fixes.hoisting import Hoist
from jaxlint.fixes.plain import PlainData
from jaxlint.fixes.statics import Statics
from jaxlint.syntax.queries import Function
from jaxlint.syntax.scopes import Variable


class _Argument(NamedTuple):
    node: ast.AST | None
    """None stands for all the arguments of a call that is out of sight."""
    key: int | str | None = None
    """Its position or its keyword, if that tells which parameter gets it."""

    @property
    def doubt(self) -> str:
        if self.node is None:
            return "an argument is given out of sight"
        return f"the argument `{ast.unparse(self.node)[:40]}` is not known to be plain data"


def check(hoist: Hoist, functions: Sequence[ast.AST], passed: Sequence[ast.AST] = ()) -> str | None:
    """Refuse the move of `functions`, or say what keeps it from being safe, if anything does.

    `passed` is what the fix adds to their arguments.
    """
    code, plain = hoist.code, PlainData(hoist.codebase)
    moved = [*functions, *hoist.definitions]
    values = [
        part.value if isinstance(part, ast.Assign | ast.AnnAssign) else part for part in moved
    ]
    given = [one for value in values if value for one in _arguments(hoist, value, moved)]
    others = [
        argument
        for argument in (*given, *map(_Argument, passed))
        if argument.node is None or not plain.is_argument(code, argument.node)
    ]
    if not others and all(plain.is_returned_by(code, function) for function in functions):
        return None
    paths = {code.names.path(node) for root in moved for node in ast.walk(root)}
    is_nnx = any(path.startswith("flax.nnx.") for path in paths)
    takes_objects = is_nnx or any(path.startswith("equinox.filter_") for path in paths)
    statics = Statics(code, hoist.proof, hoist.codebase, takes_objects)
    unproved = [a for a in others if not _is_unchangeable(hoist, a, is_nnx or a.node in passed)]
    if unproved:
        proved = _proved_parameters(hoist, functions, given, unproved)
        try:
            statics.require_none_read(functions, but=proved)
        except NoFix as error:
            raise NoFix(f"its arguments are not known to be plain data, and {error}") from None
    statics.require_none_made()
    return others[0].doubt if others else "its result is not known to be plain data"


def _is_unchangeable(hoist: Hoist, argument: _Argument, is_nnx: bool) -> bool:
    """Whether any change to an argument would make it unequal to what was traced."""
    if argument.node is None:
        return False
    return not hoist.proof.objection(hoist.code, argument.node, settled=False, is_nnx=is_nnx)


def _proved_parameters(
    hoist: Hoist, functions: Sequence[ast.AST], given: list[_Argument], unproved: list[_Argument]
) -> set[Variable]:
    """The parameters of a wrapped function that get none of the unproved arguments."""
    code, callee = hoist.code, callees.resolve(hoist.codebase, hoist.code, functions[0])
    function = callee.node
    is_direct = all(argument.key is not None for argument in given) and not callee.bound
    if not is_direct or callee.code is not code or not isinstance(function, Function):
        return set()
    names = [variable for _, variable in callee.variables]
    names += [] if isinstance(function, ast.Lambda) else [code.names.of(function)]
    if any(hoist.proof.is_traced(code, read) for name in names for read in name.reads):
        return set()
    keys = {argument.key for argument in unproved}
    parameters = map(code.names.of, (*function.args.posonlyargs, *function.args.args))
    return {
        parameter
        for position, parameter in enumerate(parameters)
        if keys.isdisjoint((position, parameter.name)) and len(parameter.bindings) == 1
    }


def _arguments(hoist: Hoist, function: ast.AST, moved: Sequence[ast.AST]) -> Iterator[_Argument]:
    """All that a function is given by the code that stays where it is."""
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
                    yield _Argument(None)
                reads = (r for r in variable.reads if not any(code.contains(m, r) for m in moved))
                uses += [read for read in reads if read not in uses]
            case _, ast.Call(func) as call if func is use and code.is_starred(call):
                yield from map(_Argument, callees.arguments_of(call))
            case _, ast.Call(func, args, keywords) if func is use:
                yield from (_Argument(node, position) for position, node in enumerate(args))
                yield from (_Argument(keyword.value, keyword.arg) for keyword in keywords)
            case _, ast.Call(_, [first, *_]) as call if first is use and code.makes_function(call):
                yield from map(_Argument, callees.bound_by(call))
                uses.append(call)
            case _ if (control := callees.split_control(code, holder)) and use in control[0]:
                yield from map(_Argument, control[1])
            case _:
                yield _Argument(None)
