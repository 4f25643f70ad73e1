"""`%%jaxlint` and `%jaxlint_holders`."""

import ast
import io
import sys
import tokenize
from collections.abc import Callable
from typing import Any

from IPython.core.error import UsageError
from IPython.display import display as _untyped_display

from jaxlint.live import watching
from jaxlint.record import cells, places

display: Callable[[object], object] = _untyped_display


def register(shell: Any) -> None:
    def jaxlint(line: str, cell: str) -> object:
        """Run the cell, and say why it recompiles and what holds its memory."""
        __tracebackhide__ = True
        _refuse_arguments("%%jaxlint", line)
        body, last = _compiled(shell, cell)
        watch = watching.Watch()
        try:
            with watch:
                exec(body, shell.user_global_ns, shell.user_ns)
                value = eval(last, shell.user_global_ns, shell.user_ns)
        finally:
            display(watch.report)
        return None if _is_quiet(shell.transform_cell(cell)) else value

    def jaxlint_holders(line: str) -> None:
        """Show the live JAX arrays by what keeps them alive, largest first."""
        _refuse_arguments("%jaxlint_holders", line)
        display(watching.holders())

    shell.register_magic_function(jaxlint, "cell")
    shell.register_magic_function(jaxlint_holders, "line")


def _refuse_arguments(magic: str, line: str) -> None:
    if line.partition("#")[0].strip():
        raise UsageError(f"{magic} takes no arguments")


def _is_quiet(cell: str) -> bool:
    """Whether it ends in a semicolon. IPython 7 can tell that only of a whole cell."""
    tokens = tokenize.generate_tokens(io.StringIO(cell).readline)
    code = [one.string for one in tokens if one.string.strip() and one.type != tokenize.COMMENT]
    return code[-1:] == [";"]


def _compiled(shell: Any, cell: str) -> tuple[Any, Any]:
    """The cell but for its last expression, and that expression. Lines keep their numbers."""
    blank = cell[: len(cell) - len(cell.lstrip())].count("\n")
    text = "# %%jaxlint\n" + "\n" * blank + shell.transform_cell(cell)
    callers = (frame.f_code.co_filename for frame in places.stack(sys._getframe()))
    number = next(filter(None, map(cells.number, callers)), shell.execution_count)
    name = shell.compile.cache(text, number)
    cells.BODIES[name] = number
    tree = shell.transform_ast(shell.compile.ast_parse(text, filename=name))
    has_value = tree.body and isinstance(tree.body[-1], ast.Expr)
    last = tree.body.pop().value if has_value else ast.parse("None", mode="eval").body
    return shell.compile(tree, name, "exec"), shell.compile(ast.Expression(last), name, "eval")
