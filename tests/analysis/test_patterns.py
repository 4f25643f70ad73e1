"""One pattern a row: JAX says what it costs in a loop, and the rules must agree."""

import gc

import jax
import pytest
from oracle import VERSION, cost, cost_of_loop, loop
from support import found

SETUP = """\
import functools
from functools import partial

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from flax.training.train_state import TrainState
from jax import grad, jit, lax, pmap, vmap
from jax.sharding import Mesh, PartitionSpec as P
from jax.tree_util import Partial

try:
    from jax import shard_map
except ImportError:
    from jax.experimental.shard_map import shard_map


def f(x):
    return (x * 2).sum()


def g(a, x):
    return a * x


def body(carry, _):
    return carry * 2, carry


def below(x):
    return x < 3


def scanned(x):
    return lax.scan(body, x, None, length=2)[0].sum()


def scanned_anew(x):
    return lax.scan(lambda c, _: (c, c), x, None, length=2)[0].sum()


def branched_anew(x):
    return lax.cond(x > 0, lambda: x, lambda: -x)


class Thing:
    def __init__(self):
        self.held = jnp.ones(2)

    def method(self, x):
        return x * 2

    def body(self, carry, _):
        return carry, carry

    @partial(jit, static_argnums=0)
    def static(self, x):
        return x * 2

    @functools.cache
    def cached(self):
        return self.held * 2


class Owner:
    def __init__(self):
        self.step = jit(self._step)

    def _step(self, x):
        return x * 2


class Equal:
    def __hash__(self):
        return 1

    def __eq__(self, other):
        return True


class Layer(eqx.Module):
    gain: jax.Array

    def __call__(self, x):
        return self.gain * x

    def method(self, x):
        return self.gain + x


@functools.lru_cache(None)
def cached_array(n):
    return jnp.ones(2) * n


@functools.lru_cache(None)
def cached_jit(n):
    return jit(lambda x: x * n)


def keep(x):
    kept.append(x)
    return x.sum()


x, one, long = jnp.ones(3), jnp.ones(1), jnp.ones(32)
thing, owner, layer, dense, tx = Thing(), Owner(), Layer(x), nn.Dense(2), optax.sgd(0.1)
weights = dense.init(jax.random.key(0), x)
bound, mesh = thing.method, Mesh(jax.devices()[:1], "i")
jitted, jitted_g, outer = jit(f), jit(g), jit(scanned_anew)
static = jit(lambda x, setting: x * 2, static_argnums=1)
takes_tree = jit(lambda tree: 1.0)
new_state = jit(lambda: TrainState.create(apply_fn=f, params={}, tx=optax.sgd(0.1)))
filtered = eqx.filter_jit(g)
kept, total, grown = [], 0.0, x
"""

