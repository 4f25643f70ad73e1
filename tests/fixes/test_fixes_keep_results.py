"""Programs that change state in many ways print the same before and after a fix."""

import contextlib
import io
import itertools
import json
import re
import runpy
import sys
import tempfile
import textwrap
from pathlib import Path

import jax
import pytest
from generated import CARRIERS, HARMLESS, ROUTES, TAKERS, carrying, changing
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import FIXTURES, verify, write

import jaxlint
from jaxlint import cli

HEAD = """\
import collections, contextlib, dataclasses, functools, operator, os, sys, types
import jax, jax.numpy as jnp, numpy as np
from jax import lax
import lib
"""
LIB = """\
RATE = 1.0
TABLE = {"rate": 1.0}
def rate():
    return RATE
def set_rate(value):
    global RATE
    RATE = value
"""
OBJECT_CHANGES = [
    "cfg.rate = new",
    "setattr(cfg, 'ra' + 'te', new)",
    "vars(cfg).update(rate=new)",
    "cfg.__dict__['rate'] = new",
    "[cfg][0].rate *= new",
    "functools.partial(setattr, cfg)('rate', new)",
]
# How a number is kept, the ways to read it, and the ways to set it to `new`.
STATES = [
    (
        "rate = 1.0\ndef get():\n    return rate\ndef put(v):\n    global rate\n    rate = v",
        ["rate", "get()", "(lambda: rate)()"],
        [
            "put(new)",
            "globals()['rate'] = new",
            "globals().update(rate=new)",
            "exec('rate = 7.0', globals())",
            "get.__globals__['rate'] = new",
            "setattr(sys.modules[__name__], 'rate', new)",
        ],
    ),
    (
        "",
        ["lib.RATE", "lib.rate()", "getattr(lib, 'RATE')"],
        ["lib.RATE = new", "lib.set_rate(new)", "vars(lib)['RATE'] = new", "lib.RATE += new"],
    ),
    ("from lib import TABLE", ["TABLE['rate']"], ["lib.TABLE.update(rate=new)"]),
    ("cfg = types.SimpleNamespace(rate=1.0)", ["cfg.rate", "vars(cfg)['rate']"], OBJECT_CHANGES),
    (
        "class Config:\n    rate = 1.0\n    def get(self):\n        return self.rate\n"
        "    twice = property(lambda self: 2 * self.rate)\ncfg = Config()",
        ["cfg.rate", "cfg.get()", "cfg.twice", "Config.rate"],
        [*OBJECT_CHANGES, "Config.rate = new", "type(cfg).rate = new"],
    ),
    (
        "@dataclasses.dataclass(frozen=True)\nclass Config:\n    rate: float\ncfg = Config(1.0)",
        ["cfg.rate"],
        ["object.__setattr__(cfg, 'ra' + 'te', new)", *OBJECT_CHANGES[2:4]],
    ),
    (
        "Pair = collections.namedtuple('Pair', 'rates n')\npair = Pair([1.0], 2)",
        ["pair.rates[0]", "pair[0][-1]"],
        ["pair.rates.insert(0, new)", "pair.rates[0] = new"],
    ),
    (
        "inner = [1.0]\nouter = (inner, 2.0)",
        ["outer[0][0]", "sum(inner)", "len(inner)"],
        ["inner.insert(0, new)", "operator.setitem(inner, 0, new)", "outer[0][:] = [new, new]"],
    ),
    (
        "w = np.ones(2)\nview = w[:1]",
        ["w[0]", "w.sum()", "w"],
        ["view[0] = new", "np.multiply(w, new, out=w)", "w.fill(new)"],
    ),
    (
        "def make():\n    r = 1.0\n    def put(v):\n        nonlocal r\n        r = v\n"
        "    return (lambda: r), put\nget, put = make()",
        ["get()"],
        ["put(new)"],
    ),
    (
        "def get(rates=[1.0], gain=1.0):\n    return rates[0] * gain",
        ["get()"],
        ["get.__defaults__[0][0] = new", "get.__defaults__ = ([new], 1.0)"],
    ),
    (
        "def get(gain=1.0):\n    return gain",
        ["get()"],
        ["get.__defaults__ = (new,)", "get.__code__ = (lambda gain: 5.0).__code__"],
    ),
    ("def get():\n    return get.rate\nget.rate = 1.0", ["get()"], ["get.rate = new"]),
    (
        "os.environ['RATE'] = '1'",
        ["float(os.environ['RATE'])", "float(os.getenv('RATE'))"],
        ["os.environ['RATE'] = str(new)"],
    ),
    ("RATE = 0.5", ["RATE", "2 ** RATE", "jnp.sqrt(RATE)"], ["pass"]),
    ("", ["step", "1 / (step + 1)", "step % 2", "3 ** (step * 9) / 3 ** (step * 9)"], ["pass"]),
]
# Where the flagged code stands: what goes before the loop, and what goes in it.
SITES = [
    ("", "x = jax.jit(lambda v: v * 0.5 + READ)(x)"),
    ("", "@jax.jit\ndef f(v):\n    return v * 0.5 + READ\nx = f(x)"),
    ("", "def loss(v):\n    return (v * v * READ).sum()\nx = x - jax.jit(jax.grad(loss))(x) / 9"),
    ("def advance(v, step):\n    return jax.jit(lambda u: u + READ)(v)", "x = advance(x, step)"),
    ("", "x, _ = lax.scan(lambda c, y: (c + y * READ, None), x, jnp.ones(2))"),
    ("", "x = lax.cond(step > 0, lambda v: v + READ, lambda v: -v, x)"),
]
CONDITIONS = ["{}", "if step != 1:\n{}", "with contextlib.suppress(KeyError):\n{}"]
TIMES = ["{}", "if step == 2:\n{}"]
# The programs in fixtures/fixes for which no fix is right.
REFUSED = ("hasattr_guard", "mutable_default", "optional_none", "side_effect")
REFUSED += ("partial_argument", "static_field")


