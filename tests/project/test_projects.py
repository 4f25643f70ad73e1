"""Analysis across files."""

import importlib.util

import pytest
from support import FRESH_JIT, found, write

HELPER = "import jax\ndef smooth(x):\n    return jax.jit(lambda x: x)(x)\n"
BRANCHY = """\
from jax import lax
def advance(x):
    for _ in range(4):
        x = lax.cond(x > 0, lambda: x, lambda: -x)
"""


def looping(imports, call="smooth"):
    return f"{imports}\nfor i in range(9):\n    {call}(i)\n"


LAYOUTS = {
    "beside": ("lib.py", {"main.py": looping("from lib import smooth")}),
    "continued": ("lib.py", {"main.py": looping("from \\\n  lib \\\n  import smooth")}),
    "after a raise": (
        "lib.py",
        {"main.py": looping("def fail(e):\n    raise OSError from e\nimport lib", "lib.smooth")},
    ),
    "aliased": ("pkg/lib.py", {"main.py": looping("import pkg.lib as p", "p.smooth")}),
    "dotted namespace": (
        "ns/sub/lib.py",
        {"main.py": looping("import ns.sub.lib", "ns.sub.lib.smooth")},
    ),
    "relative": ("pkg/lib.py", {"pkg/a/main.py": looping("from ..lib import smooth")}),
    "relative module": ("pkg/lib.py", {"pkg/main.py": looping("from . import lib", "lib.smooth")}),
    "re-exported": (
        "pkg/_impl.py",
        {
            "pkg/__init__.py": "from ._impl import smooth as s",
            "main.py": looping("import pkg", "pkg.s"),
        },
    ),
    "starred": (
        "pkg/_impl.py",
        {"pkg/__init__.py": "from ._impl import *", "main.py": looping("from pkg import *")},
    ),
    "src": (
        "src/pkg/lib.py",
        {"src/pkg/__init__.py": "", "scripts/main.py": looping("from pkg.lib import smooth")},
    ),
    "package in a folder of its own": (
        "packages/core/src/core/lib.py",
        {
            "packages/core/src/core/__init__.py": "",
            "scripts/main.py": looping("from core.lib import smooth"),
        },
    ),
    "added to the path": (
        "lib/helpers.py",
        {
            "scripts/main.py": looping(
                "import sys\nsys.path.append('../lib')\nfrom helpers import smooth"
            )
        },
    ),
    "starred past a name that is not exported": (
        "pkg/_impl.py",
        {
            "pkg/other.py": "__all__ = ['a', 'b']\nimport jax\ndef smooth(x): return x",
            "pkg/__init__.py": "from ._impl import *\nfrom .other import *",
            "main.py": looping("from pkg import smooth"),
        },
    ),
    "in a namespace": (
        "lib.py",
        {
            "main.py": looping(
                "import lib, types\nall = types.SimpleNamespace(go=lib.smooth)", "all.go"
            )
        },
    ),
    "forwarded": (
        "lib.py",
        {
            "wrap.py": "import lib\nclass Wrap:\n"
            "    def __getattr__(self, name): return getattr(lib, name)",
            "main.py": looping("import wrap\nw = wrap.Wrap()", "w.smooth"),
        },
    ),
    "inside a function": (
        "lib.py",
        {"main.py": looping("def go(x):\n    from lib import smooth\n    smooth(x)", "go")},
    ),
    "cyclic": (
        "lib.py",
        {
            "a.py": "import b, lib\ndef go(x):\n    b.back(x)\n    lib.smooth(x)",
            "b.py": "import a\ndef back(x):\n    a.go(x)",
            "main.py": looping("import b", "b.back"),
        },
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_imports_are_followed(project, reported, layout):
    helper, others = LAYOUTS[layout]
    write(project, {helper: HELPER, **others})
    [main] = [name for name in others if name.endswith("main.py")]
    assert reported() == reported(main) == reported(helper) == [f"{helper}:3 JXL101"]


def test_an_import_that_could_mean_several_files_is_not_guessed(project, reported):
    scripts = {
        "run/a.py": looping("from core import smooth"),
        "run/b.py": looping("from lone import smooth"),
    }
    write(
        project,
        {
            "x/core/__init__.py": HELPER,
            "y/core/__init__.py": HELPER,
            "x/lone.py": HELPER,
            **scripts,
        },
    )
    assert reported() == []


@pytest.mark.parametrize(
    ("before", "patch"),
    [
        ("@jitted\nclass Env:", ""),
        ("class Base:\n    def __init_subclass__(cls): jitted(cls)\nclass Env(Base):", ""),
        ("class Env:", "lib.branch = jax.jit(lib.branch)"),
    ],
)
def test_a_jit_that_is_put_in_place_later_counts(project, reported, before, patch):
    lib = "import jax\ndef branch(x):\n    return jax.lax.cond(x, lambda: x, lambda: -x)\n"
    main = (
        "import jax, lib\ndef jitted(cls):\n    cls.step = jax.jit(cls.step, static_argnums=0)\n"
        "    return cls\n{}\n    def step(self, x): return lib.branch(x)\n{}\nenv = Env()"
    )
    write(project, {"lib.py": lib, "main.py": looping(main.format("class Env:", ""), "env.step")})
    assert reported() == ["lib.py:3 JXL102"]
    write(project, {"main.py": looping(main.format(before, patch), "env.step")})
    assert reported() == []


def test_an_optional_jit_may_be_the_projects_own(project, reported):
    main = """\
import jax
def branch(x): return jax.lax.cond(x, lambda: x, lambda: -x)
def frozen(function):
    compiled = jax.jit(lambda x: function(x))
    return lambda x: compiled(x)
step = branch if input() else frozen(branch)"""
    write(project, {"main.py": looping(main, "step")})
    assert reported() == []
    write(project, {"main.py": looping(main.replace("frozen(branch)", "frozen(abs)"), "step")})
    assert reported() == ["main.py:2 JXL102"]


def test_only_findings_that_touch_a_named_file_are_reported(project, reported):
    write(project, {"a.py": FRESH_JIT, "b.py": "import a, jax\n", "broken.py": "import jax\n("})
    assert reported("b.py") == []


def test_each_loop_that_repeats_a_site_can_be_asked_about(project, reported):
    script = looping("from lib import smooth")
    write(project, {"lib.py": HELPER, "a.py": script, "b.py": script})
    assert reported("a.py") == reported("b.py") == reported("b.py", "a.py") == ["lib.py:3 JXL101"]


def test_a_function_that_another_file_jits_is_quiet(project, reported):
    write(project, {"physics.py": BRANCHY})
    assert reported() == ["physics.py:4 JXL102"]
    write(project, {"z.py": "import jax, physics\nstep = jax.jit(physics.advance)\n"})
    assert reported() == reported("physics.py") == []
    write(project, {"eager.py": "import physics\nphysics.advance(1.0)\n"})
    assert reported("physics.py") == ["physics.py:4 JXL102"]


def test_with_no_project_the_files_beside_count(tmp_path, monkeypatch, reported):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    write(tmp_path, {"lib.py": HELPER, "main.py": looping("from lib import smooth")})
    assert reported("../main.py") == reported("../lib.py") == ["../lib.py:3 JXL101"]


def test_a_base_class_without_jax_drives_an_override(project, reported):
    base = """\
        class Trainer:
            def fit(self, batches):
                for batch in batches:
                    self.hook(batch)
            def hook(self, batch): ...
        """
    child = """\
        import jax
        from base import Trainer
        class Mine(Trainer):
            def hook(self, batch):
                jax.jit(lambda x: x)(batch)
        """
    write(project, {"base.py": base, "child.py": child})
    assert reported("base.py") == reported("child.py") == ["child.py:5 JXL101"]


def test_a_projects_own_wrapper_is_reported_where_the_fresh_function_is_passed(project, reported):
    wrappers = """\
        import jax
        def maybe_jit(f, enabled=True):
            return jax.jit(f) if enabled else f
        def fori_loop(n, body, x):
            return jax.lax.fori_loop(0, n, body, x)
        """
    main = """\
        from util import fori_loop, maybe_jit
        def body(i, x): return x
        for i in range(9):
            maybe_jit(body)(i, i), fori_loop(3, body, i)
            maybe_jit(lambda x: x)(i)
            fori_loop(3, lambda i, x: x, i)
            maybe_jit(lambda x: x, enabled=False)(i)
        """
    write(project, {"util.py": wrappers, "main.py": main})
    assert reported() == ["main.py:5 JXL101", "main.py:6 JXL102"]


def test_a_module_named_like_a_library_does_not_replace_it(project, reported):
    write(project, {"pkg/__init__.py": "", "pkg/jax.py": "jit = print", "pkg/a.py": FRESH_JIT})
    assert reported() == ["pkg/a.py:4 JXL101"]


def test_a_chain_of_a_thousand_calls():
    chain = "".join(f"def f{n}(x):\n    return f{n + 1}(x)\n" for n in range(1000))
    text = f"{HELPER}f1000 = smooth\n{chain}for i in range(9):\n    f0(i)\n"
    assert found(text) == {(3, "JXL101")}


def test_a_dense_call_graph_with_fresh_arguments():
    calls = "".join(f"    f{n}(lambda: [x])\n" for n in range(12))
    functions = "".join(f"def f{n}(x):\n{calls}    smooth(x)\n" for n in range(12))
    assert found(f"{HELPER}{functions}while True:\n    f0(0)\n") == {(3, "JXL101")}


@pytest.mark.slow
@pytest.mark.parametrize("package", ["flax", "numpyro", "optax", "equinox"])
def test_installed_libraries_are_analysed_to_the_end(package, command):
    [folder] = importlib.util.find_spec(package).submodule_search_locations
    status, out, _ = command("--select=JXL001", folder)
    assert (status, "no findings" in out) == (0, True), out


def test_listed_settings_that_lead_into_another_file_are_a_sweep(project, reported):
    main = "from lib import fit\nfor rate in [0.1, 0.3]:\n    fit(rate)\n"
    write(project, {"lib.py": f"{HELPER}def fit(rate):\n    smooth(rate)\n", "main.py": main})
    assert reported() == []


def test_a_pytree_stays_an_argument_when_its_call_site_has_no_contexts_left():
    text = """\
import flax, jax
@flax.struct.dataclass
class Policy:
    weights: dict
    def act(self, mode):
        return self.network.apply(self.weights, mode)
    run = jax.jit(lambda self, mode: self.act(mode), static_argnums=1)
"""
    assert found(text + "".join(f"Policy(None).run({n})\n" for n in range(12))) == set()


@pytest.mark.parametrize(("way", "code"), [("d(x)", "JXL101"), ("if options: d(x)", "JXL901")])
def test_a_long_way_into_another_file_has_to_be_a_sure_one(project, reported, way, code):
    library = (
        "import jax\ndef d(x):\n    jax.jit(lambda: x)()\n"
        f"def c(x, options):\n    {way}\n"
        "def b(x, options):\n    c(x, options)\ndef a(x, options):\n    b(x, options)\n"
    )
    write(project, {"lib.py": library, "run.py": "import lib, sys\nwhile True: lib.a(1, sys.argv)"})
    assert reported("--extend-select=JXL901") == [f"lib.py:3 {code}"]


def test_a_package_may_import_its_own_modules_by_their_full_names(project, reported):
    main = "import pkg\nwhile print():\n    pkg.ops.smooth(1)\n"
    write(project, {"pkg/__init__.py": "from pkg import ops\n", "pkg/ops.py": HELPER, "a.py": main})
    assert reported() == ["pkg/ops.py:3 JXL101"]


@pytest.mark.parametrize(
    ("file", "caller", "count"),
    [
        ("test_it.py", "test_all", 0),
        ("it_test.py", "test_all", 0),
        ("test_it.py", "main", 1),
        ("tests/it.py", "test_all", 1),
    ],
)
def test_a_test_is_what_pytest_would_collect(project, reported, file, caller, count):
    helper = "import jax\ndef cases():\n    for _ in range(9):\n        jax.jit(lambda: 0)()\n"
    write(project, {file: f"{helper}def {caller}():\n    cases()\n"})
    assert len(reported()) == count