# The loop's body, what JAX does, and the code that reports it.
ROWS = [
    ("jit(f)(x)", "harmless", None),
    ("pmap(f)(one)", "harmless", None),
    ("jit(f).lower(x).compile()", "harmless", None),
    ("jit(lambda x: x * 2)(x)", "recompiles", "JXL101"),
    ("def inner(x):\n    return x * 2\njit(inner)(x)", "recompiles", "JXL101"),
    ("jit(partial(g, 2))(x)", "recompiles", "JXL101"),
    ("jit(Partial(g, 2))(x)", "recompiles", "JXL101"),
    ("jit(grad(f))(x)", "recompiles", "JXL101"),
    ("jit(vmap(f))(x)", "recompiles", "JXL101"),
    ("jit(shard_map(f, mesh=mesh, in_specs=P(), out_specs=P()))(x)", "recompiles", "JXL101"),
    ("jit(jit(f))(x)", "recompiles", "JXL101"),
    ("kept.append(jit(lambda x: x * 2))\nkept[-1](x)", "leaks", "JXL101"),
    ("jit(lambda x: x * 2)", "harmless", None),
    ("jit(Thing().method)(x)", "recompiles", "JXL101"),
    ("jit(thing.body)(x, x)", "recompiles", "JXL101"),
    ("jit(dense.apply)(weights, x)", "recompiles", "JXL101"),
    ("jit(bound)(x)", "harmless", None),
    ("jit(owner._step)(x), owner.step(x)", "harmless", None),
    ("jit(tx.init)(x)", "harmless", None),
    ("partial(jitted_g, 2)(x), grad(jitted)(x), vmap(jitted)(x), jit(jitted)(x)", "harmless", None),
    ("vmap(lambda x: x * 2)(x), grad(lambda x: x.sum())(x)", "harmless", None),
    ("jax.checkpoint(lambda x: x * 2)(x)", "harmless", None),
    ("pmap(lambda x: x * 2)(one)", "leaks", "JXL101"),
    ("pmap(thing.method)(one)", "harmless", None),
    ("eqx.filter_jit(lambda x: x * 2)(x)", "leaks", "JXL101"),
    ("eqx.filter_jit(partial(g, 2))(x)", "leaks", "JXL101"),
    ("eqx.filter_jit(vmap(f))(x)", "leaks", "JXL101"),
    ("eqx.filter_pmap(lambda x: x * 2)(one)", "leaks", "JXL101"),
    ("eqx.filter_jit(f)(x), eqx.filter_jit(eqx.filter_grad(f))(x)", "harmless", None),
    ("eqx.filter_jit(Layer(x))(x), eqx.filter_jit(Layer(x).method)(x)", "harmless", None),
    ("eqx.filter_jit(thing.method)(x), eqx.filter_jit(Partial(f))(x)", "harmless", None),
    ("nnx.jit(lambda x: x * 2)(x)", "recompiles", "JXL101"),
    ("nnx.jit(f)(x)", "recompiles", "JXL101"),
    ("nnx.pmap(f)(one)", "leaks", "JXL101"),
    ("nnx.scan(body)(x, x)", "leaks", "JXL101"),
    ("owner.step(x)", "harmless", None),
    ("Owner().step(x)", "recompiles", "JXL101"),
    ("grad(lambda x: jit(lambda x: x.sum())(x))(x)", "recompiles", "JXL101"),
    ("scanned_anew(x)", "leaks", "JXL102"),
    ("lax.scan(thing.body, x, None, length=2)", "leaks", "JXL102"),
    ("lax.scan(partial(body), x, None, length=2)", "leaks", "JXL102"),
    ("branched_anew(x[0])", "leaks", "JXL102"),
    ("lax.while_loop(below, lambda c: c + 1, 0)", "leaks", "JXL102"),
    ("lax.fori_loop(0, 2, lambda i, c: c + 1, x)", "leaks", "JXL102"),
    ("lax.switch(0, [lambda: x, lambda: -x])", "leaks", "JXL102"),
    ("scanned(x), lax.cond(True, f, f, x), lax.fori_loop(0, 2, g, x)", "harmless", None),
    ("lax.while_loop(below, f, one[0]), lax.switch(0, [f, f], x)", "harmless", None),
    ("lax.map(f, x)", "leaks", "JXL102"),
    ("grad(scanned)(x)", "leaks", "JXL102"),
    ("vmap(scanned)(x)", "harmless", None),
    ("grad(scanned_anew)(x)", "leaks", "JXL102"),
    ("vmap(scanned_anew)(x)", "leaks", "JXL102"),
    ("vmap(branched_anew)(x)", "harmless", None),
    ("outer(x)", "harmless", None),
    ("nnx.cond(True, f, f, x)", "leaks", "JXL102"),
    ("nnx.switch(0, [f, f], x)", "leaks", "JXL102"),
    ("nnx.while_loop(below, f, one[0])", "leaks", "JXL102"),
    ("nnx.fori_loop(0, 2, g, x)", "leaks", "JXL102"),
    ("jax.pure_callback(lambda y: y, x, x)", "leaks", "JXL102"),
    ("jax.experimental.io_callback(lambda y: y, x, x)", "leaks", "JXL102"),
    ("jax.pure_callback(thing.method, x, x)", "harmless", None),
    ("jax.debug.print('{}', x), jax.debug.callback(lambda y: None, x)", "harmless", None),
    ("static(x, i)", "leaks", "JXL103"),
    ("static(x, 1 / i)", "leaks", "JXL103"),
    ("static(x, lambda: 0)", "leaks", "JXL103"),
    ("static(x, Thing())", "leaks", "JXL103"),
    ("Thing().static(x)", "leaks", "JXL103"),
    ("thing.static(x), static(x, thing), static(x, (1, 2)), static(x, i % 2)", "harmless", None),
    ("static(x, nn.Dense(2)), static(x, thing.method), static(x, Equal())", "harmless", None),
    ("filtered(i, x)", "leaks", "JXL103"),
    ("takes_tree(Partial(lambda: 0))", "leaks", "JXL103"),
    ("takes_tree(TrainState.create(apply_fn=f, params={}, tx=optax.sgd(0.1)))", "leaks", "JXL103"),
    ("takes_tree(TrainState.create(apply_fn=f, params={}, tx=tx))", "harmless", None),
    ("takes_tree(new_state())", "harmless", None),
    ("vmap(static, in_axes=(0, None))(x, thing)", "harmless", None),
    ("vmap(static, in_axes=(0, None))(x, i)", "leaks", "JXL103"),
    ("tx.update(x, tx.init(x))", "harmless", None),
    ("long[: i + 17]", "leaks", "JXL105"),
    ("jitted(np.ones(32)[:i])", "leaks", "JXL105"),
    ("grown = jnp.concatenate([grown, x])", "leaks", "JXL105"),
    ("jnp.zeros((i, 13))", "leaks", "JXL105"),
    ("long[i], long[i : i + 8]", "harmless", None),
    ("kept.append(jitted(x))", "leaks", "JXL111"),
    ("kept.append({'loss': jitted(x)})", "leaks", "JXL111"),
    ("kept.append(np.asarray(jitted(x)))", "leaks", "JXL111"),
    ("kept.append(float(jitted(x))), kept.append(jitted(x).item())", "harmless", None),
    ("kept.append(np.array(jitted(x))), kept.append(jax.device_get(jitted(x)))", "harmless", None),
    ("kept.append(np.mean(x * 2))", "leaks", "JXL111"),
    ("kept.append(optax.l2_loss(x, x).mean())", "leaks", "JXL111"),
    ("lax.dynamic_slice(long, (0,), (i,))", "leaks", "JXL105"),
    ("total += jitted(x)", "harmless", None),
    ("Thing().cached()", "leaks", "JXL113"),
    ("cached_array(i)", "leaks", "JXL113"),
    ("cached_jit(i)(x)", "leaks", "JXL113"),
    ("cached_jit(2)(x)", "harmless", None),
    ("grad(keep)(x * 2)", "leaks", "JXL114"),
    ("vmap(keep)(x * 2)", "leaks", "JXL114"),
    ("lax.cond(False, lambda: jax.debug.breakpoint(), lambda: None)", "leaks", "JXL102 JXL121"),
]
ON_OLD_JAX = {
    "pmap(lambda x: x * 2)(one)": "recompiles",
    "pmap(thing.method)(one)": "recompiles",
    "nnx.jit(lambda x: x * 2)(x)": "leaks",
    "nnx.jit(f)(x)": "harmless",
}
rows = pytest.mark.parametrize(("body", "outcome", "codes"), ROWS, ids=[row[0] for row in ROWS])