def under(header, block):
    return header.format(textwrap.indent(block, "    ") if header != "{}" else block)


@st.composite
def programs(draw):
    def one_of(options):
        return draw(st.sampled_from(options))

    state, reads, changes = one_of(STATES)
    read = f"({one_of(reads)})"
    helper, site = (part.replace("READ", read) for part in one_of(SITES))
    change = one_of(changes)
    changer = f"def change(new):\n    {change}" if draw(st.booleans()) else ""
    parts = [
        under(one_of(TIMES), "new = step + 2.0\n" + ("change(new)" if changer else change)),
        under(one_of(CONDITIONS), site),
    ]
    body = "\n".join([*draw(st.permutations(parts)), "print(np.round(x, 3))"])
    loop = "x = jnp.ones(2)\n" + under("for step in range(PASSES):\n{}", body)
    if draw(st.booleans()):
        loop = under("def main():\n{}\nmain()", loop)
    return "\n".join([HEAD, "PASSES = 4", state, helper, changer, loop, ""])


@st.composite
def carrying_programs(draw):
    # Harmless arguments are drawn more often, as only they should get a fix to compare.
    carriers = sorted(HARMLESS) if draw(st.booleans()) else CARRIERS
    return carrying(*(draw(st.sampled_from([*table])) for table in (carriers, ROUTES, TAKERS)))


def printed(script):
    """What a script prints, with fresh copies of the modules beside it."""
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as out:
        patch.syspath_prepend(script.parent)
        patch.setattr(sys, "dont_write_bytecode", True)
        patch.setenv("RATE", "")
        try:
            runpy.run_path(str(script), run_name="__main__")
        finally:
            sys.modules.pop("lib", None)
    return out.getvalue()


