"""Weigh the arrays that a container keeps: the cost, then the need, then the confidence."""

import math
from collections.abc import Callable
from typing import NamedTuple

from jaxlint import budget
from jaxlint.analysis import vocabulary
from jaxlint.analysis.domain import arrays
from jaxlint.analysis.facts import Store
from jaxlint.analysis.graph import Context, Kind, Reach, loops_around
from jaxlint.analysis.values import Container, Use
from jaxlint.analysis.weighing import confidence, cost, need, weights
from jaxlint.analysis.weighing.weights import Weight

_SCALAR_BYTES = 4


class Kept(NamedTuple):
    loop: Reach
    weight: Weight
    are_metrics: bool
    lasts: bool
    """Whether it lasts beyond one epoch or one evaluation, or is over the budget within that."""


class Scale:
    def __init__(
        self,
        growing: list[tuple[Store, list[Reach]]],
        predates: Callable[[int, Context], bool],
        ancestors: Callable[[Context], set[Context]],
    ) -> None:
        self._predates, self._ancestors = predates, ancestors
        nearest = ((store, loops[0].context) for store, loops in growing)
        self._recording = {loop for store, loop in nearest if need.is_a_recording(store, loop)}

    def weigh(self, store: Store, loops: list[Reach]) -> Kept | None:
        """What is needed, unsure or only guessed at is left out, unless it is over the budget."""
        sure = [one for one in loops if not confidence.is_unsure_of_steps(store, one)]
        reach, runs = (sure or loops)[0], self._runs(store)
        loop = reach.context
        are_metrics = need.is_metric(store, loop)
        is_needed = need.is_the_product(store, loop, are_metrics) or loop in self._recording
        size = arrays.bytes_of(store.leaves)
        weight = weights.of_arrays(runs, len(store.leaves), size)
        if weight.severity == "error":
            is_certain = not is_needed and any(confidence.takes_steps(store, r) for r in loops)
            return Kept(
                reach, weight if is_certain else weight.at_most("warning"), are_metrics, True
            )
        if size is None and not any(leaf.shape for leaf in store.leaves):
            are_metrics |= vocabulary.suggests_scalar(store.label)
            is_needed = need.is_the_product(store, loop, are_metrics) or loop in self._recording
            if are_metrics:
                guessed = weights.of_arrays(runs, len(store.leaves), _SCALAR_BYTES)
                weight = weight.at_most(guessed.severity)
        is_outer = loop.holds_steps or any(inner.is_named_for_steps for inner in loop.children)
        is_per_epoch = is_outer and runs.guess < math.inf
        is_summary = are_metrics and (is_per_epoch or runs.period >= vocabulary.ROUNDS)
        if is_needed or is_summary or not sure or runs.guess < budget.FEW_COMPILES:
            return None
        is_brief = runs.guess < math.inf or not any(leaf.compiled for leaf in store.leaves)
        evaluates = is_brief and store.container.all_uses() and not confidence.advances(store, loop)
        return Kept(reach, weight, are_metrics, not (evaluates or self._is_dropped(store, loop)))

    def _runs(self, store: Store) -> cost.Runs:
        """How often the store runs before the container is emptied, or its keys come round."""
        drained, born = emptying_loops(store.container), store.container_born
        born = max(born, store.key.born if store.key else 0)
        counter = cost.Counter(lambda c: c not in drained and self._predates(born, c))
        return counter.at(store.start)

    def _is_dropped(self, store: Store, loop: Context) -> bool:
        """Whether an outer loop resets the container, or a function reduces it and returns."""
        container, above = store.container, self._ancestors(loop)
        if not emptying_loops(container).isdisjoint(above):
            return True
        if container.made is None or not store.container_born:
            return False
        if any(reach.context in above for reach in loops_around(Reach(container.made))):
            return True
        loops = (
            c for c in above if c.kind is Kind.LOOP and self._predates(store.container_born, c)
        )
        later = container.all_uses(since=max(context.ended for context in loops))
        is_consumed = later & {Use.REDUCED, Use.HANDED_ON} and not later & {
            Use.RETURNED,
            Use.PLOTTED,
        }
        return container.is_local and bool(is_consumed)


def emptying_loops(container: Container) -> set[Context]:
    drops = {
        drop
        for holder in container.lineage()
        for drop in (*holder.drops, *(holder.home.drops if holder.home else ()))
    }
    return {reach.context for drop in drops for reach in loops_around(Reach(drop))}
