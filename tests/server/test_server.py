"""`jaxlint --server`, through a real client."""

import asyncio
import functools
import random
import re

import pytest
from editor import started
from lsprotocol import types as lsp
from support import FRESH_JIT, run, write

from jaxlint.config import Configuration, Overrides
from jaxlint.engine import batches, link_and_check, linter
from jaxlint.engine.cache import Cache
from jaxlint.engine.session import Session
from jaxlint.project import disk

OPS = "import jax\ndef smooth(x):\n    return jax.jit(lambda x: x)(x)\n"
TRAIN = "import ops\nwhile True:\n    ops.smooth(1)\n"


def in_a_loop(test):
    @functools.wraps(test)
    def runner(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return runner


async def seen(editor, name):
    return [(one.range.start.line + 1, one.code) for one in await editor.diagnostics(name)]


def applied(text, action, encoding="utf-16-le"):
    lines, unit = re.findall(r"[^\n]*\n|[^\n]*", text), len("a".encode(encoding))
    data = text.encode(encoding)

    def offset(at):
        return len("".join(lines[: at.line]).encode(encoding)) + unit * at.character

    [edits] = action.edit.changes.values()
    for edit in reversed(edits):
        new = edit.new_text.encode(encoding)
        data = data[: offset(edit.range.start)] + new + data[offset(edit.range.end) :]
    return data.decode(encoding)


@in_a_loop
async def test_a_diagnostic_has_its_severity_its_loop_and_its_page(project):
    write(project, {"ops.py": OPS, "train.py": TRAIN})
    async with started(project) as editor:
        editor.type("ops.py", OPS), editor.type("train.py", TRAIN)
        [site], [loop] = await editor.diagnostics("ops.py"), await editor.diagnostics("train.py")
        assert (site.code, site.severity) == ("JXL101", lsp.DiagnosticSeverity.Error)
        places = [(r.location.uri, r.location.range.start.line) for r in site.related_information]
        assert places == [(editor.uri("train.py"), 1), (editor.uri("train.py"), 2)]
        assert (loop.range.start.line, loop.message[:12]) == (1, "in ops.py:3,")
        which = lsp.TextDocumentIdentifier(editor.uri("ops.py"))
        ask = editor.text_document_hover_async
        assert "JXL101" in (await ask(lsp.HoverParams(which, site.range.start))).contents.value
        assert await ask(lsp.HoverParams(which, lsp.Position(0, 0))) is None


@in_a_loop
async def test_it_follows_buffers_files_and_settings_and_runs_nothing(project):
    write(project, {"ops.py": OPS, "train.py": "open('ran', 'w')\n"})
    async with started(project) as editor:
        editor.type("ops.py", OPS)
        assert await seen(editor, "ops.py") == []
        editor.type("train.py", TRAIN)
        assert await seen(editor, "ops.py") == [(3, "JXL101")]
        editor.close("train.py")
        assert await seen(editor, "ops.py") == []
        assert not editor.published[editor.uri("train.py")][-1].diagnostics
        for name, text, wanted in (
            ("new.py", TRAIN, [(3, "JXL101")]),
            ("pyproject.toml", "[tool.jaxlint]\nignore = ['JXL101']", []),
            ("pyproject.toml", "[tool.jaxlint]\nignore = [", [(1, "JXL001")]),
            ("pyproject.toml", "[tool.jaxlint]\nexclude = ['ops.py']", []),
            ("pyproject.toml", "", [(3, "JXL101")]),
        ):
            write(project, {name: text}), editor.notice(name)
            assert await seen(editor, "ops.py") == wanted
        editor.type("untitled:Untitled-1", FRESH_JIT)
        assert await seen(editor, "untitled:Untitled-1") == [(4, "JXL101")]
    assert editor.registered == [lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES]
    assert not (project / "ran").exists()


@in_a_loop
async def test_a_buffer_counts_before_it_is_saved_and_through_a_link(project):
    write(project, {"train.py": TRAIN, "shared/real.py": OPS})
    async with started(project) as editor:
        editor.type("train.py", TRAIN)
        assert await seen(editor, "train.py") == []
        editor.type("ops.py", OPS)
        assert await seen(editor, "train.py") == [(2, "JXL101")]
        editor.close("ops.py"), (project / "ops.py").symlink_to("shared/real.py")
        editor.notice("ops.py")
        assert await seen(editor, "train.py") == [(2, "JXL101")]
        editor.type("shared/real.py", "import jax\nsmooth = jax.jit(abs)\n")
        assert await seen(editor, "train.py") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@in_a_loop
async def test_columns_fixes_and_noqa_count_as_the_client_asks(project, encoding):
    before = '    y = "é😀", '
    text = f"import jax\r\n\f\r\nfor step in range(30):\r\n{before}jax.jit(lambda x: x)(1.0)\r\n"
    codec = encoding + "-le" * (encoding != "utf-8")
    async with started(project, encoding=encoding) as editor:
        editor.type("a b.py", text)
        [one] = await editor.diagnostics("a b.py")
        units = len(before.encode(codec)) // len("a".encode(codec))
        assert one.range.start == lsp.Position(3, units)
        fixed, hidden = (applied(text, action, codec) for action in await editor.actions("a b.py"))
        assert hidden == text.removesuffix("\r\n") + "  # noqa: JXL101\r\n"
        assert before in fixed and fixed.count("\n") == fixed.count("\r\n") > text.count("\n")
        for changed in (fixed, hidden):
            editor.type("a b.py", changed)
            assert await seen(editor, "a b.py") == []


@in_a_loop
async def test_half_typed_code_is_survived_and_outdated_work_is_dropped(project):
    async with started(project) as editor:
        for length in range(len(FRESH_JIT) + 1):
            editor.type("a.py", FRESH_JIT[:length])
        assert await seen(editor, "a.py") == [(4, "JXL101")]
        assert len(editor.published[editor.uri("a.py")]) < len(FRESH_JIT) / 2
        for length in range(len(FRESH_JIT)):
            editor.type("a.py", FRESH_JIT[:length])
            for one in await editor.diagnostics("a.py"):
                assert "internal" not in one.message
        editor.type("a.py", FRESH_JIT + "f(")
        assert await seen(editor, "a.py") == [(5, "JXL001")]


@pytest.mark.slow
@in_a_loop
async def test_in_a_large_project_a_new_fault_shows_early_and_the_old_one_stays(project):
    padding = "# " + "-" * 1_100_000 + "\n"
    near = "".join(f"def use{n}(x):\n    return ops.smooth(x, {'x, ' * 300})\n" for n in range(80))
    files = {
        "near.py": f"import ops\n{near}",
        "train.py": TRAIN,
        "pad.py": f"import jax\n{padding}",
    }
    write(project, {**files, "ops.py": OPS})
    async with started(project) as editor:
        editor.type("ops.py", OPS)
        assert await seen(editor, "ops.py") == [(3, "JXL101")]
        editor.type("ops.py", FRESH_JIT + OPS)
        assert await seen(editor, "ops.py") == [(4, "JXL101"), (7, "JXL101")]
        _, early, _ = editor.published[editor.uri("ops.py")]
        assert sorted(one.range.start.line + 1 for one in early.diagnostics) == [4, 7]


@in_a_loop
async def test_in_a_large_project_it_settles_on_the_findings_of_the_whole(project):
    files = {
        "api.py": "from ops import smooth as f\n",
        "train.py": "import api\ndef main():\n    while True:\n        api.f(1)\n",
        "pad.py": "import jax\n# " + "-" * 1_100_000 + "\n",
    }
    write(project, {**files, "ops.py": OPS})
    async with started(project) as editor:
        editor.type("ops.py", OPS)
        assert await seen(editor, "ops.py") == [(3, "JXL101")]


@in_a_loop
async def test_a_lesser_loop_is_marked_and_a_broken_file_that_is_not_open_is_told_once(project):
    short = "import ops\nfor i in range(9):\n    ops.smooth(i)\n"
    write(project, {"ops.py": OPS, "train.py": TRAIN, "old.py": "import short\n(", "short.py": ""})
    async with started(project) as editor:
        told = []
        editor.feature(lsp.WINDOW_SHOW_MESSAGE)(lambda params: told.append(params.message))
        editor.type("typed.py", "import short\n(")
        for blank in (0, 1):
            editor.type("short.py", "\n" * blank + short)
            assert await seen(editor, "short.py") == [(2 + blank, "JXL101")]
        assert [message[:33] for message in told] == ["jaxlint: old.py:2: cannot analyse"]


BODIES = (
    "return jax.jit(lambda y: y)(x)",
    "return jax.lax.map(lambda y: y, x)",
    "KEPT.append(jax.numpy.ones(1 << 20))",
    "return {other}.step(x)",
    "return jax.jit({other}.step)(x)",
    "for _ in range({count}):\n        {other}.step(x)",
    "return x +",
)


def module(chance, names):
    other = chance.choice(names)
    body = chance.choice(BODIES).format(other=other, count=chance.choice((3, 10, 500)))
    imported = chance.choice((f"import {other}", f"from pkg import {other}"))
    last = chance.choice(("", "while True:\n    step(1)\n"))
    return (
        "\n" * chance.randrange(3)
        + f"import jax\n{imported}\nKEPT = []\ndef step(x):\n    {body}\n{last}"
    )


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 15))]
)
def test_after_any_edits_the_findings_are_those_of_a_cold_run(project, monkeypatch, seed, is_large):
    if is_large:
        monkeypatch.setattr(link_and_check, "_WORTH_A_PREVIEW", 0)
        monkeypatch.setattr(batches, "_PART", 1)
    if seed % 2:
        monkeypatch.setattr(disk, "_COARSEST_CLOCK_SECONDS", 0.02)
    chance, names, texts, codes = random.Random(seed), list("abcd"), {}, set()
    paths = [project / folder / f"{name}.py" for folder in ("", "pkg") for name in names]
    write(project, {path: module(chance, names) for path in paths})
    session = Session(Cache(str(project / ".git/cache")))
    for _ in range(40):
        path, other = chance.sample(paths, 2)
        match chance.choice(
            ["type"] * 4 + ["save"] * 3 + ["close", "rename", "delete", "settings"]
        ):
            case "type":
                texts[str(path)] = module(chance, names)
            case "save":
                path.write_text(module(chance, names))
            case "close":
                texts.pop(str(path), None)
            case "rename" if path.exists():
                path.replace(other)
            case "delete":
                path.unlink(missing_ok=True)
            case "settings":
                setting = chance.choice(["", "exclude = ['b.py']", "traced-functions = ['a.step']"])
                write(project, {"pyproject.toml": f"[tool.jaxlint]\n{setting}"})
        for name in chance.sample([str(p) for p in paths if p.exists() or str(p) in texts], 2):
            kept = session.lint(name, Configuration(Overrides()), dict(texts))
            cold = linter.lint_files([name], Configuration(Overrides()), texts)
            assert repr(kept.findings) == repr(cold.findings)
            codes |= {finding.code for finding in cold.findings}
    assert len(codes) > 1


def test_without_pygls_it_says_what_to_install(project):
    write(project, {"pygls.py": "raise ImportError('no pygls')"})
    done = run("jaxlint", "--server", cwd=project)
    assert (done.returncode, "`server` extra" in done.stderr) == (2, True)
