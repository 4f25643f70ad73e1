"""Random programs, for the property tests and the fuzzing."""

import itertools
import re
import textwrap

FAULTS = (
    "x = jax.jit(lambda v: v * 2)(x)",
    "x = jax.jit(lambda v: v + i)(x)",
    "x = jax.jit(\n>lambda v: v - rate  #\n)(x,)",
    "x = jax.jit(jax.grad(lambda v: (v * x).sum()))((x))",
    "x = jax.jit(lambda v, i=i: v * i)(x); y = x",
    "@jax.jit  #\ndef step(v):\n>'''One step.'''\n>#\n>return v * rate\nx = step(x)",
    "def body(c, _):\n>return c + x, c  #\nx, _ = lax.scan(body, x, None, length=3)",
    "x = lax.cond(i > 1, lambda: x, lambda: -x)",
    "x = lax.fori_loop(0, 3, lambda n, c: c + n, x)",
    "x = lax.switch(i, [lambda v: v,  #\n>lambda v: -v], x)",
    "kept.append(jnp.sum(x))",
    "kept += [{'é': x.max()  #\n}]",
    "debug.breakpoint()",
    "if rate: debug.breakpoint()",
    "lax.cond(i > 3, jax.debug.breakpoint,  #\n>lambda: None)",
    "y = [jax.jit(lambda v: v + n)(x) for n in range(9)]",
    "print(f'{jax.jit(lambda: 0)()}')",
    "jitted = step = body = 0",
)
BLOCKS = ("if i:", "for j in range(4):", "while rate:", "with jax.named_scope(''):")


def program(random):
    """A valid program with faults, comments, clashing names and some nesting."""
    step, numbers = random.choice(["    ", "  ", "\t"]), itertools.count()

    def lines(text, depth):
        for line in text.split("\n"):
            comment = f" c{next(numbers)}" * line.endswith("#")
            yield step * (depth + line.startswith(">")) + line.lstrip(">") + comment

    def block(depth, room):
        for _ in range(random.randint(1, 3)):
            yield from lines("#", depth) if random.random() < 0.3 else ()
            if room and random.random() < 0.3:
                yield from lines(random.choice(BLOCKS), depth)
                yield from block(depth + 1, room - 1)
            else:
                yield from lines(random.choice(FAULTS) + "  #" * (random.random() < 0.3), depth)

    text = ["import jax, jax.numpy as jnp", "from jax import debug, lax", "rate = 0.5"]
    text += ["for _ in range(9):", step + "jax.jit(lambda: 1)()"]
    for number in range(random.randint(1, 3)):
        depth = random.randint(0, 1)
        text += [f"def helper{number}(x, i, kept):", *block(1, 1), step + "return x"]
        text += [f"def train{number}(x, rate):"] * depth
        text += lines("x, kept = jnp.ones(3), []\nfor i in range(20):  #", depth)
        text += [*block(depth + 1, 2), *lines(f"x = helper{number}(x, i, kept)", depth + 1)]
    return "\n".join(text) + "\n"


ATOMS = ("x", "f", "self", "jax", "jnp", "lax", "kept", "0", "1.5", "''", "None", "Thing", "...")
EXPRESSIONS = (
    *("_(_)", "_(*_, k=_, **_)", "_._", "_[_]", "_[_:_]", "(_ + _)", "(_ % _ == _)", "(not _)"),
    *("[_, *_]", "(_, _)", "{_: _, **_}", "(_ if _ else _)", "(lambda x=_: _)", "(x := _)"),
    *("[_ for x in _ if _]", "jax.jit(_)", "jax.jit(_, static_argnums=_)(_)", "lax.scan(_, _)"),
    *("jax.grad(_)(_)", "jnp.ones(_)", "jnp.concatenate(_)", "kept.append(_)", "range(_)"),
    *("functools.partial(_, _)", "functools.cache(_)", "zip(_, _)", "super()", "lax.cond(_, _, _)"),
)
STATEMENTS = (
    *("x = _", "x, *f = _", "self.x = _", "kept[_] = _", "x += _", "_", "del x", "x: _ = _"),
    *(
        "if _:",
        "for x in _:",
        "while _:",
        "with _ as x:",
        "def f(self, x=_, *a, **k):",
        "class Thing(_):",
    ),
    *("@_\ndef f(x: _):", "raise _", "assert _", "from . import x", "from jax import *"),
)


def nonsense(random):
    """Valid Python that means nothing, and uses everything in the wrong way."""

    def fill(template, room):
        template = template.replace("_._", "(_)." + random.choice(["x", "apply", "shape", "lower"]))
        pieces = re.split(r"(?<![a-z])_(?![a-z])", template)
        return pieces[0] + "".join(expression(room) + piece for piece in pieces[1:])

    def expression(room):
        return (
            fill(random.choice(EXPRESSIONS), room - 1)
            if room and random.random() < 0.7
            else random.choice(ATOMS)
        )

    def block(depth):
        for _ in range(random.randint(1, 5)):
            template = random.choice(STATEMENTS)
            if not (template.endswith(":") and depth > 3):
                yield from ("    " * depth + line for line in fill(template, 3).split("\n"))
                yield from block(depth + 1) if template.endswith(":") else ()
        yield "    " * depth + "pass"

    head = ["import functools, jax, jax.numpy as jnp", "from jax import lax", "kept = []"]
    return "\n".join([*head, *block(0), *block(0), *block(0)]) + "\n"


