"""Time the language server through a real client, and weigh it after many edits."""

import asyncio
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import psutil

from jaxlint.project.disk import Disk
from jaxlint.project.files import Project

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from editor import Editor, started

FILES = 41
_REPEATS = 3
_BETWEEN_KEYS = 0.1
_HARMLESS = "\n\ndef added(xs):\n  for x in xs:\n    print(x, {})\n"
_FAULT = "\n\ndef added(x):\n  import jax\n  for _ in range(99):\n    jax.jit(lambda: x)()\n"


def _names(folder: Path, count: int = FILES) -> tuple[list[str], list[str]]:
    """Files at even steps through the corpus, and the ten that are imported most."""
    files = sorted(map(str, folder.rglob("*.py")))
    project = Project(str(folder), Disk(), files=files)
    imported = Counter(other for file in files for other in sorted(project.imported_by(file)))
    step = len(files) / count
    spread = [files[int((number + 0.5) * step)] for number in range(count)]
    return spread, [file for file, _ in imported.most_common(10)]


async def _settled(editor: Editor, name: str, text: str) -> float:
    await asyncio.sleep(_BETWEEN_KEYS)
    start = time.perf_counter()
    editor.type(name, text)
    await editor.diagnostics(name)
    return time.perf_counter() - start


async def _shown(editor: Editor, name: str, text: str) -> float:
    """Until the fault on the last line has its diagnostic."""
    await asyncio.sleep(_BETWEEN_KEYS)
    start, published = time.perf_counter(), editor.published[editor.uri(name)]
    editor.type(name, text)
    while not any(d.range.start.line == text.count("\n") - 1 for d in published[-1].diagnostics):
        editor.news.clear()
        await asyncio.wait_for(editor.news.wait(), 60)
    return time.perf_counter() - start


async def _of_file(editor: Editor, name: str) -> tuple[float, float]:
    text = Path(name).read_text()
    await _settled(editor, name, text)
    settled = [await _settled(editor, name, text + _HARMLESS.format(n)) for n in range(_REPEATS)]
    shown = await _shown(editor, name, text + _FAULT)
    editor.close(name)
    return statistics.median(settled), shown


def times(
    folder: Path, between: Callable[[], object], count: int
) -> list[tuple[str, float, float | None]]:
    """Each row's title, seconds and target. `between` is called after every few files."""

    async def of_files(editor: Editor, names: list[str]) -> list[tuple[float, float]]:
        found = []
        for number, name in enumerate(names):
            found.append(await _of_file(editor, name))
            if number % 7 == 0:
                between()
        return found

    async def measure() -> list[list[tuple[float, float]]]:
        async with started(folder) as editor:
            return [await of_files(editor, some) for some in _names(folder, count)]

    spread, imported = (list(zip(*some, strict=True)) for some in asyncio.run(measure()))
    return [
        (
            f"server, median of {count} files: a new fault shows",
            statistics.median(spread[1]),
            0.05,
        ),
        ("the same: the diagnostics of an edit are final", statistics.median(spread[0]), 0.05),
        ("server, worst of the 10 most imported: a new fault shows", max(imported[1]), 0.25),
        ("the same: the diagnostics of an edit are final", max(imported[0]), 0.25),
    ]


def memory(folder: Path) -> list[int]:
    """After 100 and 1,000 edits, which go round five files. Each is linted to the end."""

    async def measure() -> list[int]:
        names, sizes = _names(folder)[0][2:7], []
        async with started(folder) as editor:
            [server] = psutil.Process().children()
            for number in range(1, 1001):
                name = names[number % len(names)]
                await _settled(editor, name, Path(name).read_text() + _HARMLESS.format(number))
                editor.close(name)
                sizes += [server.memory_info().rss] * (number in (100, 1000))
        return sizes

    return asyncio.run(measure())