def fixed_versions(files, script):
    """What the script printed, and what it prints after each kind of fix that changes a file."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, before, last = Path(scratch), None, files
        for flags in (["--fix"], ["--fix", "--unsafe-fixes"]):
            write(folder, files)
            with contextlib.redirect_stdout(io.StringIO()):
                assert cli.main([*flags, "--no-cache", scratch]) < 2
            new = {name: (folder / name).read_text() for name in files}
            if new != last:
                after, last = printed(folder / script), new
                write(folder, files)
                before = before or printed(folder / script)
                yield before, after, "".join(new.values())


def check_generated(strategy, examples):
    fixed = []

    @settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(strategy)
    def check(text):
        for before, after, new in fixed_versions({"main.py": text, "lib.py": LIB}, "main.py"):
            fixed.append(text)
            assert after == before, new

    check()
    jax.clear_caches()
    assert len(fixed) > examples / 10


@pytest.mark.parametrize("strategy", [programs, carrying_programs])
def test_generated_programs_print_the_same(strategy):
    check_generated(strategy(), 40)


@pytest.mark.slow
@pytest.mark.parametrize("strategy, examples", [(programs, 1500), (carrying_programs, 600)])
def test_many_generated_programs_print_the_same(strategy, examples):
    check_generated(strategy(), examples)


def assert_prints_the_same(text):
    for before, after, new in fixed_versions({"main.py": text}, "main.py"):
        assert after == before, new


@pytest.mark.parametrize("carrier", CARRIERS)
def test_what_an_argument_carries_is_not_frozen(carrier, tmp_path):
    text = carrying(carrier, "a name", "a lambda")
    assert_prints_the_same(text)
    # Moving the wrapper regardless shows that the program can tell.
    wrapper = re.search(r"jax\.jit\(lambda .*\)(?=\(x, )", text)[0]
    careless = text.replace(wrapper, "moved").replace("for step", f"moved = {wrapper}\nfor step")
    write(tmp_path, {"main.py": text, "careless.py": careless})
    same = printed(tmp_path / "main.py") == printed(tmp_path / "careless.py")
    assert same == (carrier in HARMLESS)


@pytest.mark.parametrize("route, taker", [*zip(itertools.cycle(ROUTES), [*TAKERS] * 2)])
def test_it_is_not_frozen_however_it_gets_into_the_trace(route, taker):
    for carrier in "a Partial", "a struct's static field":
        assert_prints_the_same(carrying(carrier, route, taker))


@pytest.mark.slow
@pytest.mark.parametrize("carrier", sorted(CARRIERS.keys() - HARMLESS))
def test_no_fix_is_offered_that_would_freeze_what_an_argument_carries(carrier):
    for route, taker in itertools.product(ROUTES, TAKERS):
        text = carrying(carrier, route, taker)
        if any(finding.fix for finding in jaxlint.lint_source(text)):
            assert_prints_the_same(text)


# What a program needs, and a call that takes an object without making leaves of all that it holds.
OBJECTS = {
    "a static argument": ("", "jax.jit(lambda v, c: v * c.rate, static_argnums=1)(x, cfg)"),
    "a static function": ("", "jax.jit(lambda v, f: f(v), static_argnames='f')(x, f=scale)"),
    "an uncompared field": (
        "@dataclasses.dataclass(frozen=True)\nclass Rate:\n"
        "    rate: float = dataclasses.field(compare=False)\n"
        "def run(v, r):\n    return jax.jit(lambda u, c: u * c.rate, static_argnums=1)(v, r)",
        "run(x, Rate(step + 2.0))",
    ),
    "the keywords of a partial": (
        "held = functools.partial(lambda u, k: u * k, k=1.0)\np = Partial(held)",
        "held.keywords.update(k=step + 2.0) or jax.jit(lambda v, f: f(v))(x, p)",
    ),
    "an Equinox layer": (
        "import equinox as eqx\nm = eqx.nn.Lambda(scale)",
        "eqx.filter_jit(lambda f, v: f(v))(m, x)",
    ),
    "an object in an Equinox module": (
        "import equinox as eqx\nclass Box(eqx.Module):\n    held: Config\nm = Box(cfg)",
        "eqx.filter_jit(lambda b, v: v * b.held.rate)(m, x)",
    ),
    "an object in an NNX module": (
        "from flax import nnx\nclass Box(nnx.Module):\n    def __init__(self, c):\n"
        "        self.c = c\n    def __call__(self, v):\n        return v * self.c.rate\n"
        "m = Box(cfg)",
        "nnx.jit(lambda f, v: f(v))(m, x)",
    ),
    "a Partial given to a Linen module": (
        "import flax.linen as nn\nclass Net(nn.Module):\n    def __call__(self, f, v):\n"
        "        return f(v)\nnet, p = Net(), Partial(scale)",
        "jax.jit(lambda f, v: net.apply({}, f, v))(p, x)",
    ),
}


@pytest.mark.parametrize("name", OBJECTS)
def test_an_object_that_is_compared_and_not_traced_is_not_frozen(name):
    needs, call = OBJECTS[name]
    text = changing(needs, f"x = {call}")
    assert [(f.code, f.fix) for f in jaxlint.lint_source(text)] == [("JXL101", None)]
    assert_prints_the_same(text)


@pytest.mark.parametrize("carrier", ["a Partial", "a struct's operator"])
def test_what_another_file_passes_is_not_frozen(carrier):
    needs, made, use = CARRIERS[carrier]
    files = {
        "lib.py": f"import jax\ndef run(u, b):\n    return jax.jit(lambda v, a: {use})(u, b)\n",
        "main.py": changing(f"import lib\n{needs}\nheld = {made}", "x = lib.run(x, held)"),
    }
    for before, after, new in fixed_versions(files, "main.py"):
        assert after == before, new


@pytest.mark.parametrize(
    "result",
    [
        "Box(v, [1.0])",
        "box.replace(w=v, rates=[1.0])",
        "(lambda r: Box(v, r))([1.0])",
    ],
)
def test_results_do_not_come_to_share_their_static_data(result):
    text = f"""\
        import flax.struct, jax, jax.numpy as jnp
        @flax.struct.dataclass
        class Box:
            w: jax.Array
            rates: list = flax.struct.field(pytree_node=False)
        box = Box(0.0, None)
        for step in range(4):
            made = jax.jit(lambda v: {result})(jnp.ones(2))
            made.rates[0] *= 2
            print(made.rates)
        """
    assert_prints_the_same(textwrap.dedent(text))


@pytest.mark.parametrize("path", sorted((FIXTURES / "fixes").iterdir()), ids=lambda p: p.stem)
def test_a_program_that_a_careless_fix_would_change_prints_the_same(path):
    # Twelve passes show as much as more would.
    files = {
        file.name: re.sub(r"range\((30|1000)\)", "range(12)", file.read_text()).replace("800", "9")
        for file in (path.glob("*.py") if path.is_dir() else [path])
    }
    versions = list(fixed_versions(files, "train.py" if path.is_dir() else path.name))
    assert all(before == after for before, after, _ in versions)
    assert bool(versions) != (path.stem in REFUSED)


@pytest.mark.slow
def test_a_change_after_the_trial_has_ended_is_not_frozen(tmp_path):
    text = (FIXTURES / "fixes/late_change.py").read_text()
    done, _ = verify(tmp_path, text, "--fix", "--unsafe-fixes")
    [trial] = [finding["fix"]["trial"] for finding in json.loads(done.stdout)["fixed"]]
    assert trial["passes"] >= 22 and f"at {trial['passes']} of the first" in trial["reason"]
    after = printed(tmp_path / "script.py").strip("[]\n").split()
    assert [*map(float, after)] == pytest.approx([800 * 0.01 + 200 * 1.0] * 2, rel=1e-5)