_STRUCT = "@struct.dataclass\nclass Box:\n>w: jax.Array\n"
_STATIC = ">cfg: Config = struct.field(pytree_node=False)\n"
_BOX = "Box(jnp.ones(2), cfg)"
_RECORD = "class Box(typing.NamedTuple):\n>w: jax.Array\n"
# What an argument needs, how it is made, and how traced code uses it as `a`, beside an array `v`.
CARRIERS = {
    "a Partial": ("", "Partial(scale)", "a(v)"),
    "a Partial under grad": ("", "Partial(lambda u: scale(u).sum())", "jax.grad(a)(v)"),
    "a Partial under tree.map": ("", "Partial(scale)", "jax.tree.map(a, v)"),
    "a Partial under map": ("", "Partial(scale)", "sum(map(a, [v]))"),
    "a Partial under cond": ("", "Partial(scale)", "lax.cond(True, lambda: a(v), lambda: v)"),
    "a Partial given to NumPy": ("", "Partial(scale)", "jnp.apply_along_axis(a, 0, v)"),
    "a Partial given to a helper": (
        "def use(f, u):\n>return f(u)",
        "Partial(scale)",
        "use(a, v)",
    ),
    "a Partial of a partial": (
        "",
        "Partial(functools.partial(lambda c, u: u * c.rate, cfg))",
        "a(v)",
    ),
    "a Partial of a method": ("", "Partial(cfg.times)", "a(v)"),
    "a Partial of a closure": (
        "def close(c):\n>return lambda u: u * c.rate",
        "Partial(close(cfg))",
        "a(v)",
    ),
    "a Partial in a tuple": ("", "(1.0, Partial(scale))", "a[1](v)"),
    "a Partial in a dict": ("", "{'f': [Partial(scale)]}", "a.get('f')[0](v)"),
    "a Partial in a record": (_RECORD, "Box(Partial(scale))", "a.w(v)"),
    "a struct's static field": (_STRUCT + _STATIC, _BOX, "v * a.cfg.rate"),
    "a static field with an array's name": (
        _STRUCT + ">size: list = struct.field(pytree_node=False)",
        "Box(jnp.ones(2), cfg.rates)",
        "v * a.size[0]",
    ),
    "a struct's method": (
        _STRUCT + _STATIC + ">def dot(self, u):\n>>return u * self.cfg.rate",
        _BOX,
        "a.dot(v)",
    ),
    "a struct's operator": (
        _STRUCT + _STATIC + ">def __rmul__(self, u):\n>>return u * self.cfg.rate",
        _BOX,
        "v * a",
    ),
    "an operator that gives a pytree": (
        "class Lift:\n>def __rmul__(self, u):\n>>return Partial(scale)",
        "(jnp.ones(2) * Lift())",
        "a(v)",
    ),
    "an inherited operator": (
        "class Scales:\n>def __rmul__(self, u):\n>>return scale(u)\n"
        "class Box(Scales, struct.PyTreeNode):\n>w: jax.Array",
        "Box(jnp.ones(2))",
        "v * a",
    ),
    "a record's property": (
        _RECORD + ">@property\n>def T(self):\n>>return scale(self.w)",
        "Box(jnp.ones(2))",
        "v * a.T",
    ),
    "a record's subscript": (
        _STRUCT + ">def __getitem__(self, n):\n>>return scale(self.w)",
        "Box(jnp.ones(2))",
        "v * a[0]",
    ),
    "an Equinox static field": (
        "import equinox as eqx\nclass Box(eqx.Module):\n>w: jax.Array\n"
        ">cfg: Config = eqx.field(static=True)\n"
        ">def __call__(self, u):\n>>return u * self.cfg.rate",
        _BOX,
        "a(v)",
    ),
    "a registered dataclass": (
        "@dataclasses.dataclass\nclass Box:\n>w: jax.Array\n>params: list\n"
        "jax.tree_util.register_dataclass(Box, ['w'], ['params'])",
        "Box(jnp.ones(2), cfg.rates)",
        "v * a.params[0]",
    ),
    "a registered node": (
        "class Box:\n>pass\n"
        "jax.tree_util.register_pytree_node(Box, lambda b: ((), cfg), lambda c, _: c.rate)",
        "Box()",
        "v * a",
    ),
    "a registered static": (
        "@jax.tree_util.register_static\nclass Box:\n>def __getitem__(self, n):\n>>return cfg.rate",
        "Box()",
        "v * a[0]",
    ),
    "a train state": (
        "import optax\nfrom flax.training.train_state import TrainState",
        "TrainState.create(apply_fn=scale, params={}, tx=optax.sgd(1.0))",
        "a.apply_fn(v)",
    ),
    "a dict's key": ("", "{cfg: 1.0}", "v * sum(key.rate for key in a)"),
    "a default factory": ("", "collections.defaultdict(lambda: cfg.rate)", "v * a['any']"),
    "an array": ("", "jnp.full(2, 0.5)", "v * a"),
    "a tuple of arrays": ("", "(jnp.ones(2), 0.5)", "v * a[0] * a[1]"),
    "a dict of arrays": ("", "{'w': jnp.full(2, 0.5)}", "v * a['w']"),
    "a record of arrays": (_RECORD, "Box(jnp.full(2, 0.5))", "v * a.w"),
    "a static field that is not read": (_STRUCT + _STATIC, _BOX, "v * 0.5 + a.w"),
    "a Partial of a pure function": ("", "Partial(jnp.sin)", "a(v)"),
}
HARMLESS = {*list(CARRIERS)[-6:]}
# How the argument gets to the call: what goes before the loop, and how it is written there.
ROUTES = {
    "a name": ("held = MADE", "held"),
    "a helper": ("def make():\n>return MADE\nheld = make()", "held"),
    "a helper's parameter": ("def same(it):\n>return it\nheld = MADE", "same(held)"),
    "a tuple": ("_, held = pair = 0.0, MADE", "pair[1]"),
    "a list that is filled later": ("held = [jnp.ones(2)]\nheld.insert(0, MADE)", "held[0]"),
    "a dict under another name": ("held = {'a': 1.0}\nalso = held\nalso['a'] = MADE", "held['a']"),
    "an attribute": ("cfg.held = MADE", "cfg.held"),
    "a global": ("held = 1.0\ndef put():\n>global held\n>held = MADE\nput()", "held"),
    "a copy by JAX": ("held = MADE", "jax.block_until_ready(held)"),
}
# The flagged code: what goes before the loop, and what goes in it.
TAKERS = {
    "a lambda": ("", "x = jax.jit(lambda v, a: USE)(x, ARG)"),
    "a keyword": ("", "@jax.jit\ndef f(v, a=None):\n>return USE\nx = f(x, a=ARG)"),
    "a star": ("", "f = jax.jit(lambda v, a: USE)\nx = f(*[x, ARG])"),
    "a helper": ("def run(u, b):\n>return jax.jit(lambda v, a: USE)(u, b)", "x = run(x, ARG)"),
    "a factory": ("def build():\n>return jax.jit(lambda v, a: USE)", "x = build()(x, ARG)"),
    "a callback": ("def run(f):\n>return f(x, ARG)", "x = run(jax.jit(lambda v, a: USE))"),
    "a partial": ("", "x = functools.partial(jax.jit(lambda a, v: USE), ARG)(x)"),
    "a capture too": ("", "x = jax.jit(lambda v, a: USE + v * step)(x, ARG)"),
    "a branch": ("", "x = lax.cond(True, lambda v, a: USE, lambda v, a: v, x, ARG)"),
    "a branch that captures": (
        "",
        "x = lax.cond(True, lambda v, a: USE + v * step, lambda v, a: v, x, ARG)",
    ),
    "a scan": (
        "",
        "def body(_, pair):\n>v, a = pair\n>return None, USE\n"
        "def outer(pair, _):\n>return pair, body(None, pair)[1]\n"
        "x = lax.scan(outer, (x, ARG), None, length=1)[1][0]",
    ),
}
_CARRYING_HEAD = """\
import collections, dataclasses, functools, typing
import jax, jax.numpy as jnp, numpy as np
from flax import struct
from jax import lax
from jax.tree_util import Partial
class Config:
>def __init__(self):
>>self.rate, self.rates = 1.0, [1.0]
>def times(self, u):
>>return u * self.rate
cfg = Config()
def scale(u):
>return u * cfg.rate"""


def carrying(carrier, route, taker):
    """A program in which an argument may carry code or static data into a fresh trace."""
    needs, made, use = CARRIERS[carrier]
    (holder, argument), (helper, site) = ROUTES[route], TAKERS[taker]
    text = changing("\n".join([needs, holder, helper]), site)
    return text.replace("MADE", made).replace("ARG", argument).replace("USE", use)


def changing(before, site):
    """A program that changes `cfg` and then runs `site`, on each pass of its loop."""
    change = "cfg.rate = cfg.rates[0] = step + 2.0"
    body = textwrap.indent(f"{change}\n{site}\nprint(np.round(x, 3))", ">")
    text = "\n".join([_CARRYING_HEAD, before, "x = jnp.ones(2)\nfor step in range(4):", body, ""])
    return re.sub(r"(?m)^>+", lambda marks: "    " * len(marks[0]), text)
