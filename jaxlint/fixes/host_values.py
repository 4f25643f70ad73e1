"""JXL111: keep Python numbers in place of device scalars."""

from __future__ import annotations

import ast

from jaxlint.analysis import syntax
from jaxlint.fixes.code import Change, Code, NoFix, Request, Rewrite, require


def rewrite(request: Request) -> Rewrite:
    code, fault = request.code, request.draft.fault
    holder, value = _stored(request.site)
    require(not _reads_attributes(code, holder))
    start, end = code.start(value), code.end(value)
    code.require_editable(value)
    is_atom = isinstance(value, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.Dict)
    opening, closing = ("", "") if is_atom else ("(", ")")
    if fault == "scalar":
        before, after = opening, f"{closing}.item()"
    elif fault == "dict of scalars":
        before, after = f"{{k: v.item() for k, v in {opening}", f"{closing}.items()}}"
    else:
        tree_map, needed = code.spelling("jax.tree_util.tree_map", code.statement(value))
        require(not needed)
        before, after = f"{tree_map}(lambda v: v.item(), {opening}", f"{closing})"
    changes = [Change(start, start, before)] * bool(before) + [Change(end, end, after)]
    return Rewrite("Keep Python numbers, which waits for the device", changes)


def _stored(site: ast.AST) -> tuple[ast.AST, ast.AST]:
    """The container, and the one value that goes into it."""
    match site:
        case ast.Call(ast.Attribute(holder, "append" | "appendleft" | "insert"), [*_, value]):
            pass
        case ast.Call(ast.Attribute(holder, "extend"), [ast.List([value])]):
            pass
        case ast.AugAssign(holder, _, ast.List([value])) | ast.Assign(
            [ast.Subscript(holder)], value
        ):
            pass
        case ast.Assign(
            [holder], ast.BinOp(right=ast.List([value])) | ast.List([ast.Starred(), value])
        ):
            pass
        case _:
            raise NoFix
    require(not isinstance(value, ast.Starred))
    return holder, value


def _reads_attributes(code: Code, holder: ast.AST) -> bool:
    """Whether an item of the container is used as an array, as in `losses[-1].item()`."""
    while isinstance(holder, ast.Subscript):
        holder = holder.value
    uses: list[ast.AST] = [*code.attributes.get(syntax.last_word(holder), ())]
    uses = [*code.names.of(holder).reads] if isinstance(holder, ast.Name) else uses
    for use in uses:
        if isinstance(code.parents[use], ast.Subscript) and _is_used_as_array(code, use):
            return True
        loop = next(n for n in code.outwards(use) if isinstance(n, ast.stmt | ast.comprehension))
        if isinstance(loop, ast.For | ast.comprehension):
            items = (node for node in ast.walk(loop.target) if isinstance(node, ast.Name))
            if any(_is_used_as_array(code, read) for n in items for read in code.names.of(n).reads):
                return True
    return False


def _is_used_as_array(code: Code, use: ast.AST) -> bool:
    parent = code.parents[use]
    if isinstance(parent, ast.Subscript):
        return _is_used_as_array(code, parent)
    return isinstance(parent, ast.Attribute) and parent.attr in syntax.ARRAY_MEMBERS
