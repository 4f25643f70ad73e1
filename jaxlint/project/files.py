"""The files of one project: read and found by their import names, each only once."""

import functools
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar, cast

from jaxlint.analysis import library
from jaxlint.ecosystem import ECOSYSTEM
from jaxlint.errors import SourceError
from jaxlint.project import imports
from jaxlint.project.disk import Disk
from jaxlint.project.reading import read_source
from jaxlint.project.source import Source

_DOTTED_WITHOUT_ALIAS = re.compile(r"(?<![\w.])\w++\.[\w.]++(?!\s+as\b)")
"""`import a.b` binds `a`, and so gives access to all that `a` holds."""
_LOADS_BY_PATH = "DEFINE_config_file"
"""The one call whose model runs a file that no import names."""
_DEEPEST_PACKAGE = 30
_LARGEST_SETTINGS = 100_000
_NEVER_READ = frozenset({"jax", "jaxlib", "numpy"})
_INSTALLED = ("site-packages", "dist-packages")

T = TypeVar("T")


def per_file(work: Callable[["Project", str], T]) -> Callable[["Project", str], T]:
    """Remember what is worked out from one file's text, until that changes."""

    def remembered(project: "Project", path: str) -> T:
        known = project.derived.get(path) or project.derived.setdefault(path, {})
        return cast(
            T, known[work] if work in known else known.setdefault(work, work(project, path))
        )

    return remembered


