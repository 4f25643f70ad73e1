"""Each fix, and each place where there must be none. JAX runs both versions."""

import gc
import re
import textwrap

import jax
import numpy as np
import pytest
from oracle import constant_bytes, cost
from support import FIXTURES

import jaxlint

HEAD = """\
import functools, random
import jax, jax.numpy as jnp, numpy as np
from jax import lax
PASSES = 9
x = jnp.arange(3.0)
"""
LOOP = "for i in range(PASSES):\n"
STEP = f"f, kept = jax.jit(lambda v: (v + 1, v.sum())), []\n{LOOP}    x, loss = f(x)\n"

# What --fix needs to mend it, if anything can, and a program whose outcome is in `x`.
CASES = {
    "a lambda": ("safe", LOOP + "    x = jax.jit(lambda v: v * 2 + 1)(x)  # kept"),
    "on one line": ("safe", "for i in range(PASSES): x = jax.jit(jax.grad(jnp.sum))(x) + x"),
    "in a comprehension": ("safe", "x = sum(jax.jit(lambda v: -v)(x * i) for i in range(PASSES))"),
    "a decorated def": (
        "safe",
        """\
        def train(x, rate=0.5):
            for i in range(PASSES):
                # About the step.
                @jax.jit
                def step(v):
                    return v - rate * jnp.sin(v)  # kept

                x = step(x)
            return x
        x = train(x)
        """,
    ),
    "out of two loops, with the def that it wraps": (
        "safe",
        """\
        for _ in range(2):
            for i in range(PASSES):
                def loss(v):
                    return jnp.sum(v**2)
                slope = jax.jit(jax.grad(loss))
                x = x - 0.1 * slope(x)
        """,
    ),
    "out of a helper, past a name that clashes": (
        "safe",
        """\
        inner, jitted_inner, _inner = 1, 2, 3
        def smooth(v):
            def inner(w):
                return w / 2
            return jax.jit(inner)(v)
        for i in range(PASSES):
            x = smooth(x) + inner + jitted_inner + _inner
        """,
    ),
    "a loop that never runs": (
        "safe",
        "def f(n):\n    for i in range(n):\n        jax.jit(lambda: 1 / n)()\n"
        "f(len(random.choice([''])))",
    ),
    "a method of an object that could change": (
        None,
        """\
        class Gain:
            def __init__(self):
                self.gain = 2.0
            def apply(self, v):
                return self.gain * v
        model = Gain()
        for i in range(PASSES):
            x = jax.jit(model.apply)(x)
        """,
    ),
    "a tuple of arrays, through a helper": (
        "safe",
        """\
        def start(v):
            return v, jnp.zeros(3)
        x = start(x)
        for i in range(PASSES):
            x = jax.jit(lambda s, c: (s[0] + s[1], s[1] * c + 1))(x, np.ones(3))
        """,
    ),
    "a dict that is written in the call": (
        "safe",
        LOOP + "    y = jax.jit(lambda d: {'b': d['a'] * 2})({'a': jnp.ones(3) + i})\nx = y",
    ),
    "a dict that anything can be put into": (
        "unsafe",
        "x = {'w': x}\n" + LOOP + "    x = jax.jit(lambda p: jax.tree.map(jnp.sin, p))(x)",
    ),
    "the leaves of a record": (
        "unsafe",
        """\
        import flax.struct
        @flax.struct.dataclass
        class State:
            w: jax.Array
            log: list = flax.struct.field(pytree_node=False)
        x = State(x, [])
        for i in range(PASSES):
            x = jax.jit(lambda s: s.replace(w=s.w * 2))(x)
        """,
    ),
    "a Partial of a function that cannot change": (
        "unsafe",
        "def loss(v):\n    return (v**2).sum()\np = jax.tree_util.Partial(loss)\n"
        + (LOOP + "    x = jax.jit(lambda v, f: jax.grad(f)(v))(x, p)"),
    ),
    "a function that a caller out of sight gives": (
        None,
        "def fit(v, f):\n    " + LOOP + "        v = jax.jit(lambda u, g: g(u))(v, f)",
    ),
    "a wrapper that is handed on": (
        "unsafe",
        "def run(f):\n    return f(x)\n" + LOOP + "    x = run(jax.jit(lambda v: v * 2))",
    ),
    "the counter": ("unsafe", LOOP + "    x = jax.jit(lambda v: v + 1 / (i + 1))(x)"),
    "a default": ("unsafe", LOOP + "    x = jax.jit(lambda v, i=i: v * i + 1)(x)"),
    "no parameter": ("unsafe", LOOP + "    x = jax.jit(lambda: x * 2)()"),
    "bound late": (
        "unsafe",
        LOOP + "    f = jax.jit(lambda v: v * gain)\n    gain = i + 2.0\n    x = f(x)",
    ),
    "a helper's argument, under grad": (
        "unsafe",
        """\
        def step(w, target):
            def loss(w):
                return jnp.sum((w - target) ** 2)
            return w - 0.1 * jax.jit(jax.grad(loss))(w)
        for i in range(PASSES):
            x = step(x, i * x)
        """,
    ),
    "a print": ("unsafe", LOOP + "    x = jax.jit(lambda v: print('traced') or v * 2)(x)"),
    "frozen at the first call": (
        None,
        LOOP + "    f = jax.jit(lambda v: v + j)\n    for j in range(2):\n        x = f(x)",
    ),
    "a size": (None, LOOP + "    x = jax.jit(lambda v: v + jnp.ones(i + 1).sum())(x)"),
    "a branch": (None, LOOP + "    x = jax.jit(lambda v: v if i % 2 else -v)(x)"),
    "an index": ("unsafe", "s = [1, 2] * 9\n" + LOOP + "    x = jax.jit(lambda v: v * s[i])(x)"),
    "a dict that changes": (
        "unsafe",
        "c = {'k': 1}\n" + LOOP + "    c['k'] += 1\n    x = jax.jit(lambda v: v * c['k'])(x)",
    ),
    "a list that changes under another name": (
        None,
        "a = [1]\nb = a\n" + LOOP + "    b.append(i)\n    x = jax.jit(lambda v: v * sum(a))(x)",
    ),
    "a global that a callee reads": (
        None,
        "def f(v):\n    return v * i\n" + LOOP + "    x = jax.jit(lambda v: f(v))(x)",
    ),
    "a global that a callee sets": (
        None,
        """\
        gain = 1
        def bump():
            global gain
            gain += 1
        def scale(v):
            return v * gain
        for i in range(PASSES):
            bump()
            x = jax.jit(lambda v: scale(v))(x)
        """,
    ),
    "an object that changes": (
        None,
        """\
        class Gain:
            gain = 1.0
            def bump(self):
                self.gain += 1
            def apply(self, v):
                return self.gain * v
        model = Gain()
        for i in range(PASSES):
            model.bump()
            x = jax.jit(model.apply)(x)
        """,
    ),
    "an object with operators": (
        None,
        "class Twice:\n    def __matmul__(self, v):\n        return 2 * v\nA = Twice()\n"
        + (LOOP + "    x = jax.jit(lambda v: A @ v)(x)"),
    ),
    "a draw": (None, LOOP + "    x = jax.jit(lambda v: v + random.random())(x)"),
    "a draw in a method": (
        None,
        "class Noise:\n    def __call__(self):\n        return random.random()\nnoise = Noise()\n"
        + (LOOP + "    x = jax.jit(lambda v: v + noise())(x)"),
    ),
    "a generator": (
        None,
        "r = np.random.default_rng()\n" + LOOP + "    x = jax.jit(lambda v: v + r.gamma(1))(x)",
    ),
    "a file": (None, LOOP + "    x = jax.jit(lambda v: v + np.load('latest.npy'))(x)"),
    "a view that changes": (
        None,
        "w = np.ones(3)\nh = w[:2]\n" + LOOP + "    h += 1\n    x = jax.jit(lambda v: v * w)(x)",
    ),
    "items that change": (
        "unsafe",
        "ws = [[1]]\n"
        + (
            LOOP + "    for w in ws:\n        w[0] += 1\n    x = jax.jit(lambda v: v * ws[0][0])(x)"
        ),
    ),
    "a power": ("unsafe", LOOP + "    x = jax.jit(lambda v: v * 10**-i)(x)"),
    "a caller that gets to run": (
        "unsafe",
        "def f(x, c):\n    for i in range(PASSES):\n        yield jax.jit(lambda v: v * c[0])(x)\n"
        "x = sum(f(x, [2]))",
    ),
    "an import that may not happen": (
        None,
        "if PASSES:\n    import optax\n" + LOOP + "    x = jax.jit(jax.vmap(optax.l2_loss))(x)",
    ),
    "a lambda with a name": (
        "safe",
        LOOP + "    body = lambda c, y: (c + y, c)\n    x, _ = lax.scan(body, x, x)",
    ),
    "two operands": (
        "unsafe",
        LOOP + "    x = lax.cond(i > 0, lambda a, b: a + b * i, lambda a, b: a - b, x * 2, x * 3)",
    ),
    "a function that is handed in": (
        None,
        "def f(g, v):\n    return lax.cond(True, g, lambda w: w + v, v)\n" + LOOP + "    f(abs, x)",
    ),
    "a bound that changes": (
        None,
        "def f(v, n):\n    return lax.fori_loop(0, n + 1, lambda k, c: c * v, v)\n"
        + (LOOP + "    f(x, 2)"),
    ),
    "scalars that are stacked": (
        "unsafe",
        STEP + "    kept.append(loss)\nx = jnp.stack(kept)",
    ),
    "a scan body": ("safe", LOOP + "    x, _ = lax.scan(lambda c, y: (c + y, None), x, x)"),
    "branches in a helper": (
        "safe",
        """\
        def clip(v):
            def halve(w):  # kept
                return w / 2
            return lax.switch(int(v[1] > 2), [lambda w: w * 3, halve], v)
        for i in range(PASSES):
            x = clip(x)
        """,
    ),
    "a body that closes over something": (
        "unsafe",
        """\
        def relax(v, rate, steps):
            def body(carry, _):
                return carry - rate * carry, None  # kept
            return lax.scan(body, v + 1, None, length=steps)[0]
        for i in range(PASSES):
            x = relax(x, 0.1 * i, 3)
        """,
    ),
    "a cond": ("unsafe", LOOP + "    x = lax.cond(i % 2 == 0, lambda: x + i, lambda: -x)"),
    "a map": ("unsafe", LOOP + "    x = lax.map(jnp.sin, x)"),
    "a length that changes": (
        None,
        LOOP + "    x, _ = lax.scan(lambda c, _: (c + i, None), x, None, length=i + 1)",
    ),
    "a scalar": ("unsafe", "v, x = x, []\n" + LOOP + "    x.append(jnp.sum(v * i) / 2)"),
    "under a key": ("unsafe", "v, x = x, {}\n" + LOOP + "    x[i] = jnp.max(v * i)"),
    "a dict of scalars": (
        "unsafe",
        "f = jax.jit(lambda v: {'b': v.sum(), 'a': v.max()})\nv, x = x, []\n"
        + (LOOP + "    x += [f(v * i)]"),
    ),
    "a tree of scalars": (
        "unsafe",
        "v, losses = x, []\n" + LOOP + "    losses.append((v.sum(), {'a': v.min()}))\nx = losses",
    ),
    "no scalar": (None, "f, kept = jax.jit(jnp.sin), []\n" + LOOP + "    kept.append(f(x))"),
    "used as arrays": (None, STEP + "    kept.append(loss)\nkept[-1].item()"),
    "a breakpoint that does more": (
        None,
        "x = lax.cond(False, lambda: (jax.debug.breakpoint(), x)[1], lambda: x)",
    ),
}
BIG = "table = jnp.ones((3, 200_000))\n"
CAPTURES = {
    "a def": ("f(x, table)", "@jax.jit\ndef f(v):\n    return (v @ table).sum()\nx = f(x)"),
    "a default": ("f(x, table=table)", "f = jax.jit(lambda v, k=2: k * v @ table)\nx = f(x)"),
    "a default in brackets": (
        "f(x, table=table)",
        "f = jax.jit(lambda v, k=((1) / 2), *, n=((3)): n * k * v @ table)\nx = f(x)",
    ),
    "a partial": ("f(x)", "f = jax.jit(functools.partial(lambda t, v: v @ t, table))\nx = f(x)"),
    "a derivative": (
        "f(x, table)",
        "f = jax.jit(jax.grad(lambda v: (v @ table).sum()))\nx = f(x)",
    ),
    "handed on": (None, "f = jax.jit(lambda v: v @ table)\nx = jax.vmap(f)(x[None])"),
    "hidden": (None, "f = jax.jit(lambda v: v @ table)\ndef g(table):\n    return f(table)\ng(x)"),
}