def test_the_set_up_is_clean():
    assert found(SETUP) == set()


@rows
def test_the_rules_report(body, outcome, codes):
    reported = {code for _, code in found(SETUP + loop(body, 1, 99))}
    assert reported == set((codes or "").split())
    assert bool(reported) == (outcome != "harmless")


@pytest.mark.parametrize(
    ("body", "outcome"),
    # The usual run has time for every third.
    [
        pytest.param(*row[:2], id=row[0], marks=[pytest.mark.slow] * bool(number % 3))
        for number, row in enumerate(ROWS)
    ],
)
def test_jax_does(body, outcome):
    if VERSION < (0, 5):
        if "nnx." in body and body not in ON_OLD_JAX:
            pytest.skip("measured on a newer Flax")
        outcome = ON_OLD_JAX.get(body, outcome)
    assert cost_of_loop(SETUP, body).outcome == outcome


VARIANT_SETUP = f"""\
{SETUP}
import copy
import dataclasses
import math

from jax.tree_util import register_dataclass, register_pytree_node, register_pytree_node_class


@partial(register_dataclass, data_fields=["value"], meta_fields=["step"])
@dataclasses.dataclass
class Listed:
    value: float
    step: int


@register_pytree_node_class
class Flattened:
    def __init__(self, value, step):
        self.value, self.step = value, step

    def tree_flatten(self):
        return (self.value,), self.step

    @classmethod
    def tree_unflatten(cls, step, children):
        return cls(*children, step)


class Registered:
    def __init__(self, value, step):
        self.value, self.step = value, step


register_pytree_node(Registered, lambda r: ([r.value], r.step), lambda s, c: Registered(*c, s))


def extended(array, more):
    return jnp.concatenate((array, more))


def with_own_cache(n):
    @functools.cache
    def row(k):
        return x * k

    return row(n)


def keep_concrete(x):
    if not isinstance(x, jax.core.Tracer):
        kept.append(x)
    return x.sum()


def keep_in_copies(x):
    copy.copy(thing).held = x
    copy.deepcopy(nested)["rows"].append(x)
    return x.sum()


class Table:
    @property
    @functools.cache
    def whole(self):
        return x * 2

    def add(self, n, x):
        return x + n

    @functools.lru_cache(maxsize=None)
    def row(self, n):
        return x * n


def closing_over(held):
    return lambda y: y + held.size


def nothing():
    return None


@jit
def everything(x):
    for n in range(1, 4):
        x += jit(lambda x: x)(x) + nnx.jit(f)(x) + eqx.filter_jit(lambda x: x)(x)
        x += lax.map(f, x) + grad(scanned)(x) + branched_anew(x[0])
        x += lax.while_loop(below, lambda c: c + 1, 0) + lax.fori_loop(0, 2, lambda i, c: c, x)
        x += lax.switch(0, [lambda: x, lambda: -x]) + jax.pure_callback(lambda y: y, x, x)
        x += static(x, n) + filtered(n, x) + x[:n].sum()
        x += jax.scipy.sparse.linalg.cg(lambda v: 2 * v, x)[0]
    return x


table, store, nested = Table(), {{}}, {{"rows": [], "grown": jnp.ones((1, 5))}}
rate, sign, wide, unset = 1.0, 1, jnp.ones((1, 7)), None
state = TrainState.create(apply_fn=f, params={{}}, tx=tx)
sharded = shard_map(f, mesh=mesh, in_specs=P(), out_specs=P())
"""
# Each control-flow call, with a def's parameters and result, a partial and a method that suit it.
CONTROL = {
    "lax.scan({0}, x, None, length=2)": ("c, _", "c, c", "partial(body)", "thing.body"),
    "lax.cond(True, {0}, {0}, x)": ("c", "c", "partial(g, 2)", "thing.method"),
    "lax.switch(0, [{0}, {0}], x)": ("c", "c", "partial(g, 2)", "thing.method"),
    "lax.while_loop(below, {0}, 1)": ("c", "c + 1", "partial(g, 2)", "thing.method"),
    "lax.fori_loop(0, 2, {0}, x)": ("n, c", "c", "partial(g)", "table.add"),
}
WRAPPED = [
    "partial(g, 2)",
    "Partial(g, 2)",
    "grad(f)",
    "vmap(f)",
    "shard_map(f, mesh=mesh, in_specs=P(), out_specs=P())",
]
# Other spellings of the rows above. They share one set-up, which costs more than any of them,
# and so JAX's caches: no two may give `jitted` the same new shape.
VARIANTS = [
    ("def inner(x):\n    return x\nstore[i] = jit(inner)\nstore[i](x * 2)", "leaks", "JXL101"),
    ("jit(sharded)(x)", "harmless", None),
    ("kept.append(round(jitted(x), 3))", "leaks", "JXL111"),
    ("kept.append(abs(jitted(x)))", "leaks", "JXL111"),
    ("store[i] = jitted(x)\nstore[i] = store[i].tolist()", "harmless", None),
    ("jit(nn.Dense(2).apply)(weights, x)", "recompiles", "JXL101"),
    ("jit(lambda x: x * 2).lower(x).compile()", "recompiles", "JXL101"),
    ("eqx.filter_jit(layer)(x), eqx.filter_jit(layer.method)(x)", "harmless", None),
    ("vmap(lambda x: lax.cond(True, lambda: x, lambda: -x))(x)", "leaks", "JXL102"),
    ("vmap(lambda x, b: lax.cond(b, lambda: x, lambda: -x), (0, None))(x, 1)", "leaks", "JXL102"),
    ("jax.pure_callback(closing_over(x * 2), x, x)", "leaks", "JXL102"),
    ("jax.experimental.io_callback(closing_over(x * 2), x, x)", "leaks", "JXL102"),
    ("everything(x)", "harmless", None),
    ("filtered(1 / i, x)", "leaks", "JXL103"),
    ("jitted(long[: i + 19])", "leaks", "JXL105"),
    ("grown = np.concatenate([grown, x])\njitted(grown)", "leaks", "JXL105"),
    ("jitted(long[i]), jitted(long[i : i + 8])", "harmless", None),
    ("store[i + 9] = jitted(x)", "leaks", "JXL111"),
    ("store.setdefault('loss', []).append(jitted(x))", "leaks", "JXL111"),
    ("table.row(i)", "leaks", "JXL113"),
    ("Table().whole", "leaks", "JXL113"),
    ("with_own_cache(i)", "harmless", None),
    ("for k in range(4):\n    cached_jit(k), cached_array(k)", "harmless", None),
    ("for k in range(1, 5):\n    static(x, k), long[:k]", "harmless", None),
    ("for k in range(4):\n    static(x, 4 * i + k + 99)", "leaks", "JXL103"),
    ("rate = max(0.01, rate * 0.99)\nstatic(x, rate)", "leaks", "JXL103"),
    ("static(x, min(1, i / 500))", "leaks", "JXL103"),
    ("static(x, 0.5 * (1 + math.cos(i / len(str(x)) / x.size)))", "leaks", "JXL103"),
    ("static(x, np.exp(-i))", "leaks", "JXL103"),
    ("sign *= -1\nstatic(x, sign), static(x, (-1) ** i), static(x, min(i, 2))", "harmless", None),
    ("filtered(np.exp(-i), x)", "harmless", None),
    ("for t in np.linspace(i, 99, 20):\n    filtered(2 * t, x)", "harmless", None),
    ("filtered(float(np.exp(-i)), x)", "leaks", "JXL103"),
    ("takes_tree(state.replace(tx=optax.sgd(0.1)))", "leaks", "JXL103"),
    ("takes_tree(state.replace(tx=tx))", "harmless", None),
    *(
        row
        for tree in ("Listed", "Flattened", "Registered")
        for row in [
            (f"takes_tree({tree}(1, i))", "leaks", "JXL103"),
            (f"takes_tree({tree}(i, 0))", "harmless", None),
        ]
    ),
    ("takes_tree(dataclasses.replace(Listed(1, 0), step=-i))", "leaks", "JXL103"),
    ("static(x, copy.copy(thing))", "leaks", "JXL103"),
    ("wide = extended(wide, jnp.ones((1, 7)))", "leaks", "JXL105"),
    ("extended(x, x)", "harmless", None),
    ("nested['grown'] = jnp.vstack([nested['grown'], jnp.ones(5)])", "leaks", "JXL105"),
    ("nested['tail'] = x\nnested['tail'] = jnp.append(nested['tail'], x)", "harmless", None),
    ("thing.tail = x\nthing.tail = jnp.append(thing.tail, x)", "harmless", None),
    ("unset = long if unset is None else jnp.concatenate([unset, long])", "leaks", "JXL105"),
    ("if i == 1:\n    late = x\nelse:\n    late = jnp.hstack([late, long])", "leaks", "JXL105"),
    ("start = 8 * i\nend = min(start + 8, 999)\njnp.zeros(end - start)", "harmless", None),
    ("grad(keep_concrete)(x * 2), grad(keep_in_copies)(x * 2)", "harmless", None),
]
# Every kind of new function in every call that takes one. `pytest -m slow` runs these.
COMBINATIONS = [
    *((f"kept.append(jit({new}))\nkept[-1](x)", "leaks", "JXL101") for new in WRAPPED),
    *(
        (body, "leaks", "JXL102")
        for call, (parameters, result, *functions) in CONTROL.items()
        for body in (
            f"def inner({parameters}):\n    return {result}\n{call.format('inner')}",
            *map(call.format, functions),
        )
        if all(body != row[0] for row in ROWS)
    ),
]
variants = pytest.mark.parametrize(
    ("body", "outcome", "codes"),
    [
        *(pytest.param(*row, id=row[0]) for row in VARIANTS),
        *(pytest.param(*row, id=row[0], marks=pytest.mark.slow) for row in COMBINATIONS),
    ],
)