class Project:
    def __init__(
        self, root: str | None, disk: Disk, alone: bool = False, files: Collection[str] = ()
    ) -> None:
        """A project that is `alone` imports no file."""
        self.root = root
        self.errors: dict[str, SourceError] = {}
        self.disk = disk
        self._alone = alone
        self.files = files
        """All that lie under the root, named or not."""
        self._sources: dict[str, Source | None] = {}
        self.derived: dict[str, dict[object, Any]] = {}
        self._search_path = functools.cache(self._folders_searched_from)
        self._absolute = functools.cache(self._find_absolute)
        self.submodule = functools.cache(self._submodule)
        self.file_of = functools.cache(self._file_of)

    def follow(self, texts: Mapping[str, str], files: Collection[str]) -> bool:
        """Forget the files that have changed. If any has come or gone, this is of no more use."""
        changes = self.disk.follow(texts)
        if files != self.files or any(question != "read" for question, _ in changes):
            return False
        for path in (*(path for _, path in changes), *self.errors):
            self._sources.pop(path, None)
            self.derived.pop(path, None)
        self.errors = {}
        return True

    @per_file
    def _imports(self, path: str) -> list[imports.Statement]:
        return list(imports.statements(self.text(path)))

    @per_file
    def _words(self, path: str) -> set[str]:
        return imports.words(self._imports(path))

    def text(self, path: str) -> str:
        source = self.source(path)
        return source.text if source else ""

    def source(self, path: str) -> Source | None:
        if path not in self._sources:
            try:
                self._sources[path] = self._read(path)
            except SourceError as error:
                self._sources[path], self.errors[path] = None, error
        return self._sources[path]

    def _read(self, path: str) -> Source:
        try:
            content = self.disk.read(path)
        except OSError as error:
            raise SourceError(f"cannot read it: {error.strerror}") from None
        return read_source(path, content)

    def named_file(self, importer: str, name: str) -> tuple[str, str] | None:
        """A relative name is tried beside the code, and in each folder up to the root."""
        top = self.root or os.path.dirname(importer)
        for folder in (p for p in Path(importer).parents if p.is_relative_to(top)):
            path = os.path.normpath(folder / name)
            is_within = Path(path).is_relative_to(top) and "\0" not in path
            if is_within and not self._alone and self.disk.is_file(path):
                with suppress(OSError):
                    content = self.disk.read(path)
                    text = content if isinstance(content, str) else content.decode(errors="replace")
                    return (path, text) if len(text) <= _LARGEST_SETTINGS else None
        return None

    def beside(self, paths: Iterable[str]) -> list[str]:
        """With no root: the files that lie beside these, and so may import them."""
        folders = set() if self.root or self._alone else set(map(os.path.dirname, paths))
        names = ((folder, self.disk.listing(folder)) for folder in sorted(folders))
        return [os.path.join(f, name) for f, text in names for name in text.split("/") if name]

    def reaching_jax(self, paths: Iterable[str], extra: Iterable[str] = ()) -> set[str]:
        """Those of `paths` that may import JAX, directly or not. It errs towards yes."""
        return _spread(self._by_imported_word(paths), [*ECOSYSTEM, *extra])

    def imports_jax(self, path: str, extra: Iterable[str] = ()) -> bool:
        return not self._words(path).isdisjoint([*ECOSYSTEM, *extra])

    def importers(self, paths: Iterable[str]) -> Callable[[str], set[str]]:
        """Tells those of `paths` that may import a file, or take its names through a package."""
        index = self._by_imported_word(paths)

        def of(path: str) -> set[str]:
            found = {other for word in _names_of(path) for other in index.get(word, ())}
            packages = [other for other in found if other.endswith("__init__.py")]
            for package in packages:
                more = {other for word in _names_of(package) for other in index.get(word, ())}
                packages += [other for other in more - found if other.endswith("__init__.py")]
                found |= more
            return found

        return of

    def dependents(self, paths: Iterable[str], among: Iterable[str]) -> set[str]:
        """`paths`, and those `among` the others from which the linker could load one of them.

        It loads only what an import leads to, and what lies in the folder of that. A file that
        loads another by its path may load any.
        """
        importers: dict[str, list[str]] = {}
        found = set(paths)
        for path in self.imported_beside(among):
            for location in self._locations_imported_by(path):
                importers.setdefault(location, []).append(path)
            if _LOADS_BY_PATH in self.text(path):
                found.add(path)
        stack = [path.removesuffix(".py") for path in found]
        while stack:
            location = stack.pop()
            new = set(importers.pop(location, ())) - found
            found |= new
            stack += (path.removesuffix(".py") for path in new)
            if (folder := os.path.dirname(location)) != location:
                stack.append(folder)
        return found

    def _by_imported_word(self, paths: Iterable[str]) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for path in paths:
            for word in self._words(path):
                index.setdefault(word, []).append(path)
        return index

    @per_file
    def imported_by(self, path: str) -> set[str]:
        return set(filter(None, map(self.file_of, self._locations_imported_by(path))))

    @per_file
    def _locations_imported_by(self, path: str) -> set[str]:
        found = (self._locations(path, statement) for statement in self._imports(path))
        return {location for some in found for location in some if location}

    def outermost_package(self, path: str) -> str:
        """Its folder, or `path` itself for a file that is in no package."""
        while (folder := os.path.dirname(path)) != path and self._is_package(folder):
            path = folder
        return path

    def imported_beside(self, paths: Iterable[str]) -> set[str]:
        """`paths`, and the files that they may import, directly or not."""
        found, stack = set(paths), list(paths)
        while stack:
            for file in self.imported_by(stack.pop()):
                if file not in found:
                    found.add(file)
                    stack.append(file)
        return found

    def _locations(self, path: str, statement: imports.Statement) -> Iterator[str | None]:
        package, listed = statement
        names = re.findall(r"[\w.]+", listed)
        level = len(package) - len(package.lstrip("."))
        if package and not level and not self.resolve(path, package, 0):
            return
        if package:
            names = [package, *(f"{package}.{name}" for name in names)]
        else:
            for name in _DOTTED_WITHOUT_ALIAS.findall(listed):
                names += accumulate(name.split(".")[:_DEEPEST_PACKAGE], "{}.{}".format)
        for name in names:
            yield self.resolve(path, name.lstrip("."), level)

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
        found = self._absolute(folder, module, "")
        # A script `optim.py` that imports `optim` means another, but a package means itself.
        is_itself = found and f"{found}.py" == importer
        if is_itself:
            return self._absolute(folder, module, importer)
        return found or self._find_elsewhere(importer, parts)

    def _find_elsewhere(self, importer: str, parts: list[str]) -> str | None:
        """The project's only package of that name, which is presumably installed.

        A lone module is only in reach of a file that changes its search path.
        """
        match self._top_level.get(parts[0]):
            case [top] if not library.is_described(parts[0]) and f"{top}.py" != importer:
                if self._is_package(top) or "sys.path" in self.text(importer):
                    return self._descend(top, parts[1:])
        return None

    @functools.cached_property
    def _top_level(self) -> dict[str, list[str]]:
        """Where the packages and modules that lie in no package are, by name."""
        packages = {os.path.dirname(f) for f in self.files if f.endswith(f"{os.sep}__init__.py")}
        modules = {file.removesuffix(".py") for file in self.files if file.endswith(".py")}
        found: dict[str, list[str]] = {}
        for location in packages | modules:
            folder, name = os.path.split(location)
            if folder not in packages:
                found.setdefault(name, []).append(location)
        return found

    def _find_absolute(self, folder: str, module: str, except_for: str) -> str | None:
        parts = module.split(".")
        # A module or folder that merely shares a library's name is not that library.
        famous = library.is_described(parts[0])
        for base in self._search_path(folder):
            top = os.path.join(base, parts[0])
            own = (folder + os.sep).startswith(top + os.sep)
            if (os.path.basename(base) in _INSTALLED or base == self._above_root) and not own:
                continue
            if famous and not (self._is_package(top) and not self._is_package(base)):
                continue
            if (location := self._descend(base, parts)) and self.file_of(location) != except_for:
                return location
        return None

    @property
    def _above_root(self) -> str | None:
        return os.path.dirname(self.root) if self.root else None

    def _folders_searched_from(self, folder: str) -> list[str]:
        """Where an absolute import may lead, likeliest first."""
        bases = [os.path.dirname(self.outermost_package(os.path.join(folder, "__init__.py")))]
        if self.root:
            above = [str(p) for p in Path(folder).parents if p.is_relative_to(self.root)]
            bases += [self.root, os.path.join(self.root, "src"), *above, os.path.dirname(self.root)]
        return list(dict.fromkeys([*bases, folder]))

    def _is_package(self, folder: str) -> bool:
        return self.disk.is_file(os.path.join(folder, "__init__.py"))

    def _descend(self, location: str, parts: list[str]) -> str | None:
        for part in parts:
            inner = self.submodule(location, part)
            if inner is None:
                return None
            location = inner
        return location

    def _submodule(self, location: str, name: str) -> str | None:
        inner = os.path.join(location, name)
        exists = not self._alone and (
            self.disk.is_file(f"{inner}.py") or self.disk.is_folder(inner)
        )
        return inner if exists else None

    def _file_of(self, location: str) -> str | None:
        candidates = (os.path.join(location, "__init__.py"), f"{location}.py")
        return next((file for file in candidates if self.disk.is_file(file)), None)


def _spread(importers: dict[str, list[str]], words: list[str]) -> set[str]:
    found: set[str] = set()
    while words:
        for path in importers.pop(words.pop(), ()):
            if path not in found:
                found.add(path)
                words += _names_of(path)
    return found


def _names_of(path: str) -> tuple[str, ...]:
    """The words by which a file is imported."""
    folder, name = os.path.split(path)
    return (
        (os.path.basename(folder), ".") if name == "__init__.py" else (os.path.splitext(name)[0],)
    )
