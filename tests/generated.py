"""Random programs, for the property tests and the fuzzing."""

import itertools
import re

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
