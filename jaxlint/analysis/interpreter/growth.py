"""Arrays that grow on every pass, as a place is assigned its own value with more joined on."""

from jaxlint.analysis import values as v
from jaxlint.analysis.domain import arrays
from jaxlint.analysis.graph import Kind
from jaxlint.analysis.interpreter import expressions, loops
from jaxlint.analysis.machine import Joined, Machine
from jaxlint.syntax import summary as s


def note_assignment(m: Machine, target: s.Expr, value: v.Value) -> None:
    for array in v.options(value):
        if not isinstance(array, v.Array) or array not in m.joined or not s.place(target):
            continue
        join = m.joined[array]
        if (born := _start_of_growth(m, target, join)) is not None:
            varying = v.VaryingValue(born, [m.here.context])
            array.resize = v.Resize(varying, join.site, m.here.context, grows=True)
            if array.place is v.Place.DEVICE:
                arrays.note_reshape(m, array, join.site)


def _start_of_growth(m: Machine, target: s.Expr, join: Joined) -> int | None:
    """When the place was made, if it is among the pieces and so gets longer each time."""
    before = expressions.evaluate(m, target)
    is_named = join.frame is m.here.frame and s.place(target) in join.spellings
    is_piece = before in join.pieces and isinstance(before, (v.Array, v.Either))
    # What starts as None, or not at all, is set by one branch and then grown by the other.
    is_unset = before is v.UNKNOWN and isinstance(target, s.Name) and _is_unbound(m, target.id)
    starts_empty = is_unset or (isinstance(before, v.Const) and before.value is None)
    if not (is_named or is_piece) or (
        (m.here.conditional or join.conditional) and not starts_empty
    ):
        return None
    if isinstance(target, (s.Attribute, s.Index)):
        owner = expressions.evaluate(m, target.owner)
        return m.age(owner) and max(owner.born, m.refilled.get((owner, _key(target)), 0))
    name = s.spell(target)
    if m.here.context.kind is not Kind.LOOP or not (is_unset or loops.carries(m, name)):
        return None
    carriers = (loop for loop, held in m.carried.items() if held.get(name) is before)
    return min((loop.started for loop in carriers), default=m.here.context.started) - 1


def _key(target: s.Attribute | s.Index) -> object:
    if isinstance(target, s.Attribute):
        return target.name
    return target.keys[0].value if isinstance(target.keys[0], s.Constant) else None


def _is_unbound(m: Machine, name: str) -> bool:
    return name not in m.holder(name).variables and not m.here.frame.stars


def note_replacement(m: Machine, before: v.Value, after: v.Value | None) -> None:
    """An array that is replaced by one that does not grow, such as its own tail, is bounded."""
    resize = before.resize if isinstance(before, v.Array) else None
    if resize and resize.grows and not _changes_shape(after or v.NONE):
        resize.varying.reset(m.here.context)


def note_store(m: Machine, holder: v.Value, key: object, value: v.Value) -> None:
    """Note that a place is reset, so that concatenating to it later is no lasting growth."""
    if m.eager and not m.here.conditional and not _changes_shape(value):
        m.refilled[holder, key] = m.clock


def _changes_shape(value: v.Value) -> bool:
    return any(isinstance(new, v.Array) and new.resize for new in v.options(value))
