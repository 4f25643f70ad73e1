"""What a call runs: a function of the project or of a library, under any wrappers."""

import ast
from typing import NamedTuple

from jaxlint.analysis import library
from jaxlint.analysis.behaviours import Control
from jaxlint.fixes.code import Code
from jaxlint.fixes.codebase import Codebase
from jaxlint.syntax import queries
from jaxlint.syntax.scopes import Variable


class Callee(NamedTuple):
    code: Code
    node: ast.AST
    """A function or a class, or else the expression at which the trail ends."""
    bound: list[tuple[Code, ast.expr]]
    """The arguments that each `partial` on the way adds."""
    variables: list[tuple[Code, Variable]]
    """The variables that lead to it."""

    @property
    def path(self) -> str:
        return self.code.names.path(self.node)


def resolve(codebase: Codebase, code: Code, node: ast.AST) -> Callee:
    bound: list[tuple[Code, ast.expr]] = []
    variables: list[tuple[Code, Variable]] = []
    while True:
        if isinstance(node, ast.Call) and code.makes_function(node) and node.args:
            bound += [(code, argument) for argument in bound_by(node)]
            node = node.args[0]
            continue
        path = code.names.path(node)
        if path and (found := codebase.definition(code, path)) and not found[2]:
            home, variable = found[:2]
        elif isinstance(node, ast.Name):
            home, variable = code, code.names.of(node)
        else:
            break
        value = home.names.value(variable)
        if value is None or (home, variable) in variables:
            break
        variables.append((home, variable))
        code, node = home, value
    return Callee(code, node, bound, variables)


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def bound_by(wrapper: ast.Call) -> list[ast.expr]:
    """The arguments that a wrapper adds to each call of its function."""
    is_partial = queries.last_word(wrapper.func).lower() == "partial"
    return arguments_of(wrapper)[1:] if is_partial else []


def split_control(code: Code, call: ast.AST) -> tuple[list[ast.expr], list[ast.expr]] | None:
    """The functions and the operands of a call such as `lax.scan`, or None for any other."""
    if not isinstance(call, ast.Call) or code.is_starred(call):
        return None
    entry = library.behaviour(library.canonical(code.names.path(call.func)))
    if not isinstance(entry, Control):
        return None
    roles = {key for role in entry.functions for key in (role.position, role.keyword)}
    given = [*enumerate(call.args), *((keyword.arg, keyword.value) for keyword in call.keywords)]
    functions = [
        part for key, node in given if key in roles for part in getattr(node, "elts", [node])
    ]
    return functions, [node for key, node in given if key not in roles]