def codes_of(text):
    return {code for _, code in found(VARIANT_SETUP + text)}


@pytest.fixture(scope="class")
def shared():
    jax.clear_caches()
    namespace = {"__name__": __name__}
    exec(VARIANT_SETUP, namespace)
    gc.collect()
    gc.freeze()
    yield namespace
    gc.unfreeze()
    jax.clear_caches()


class TestVariants:
    @variants
    def test_jax_and_the_rules_agree(self, shared, body, outcome, codes):
        assert codes_of(loop(body, 1, 99)) == set((codes or "").split())
        exec(loop(body, 1, 3), shared)
        assert cost(loop(body, 3, 4), shared).outcome == outcome

    def test_a_cond_on_an_array_that_vmap_does_not_batch_is_a_known_miss(self, shared):
        body = "vmap(lambda x, on: lax.cond(on, lambda: x, lambda: -x), (0, None))(x, x.any())"
        assert codes_of(loop(body, 1, 99)) == set()
        exec(loop(body, 1, 3), shared)
        assert cost(loop(body, 3, 4), shared).outcome == "leaks"

    def test_a_tracer_stored_under_a_long_lived_jit_does_not_grow_but_raises(self, shared):
        text = "keeping = jit(keep)\n" + loop("keeping(x)", 1, 3)
        assert codes_of(text) == {"JXL114"}
        exec(text, shared)
        assert cost(loop("keeping(x)", 3, 5), shared).outcome == "harmless"
        with pytest.raises(jax.errors.UnexpectedTracerError):
            shared["kept"].pop() + 1

    @pytest.mark.parametrize(
        ("branch", "later", "codes"),
        [
            ("jax.debug.breakpoint", 0, "JXL121"),
            ("lambda: jax.debug.breakpoint()", 2, "JXL102 JXL121"),
        ],
    )
    def test_a_breakpoint_pins_the_callers_locals(self, shared, branch, later, codes):
        text = f"def pause(held):\n    lax.cond(False, {branch}, nothing)\n"
        body = "pause([x * 2])"
        assert codes_of(text + loop(body, 1, 99)) == set(codes.split())
        assert cost(text + body, shared).arrays > 0
        assert cost(loop(body, 1, 3), shared).arrays == later

    @pytest.mark.parametrize("module", ["jnp", "np"])
    @pytest.mark.parametrize("captured", [True, False])
    def test_only_a_captured_array_outlives_its_name(self, shared, module, captured):
        use = "jit(lambda i: jnp.take(big, i))" if captured else "jit(lambda a, i: jnp.take(a, i))"
        text = (
            f"def build():\n    big = {module}.ones(1 << 19, 'float32')\n    take = {use}\n"
            f"    take({'0' if captured else 'big, 0'}).block_until_ready()\n"
            "    return take, weakref.ref(big)\n"
            "import weakref\ntake, watched = build()\n"
        )
        assert codes_of(text) == ({"JXL112"} if captured else set())
        cost(text, shared)
        assert (shared["watched"]() is not None) == captured
        cost("del take", shared)
        assert shared["watched"]() is None