@pytest.fixture
def fixed(project, command):
    def fix(text, *flags):
        (project / "a.py").write_text(text)
        command("--fix", *flags, "--extend-select=JXL902,JXL903", "a.py")
        return (project / "a.py").read_text()

    yield fix
    gc.unfreeze()
    jax.clear_caches()


def run(text, passes):
    namespace = {"__name__": __name__}
    return cost(re.sub(r"PASSES = .*", f"PASSES = {passes}", text), namespace), namespace


def assert_same(before, after):
    for ours, theirs in zip(*map(jax.tree_util.tree_leaves, (before, after)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)


def assert_flat(text, few=2, many=4):
    run(text, few)
    gc.freeze()
    shorter, kept = run(text, few)
    longer, also_kept = run(text, many)
    assert (longer - shorter).outcome == "harmless", (kept, also_kept)


@pytest.mark.parametrize("name", CASES)
def test_a_fix_keeps_results_and_comments_and_ends_the_growth(name, fixed):
    applicability, body = CASES[name]
    text = HEAD + textwrap.dedent(body).rstrip("\n") + "\n"
    assert [f.fix and f.fix.applicability for f in jaxlint.lint_source(text)] == [applicability]
    assert (fixed(text) != text) == (applicability == "safe")
    new = fixed(text, "--unsafe-fixes")
    assert (new != text) == bool(applicability)
    if applicability:
        assert jaxlint.lint_source(new) == []
        assert sorted(re.findall("#.*", new)) == sorted(re.findall("#.*", text))
        assert_same(run(text, 4)[1]["x"], run(new, 4)[1]["x"])
        assert_flat(new)


@pytest.mark.parametrize("name", CAPTURES)
def test_a_captured_array_becomes_an_argument(name, fixed):
    call, body = CAPTURES[name]
    text = HEAD + BIG + body + "\n"
    new = fixed(text, "--unsafe-fixes")
    assert (new != text) == bool(call)
    if call:
        namespace = run(new, 1)[1]
        assert_same(run(text, 1)[1]["x"], namespace["x"])
        assert constant_bytes(lambda: eval(call, namespace | {"x": np.ones(3, "float32")})) < 100


def test_a_function_that_another_file_may_call_keeps_its_signature(project, fixed):
    (project / "b.py").write_text("import jax\nfrom a import f\n")
    text = HEAD + BIG + CAPTURES["a def"][1]
    assert fixed(text, "--unsafe-fixes") == text


def test_breakpoints_go_with_their_imports_and_leave_their_comments(fixed):
    text = """\
        import jax
        from jax import debug, jit, lax  # tools
        from jax.debug import breakpoint as halt

        @jit
        def f(x):
            if x.ndim:
                halt()  # look here
            lax.cond(x.sum() > 0, debug.breakpoint, lambda: None)
            debug.breakpoint(); return x
        """
    expected = """\
        import jax
        from jax import jit  # tools

        @jit
        def f(x):
            if x.ndim:
                # look here
                pass
            pass; return x
        """
    assert fixed(textwrap.dedent(text), "--unsafe-fixes") == textwrap.dedent(expected)


def with_a_fix(path):
    selection = ["JXL1", path.parent.name]
    return any(finding.fix for finding in jaxlint.lint_source(path.read_text(), select=selection))


def numbers(namespace):
    plain = (float, jax.Array, np.ndarray)
    values = {k: jax.tree_util.tree_leaves(v) for k, v in namespace.items() if k[0] != "_"}
    return {
        k: v
        for k, v in values.items()
        if "key" not in str(v).lower() and v and all(isinstance(x, plain) for x in v)
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", [*filter(with_a_fix, sorted(FIXTURES.glob("JXL1*/*_bad.py")))], ids=lambda p: p.stem
)
def test_a_fixed_fixture_computes_the_same_and_is_flat(path, fixed):
    text = path.read_text().partition("while True")[0]
    new = fixed(text, "--unsafe-fixes")
    before, after = numbers(run(text, 3)[1]), numbers(run(new, 3)[1])
    assert new != text
    assert_same(before, {name: after[name] for name in before})
    if not jaxlint.lint_source(new):
        assert_flat(new)


def test_a_changing_value_that_is_given_by_keyword_is_advised_on():
    text = """\
import jax, jax.numpy as jnp
for i in range(30):
    x = jax.jit(lambda v: jnp.roll(v, shift=i))(jnp.ones(3))
"""
    [finding] = jaxlint.lint_source(text)
    assert (finding.code, finding.fix, "`i`" in finding.no_fix) == ("JXL101", None, True)
