"""The files of one project: read, summarised and found by their import names, each only once."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from jaxlint.analysis import library, parsing
from jaxlint.analysis.summary import Summary
from jaxlint.errors import SourceError
from jaxlint.sources.notebook import read_notebook
from jaxlint.sources.source import Source, decode, normalise

_IMPORT = re.compile(
    r"\bfrom\s+([\w.]+)\s*import\s*(\([^)]*\)|(?:\\\n|.)*)|\bimport\s+((?:\\\n|.)*)"
)
_NEVER_READ = frozenset({"jax", "jaxlib", "numpy"})
_INSTALLED = ("site-packages", "dist-packages")


class Project:
    def __init__(
        self, root: str | None, texts: dict[str, str | bytes], alone: bool = False
    ) -> None:
        """`texts` stand in for files on disk. A project that is `alone` reads no other file."""
        self.root = root
        self.errors: dict[str, SourceError] = {}
        self._texts = texts
        self._alone = alone
        self._sources: dict[str, Source | None] = {}
        self._is_file = cache(os.path.isfile)
        self._is_folder = cache(os.path.isdir)
        self._search_path = cache(self._folders_searched_from)

    def source(self, path: str) -> Source | None:
        if path not in self._sources:
            try:
                self._sources[path] = self._read(path)
            except SourceError as error:
                self._sources[path], self.errors[path] = None, error
        return self._sources[path]

    def _read(self, path: str) -> Source:
        try:
            content = self._texts[path] if path in self._texts else Path(path).read_bytes()
        except OSError as error:
            raise SourceError(f"cannot read it: {error.strerror}") from None
        return read_source(path, content)

    def is_used_elsewhere(self, path: str, word: str) -> bool:
        """Whether a file that has been read, other than `path`, has that word in it."""
        others = (source.text for name, source in self._sources.items() if source and name != path)
        return any(re.search(rf"\b{word}\b", text) for text in others)

    def check_syntax(self, path: str) -> None:
        """Note an error in a file that does not have to be summarised."""
        try:
            if source := self.source(path):
                parsing.check_syntax(source.text)
        except SourceError as error:
            self.errors[path] = error

    def summary(self, path: str) -> Summary | None:
        source = self.source(path)
        if source is None:
            return None
        from jaxlint.analysis.lower import lower

        try:
            return lower(parsing.parse(source.text))[0]
        except SourceError as error:
            self.errors[path] = error
        return None

    def reaching_jax(self, paths: Iterable[str], extra: Iterable[str] = ()) -> set[str]:
        """Those of `paths` that may import JAX, directly or not. It errs towards yes."""
        importers: dict[str, list[str]] = {}
        for path in paths:
            source = self.source(path)
            for word in _imported_words(source.text) if source else ():
                importers.setdefault(word, []).append(path)
        found: set[str] = set()
        words = [*library.ECOSYSTEM, *extra]
        while words:
            for path in importers.pop(words.pop(), ()):
                if path not in found:
                    found.add(path)
                    file = Path(path)
                    words += (file.parent.name, ".") if file.stem == "__init__" else (file.stem,)
        return found

    def imported_beside(self, paths: Iterable[str]) -> set[str]:
        """`paths`, and the files that they may import, directly or not."""
        found, stack = set(paths), list(paths)
        while stack:
            source = self.source(path := stack.pop())
            for match in _IMPORT.finditer(source.text) if source else ():
                for file in self._files_imported_by(path, match):
                    if file not in found:
                        found.add(file)
                        stack.append(file)
        return found

    def _files_imported_by(self, path: str, statement: re.Match[str]) -> Iterator[str]:
        package, members, modules = statement.groups()
        names = re.findall(r"[\w.]+", modules or members or "")
        for name in [package, *(f"{package}.{n}" for n in names)] if package else names:
            level = len(package or "") - len((package or "").lstrip("."))
            location = self.resolve(path, name.lstrip("."), level)
            if location and (file := self.file_of(location)):
                yield file

    def resolve(self, importer: str, module: str, level: int) -> str | None:
        if self._alone:
            return None
        folder = os.path.dirname(importer)
        parts = module.split(".") if module else []
        if level:
            for _ in range(level - 1):
                folder = os.path.dirname(folder)
            return self._descend(folder, parts)
        if not parts or parts[0] in _NEVER_READ or parts[0] in sys.stdlib_module_names:
            return None
        # A module or folder that merely shares a library's name is not that library.
        famous = library.is_described(parts[0])
        for base in self._search_path(folder):
            top = os.path.join(base, parts[0])
            own = importer.startswith(top + os.sep)
            if (os.path.basename(base) in _INSTALLED or base == self._above_root) and not own:
                continue
            if famous and not (self._is_package(top) and not self._is_package(base)):
                continue
            if (location := self._descend(base, parts)) and self.file_of(location) != importer:
                return location
        return None

    @property
    def _above_root(self) -> str | None:
        return os.path.dirname(self.root) if self.root else None

    def _folders_searched_from(self, folder: str) -> list[str]:
        """Where an absolute import may lead, likeliest first."""
        outside = folder
        while self._is_package(outside) and os.path.dirname(outside) != outside:
            outside = os.path.dirname(outside)
        bases = [outside]
        if self.root:
            above = [str(p) for p in Path(folder).parents if p.is_relative_to(self.root)]
            bases += [self.root, os.path.join(self.root, "src"), *above, os.path.dirname(self.root)]
        return list(dict.fromkeys([*bases, folder]))

    def _is_package(self, folder: str) -> bool:
        return self._is_file(os.path.join(folder, "__init__.py"))

    def _descend(self, location: str, parts: list[str]) -> str | None:
        for part in parts:
            inner = self.submodule(location, part)
            if inner is None:
                return None
            location = inner
        return location

    def submodule(self, location: str, name: str) -> str | None:
        inner = os.path.join(location, name)
        exists = not self._alone and (self._is_file(f"{inner}.py") or self._is_folder(inner))
        return inner if exists else None

    def file_of(self, location: str) -> str | None:
        candidates = (os.path.join(location, "__init__.py"), f"{location}.py")
        return next((file for file in candidates if self._is_file(file)), None)


def read_source(path: str, content: str | bytes) -> Source:
    text = normalise(decode(content) if isinstance(content, bytes) else content)
    source = Source(path, text)
    if source.is_notebook:
        source = read_notebook(path, text, parsing.check_syntax)
    source.content = content if isinstance(content, bytes) else b""
    return source


def _imported_words(text: str) -> set[str]:
    """Every name in an import statement, and "." for `from . import`."""
    words: set[str] = set()
    for match in _IMPORT.finditer(text):
        words.update(re.findall(r"\w+", match.group()))
        if match.group(1) and not match.group(1).strip("."):
            words.add(".")
    return words
