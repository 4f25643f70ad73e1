"""The project's other files, as far as a fix depends on them: what they define, and may set."""

import ast
import os
import re
from collections.abc import Collection, Iterator
from functools import cache, cached_property

from jaxlint.fixes.code import Code, NoFix
from jaxlint.project.files import Project
from jaxlint.syntax import queries
from jaxlint.syntax.scopes import Variable

_SETTERS = ("setattr", "delattr", "__setattr__", "patch", "object", "multiple")
_READERS = ("getattr", "hasattr", "dir", "print")
_ASSIGNED = (
    r"""[ \t]*(?:,\s*[\w.\[\]*"']*[ \t]*)*(?:\s*[)\]])*[ \t]*(?::[^=\n]*)?[-+*/%@&|^<>]*=(?!=)"""
)
_REFLECTS = re.compile(r"(?:setattr|delattr|patch\.\w+|vars|reload)\(\s*(\w+)|\.__dict__")
_FINDS_MODULES = ("sys.modules", "import_module", "__import__", "getmodule")
_GIVES_GLOBALS = ("__globals__", "f_globals")
_OPERATOR = re.compile(r"\bdef __r?(add|sub|mul|matmul|truediv|floordiv|mod|pow|and|x?or)__")


class Codebase:
    """Files are screened as text, and parsed only if they may matter."""

    def __init__(self, project: Project, named: Collection[str]) -> None:
        self._project = project
        self._named = named
        self.code = cache(self._parse)
        self.is_exposed = cache(self._is_exposed)
        self.has_operators = cache(self._has_operators)
        self._related = cache(self._find_related)
        self._owners = cache(lambda name: list(self._find_owners(name)))

    def _parse(self, path: str) -> Code:
        try:
            return Code(path, self._project.text(path))
        except (SyntaxError, ValueError):
            raise NoFix(f"this Python cannot parse {os.path.basename(path)}") from None

    @cached_property
    def _texts(self) -> dict[str, str]:
        paths = {*self._named, *self._project.files, *self._project.beside(self._named)}
        return {path: self._project.text(path) for path in sorted(paths)}

    def _matching(self, *words: str) -> Iterator[Code]:
        return (self.code(p) for p, text in self._texts.items() if any(w in text for w in words))

    def _importers(self, path: str) -> set[str]:
        return self._project.importers(self._texts)(path) - {path}

    def is_used_elsewhere(self, code: Code, word: str) -> bool:
        """Whether another file may take that name from this one."""
        return any(re.search(rf"\b{word}\b", self._texts[p]) for p in self._importers(code.path))

    def definition(self, code: Code, origin: str) -> tuple[Code, Variable, list[str]] | None:
        """The project's variable that an imported path leads to, and the rest of the path."""
        level = len(origin) - len(origin.lstrip("."))
        parts, project = origin[level:].split("."), self._project
        location = project.resolve(code.path, "" if level else parts.pop(0), level)
        while location and parts:
            name, file = parts.pop(0), project.file_of(location)
            location = project.submodule(location, name)
            if file and re.search(rf"\b{name}\b", project.text(file)):
                home = self.code(file)
                variable = home.names.seen_from(home.module, name)
                is_itself = location and all(isinstance(b, ast.alias) for b in variable.bindings)
                if variable.bindings and not (is_itself and parts):
                    return home, variable, parts
        return None

    def methods(self, code: Code, name: str) -> Iterator[tuple[Code, ast.FunctionDef]]:
        """The methods of that name in a file, and in those that it imports."""
        for path in sorted(self._project.imported_beside([code.path])):
            if f"def {name}" in self._project.text(path):
                yield from ((self.code(path), m) for m in self.code(path).methods.get(name, ()))

    def related(self, code: Code, word: str) -> Iterator[Code]:
        """The files with that word, among those from which a value may get to this one."""
        paths = self._related(code.path)
        return (self.code(path) for path in paths if word in self._project.text(path))

    def _find_related(self, path: str) -> list[str]:
        users = [path, *self._importers(path)]
        return sorted({*users, *self._project.imported_beside(users)})

    def _has_operators(self, code: Code) -> bool:
        """Whether arithmetic with an array may run the project's code, and so give anything."""
        return any(_OPERATOR.search(self._project.text(p)) for p in self._related(code.path))

    @cached_property
    def changes_partials(self) -> bool:
        """Whether any file may write to the dict in which a `partial` keeps its keywords."""
        uses = (
            (c, u) for c in self._matching(".keywords") for u in c.attributes.get("keywords", ())
        )
        return any(_may_be_written(code, use) for code, use in uses)

    def sets_attribute(self, name: str) -> bool:
        """Whether any file sets an attribute of that name, other than on `self`."""
        return any(queries.dotted(owner) != "self" for _, owner in self._owners(name))

    def sets_global(self, name: str) -> bool:
        """Whether any file sets an attribute of that name on what may be a module."""
        return any(
            isinstance(owner, ast.Constant)
            or code.names.origin(owner)
            or (queries.dotted(owner) != "self" and self._finds_modules)
            for code, owner in self._owners(name)
        )

    def patches(self, path: str) -> bool:
        """Whether any file may replace that member of a library."""
        package, *names = path.split(".")
        owners = (pair for name in names for pair in self._owners(name))
        return package in self._reflected_packages or any(
            str(getattr(owner, "value", "") if isinstance(owner, ast.Constant) else "").startswith(
                f"{package}."
            )
            or code.names.origin(owner).partition(".")[0] == package
            for code, owner in owners
        )

    def _find_owners(self, name: str) -> Iterator[tuple[Code, ast.AST]]:
        """What an attribute is set on: an expression, or the text of a `mock.patch`."""
        assigned = re.compile(rf"""\.{name}\b(?:{_ASSIGNED}|\s+in\b|:|$)""", re.MULTILINE)
        for path, text in self._texts.items():
            if name not in text:
                continue
            is_quoted = f'{name}"' in text or f"{name}'" in text
            if assigned.search(text) or (is_quoted and ("setattr" in text or "patch" in text)):
                code = self.code(path)
                stores = (a for a in code.attributes.get(name, ()) if type(a.ctx) is not ast.Load)
                yield from ((code, store.value) for store in stores)
                for call in code.all(ast.Call) if is_quoted else ():
                    texts = [a.value for a in call.args[:2] if isinstance(a, ast.Constant)]
                    names = [str(text).rpartition(".")[2] for text in texts]
                    if name in names and queries.last_word(call.func) in _SETTERS:
                        yield code, call.args[0]

    @cached_property
    def unfreezes(self) -> bool:
        """Whether any file may get round a frozen class, to set what is not named in the text."""
        for code in self._matching("__dict__", "vars(", "__setattr__"):
            for node in (*code.attributes.get("__dict__", ()), *code.all(ast.Call)):
                match node:
                    case ast.Attribute(owner) | ast.Call(ast.Name("vars"), [owner]):
                        is_written = _may_be_written(code, node)
                    case ast.Call(ast.Attribute(attr="__setattr__"), [owner, name, _]):
                        is_written = not isinstance(name, ast.Constant)
                    case _:
                        continue
                if is_written and queries.dotted(owner) != "self":
                    return True
        return False

    @cached_property
    def _reflected_packages(self) -> set[str]:
        """The packages on whose modules something is set by a name that is not in the text."""
        found = set()
        for path, text in self._texts.items():
            words = {match[1] for match in _REFLECTS.finditer(text) if match[1]} - {"self"}
            if any(re.search(rf"import .*\b{word}\b", text) for word in words):
                code = self.code(path)
                for call in code.all(ast.Call):
                    is_open = len(call.args) > 1 and not isinstance(call.args[1], ast.Constant)
                    if is_open and queries.last_word(call.func) in _SETTERS:
                        found.add(code.names.origin(call.args[0]).partition(".")[0])
        return found

    @cached_property
    def _finds_modules(self) -> bool:
        return any(word in text for text in self._texts.values() for word in _FINDS_MODULES)

    @cached_property
    def _writes_to_any_module(self) -> bool:
        """Whether a file sets names that are not in its text on a module that it looks up."""
        for code in self._matching(*_GIVES_GLOBALS):
            uses = (use for name in _GIVES_GLOBALS for use in code.attributes.get(name, ()))
            if not all(_is_only_looked_into(code, use) for use in uses):
                return True
        for path, text in self._texts.items():
            if any(word in text for word in _FINDS_MODULES) and _REFLECTS.search(text):
                code = self.code(path)
                for node in (*code.all(ast.Call), *code.all(ast.Subscript)):
                    name = queries.dotted(node).removesuffix(".get")
                    if name.endswith(_FINDS_MODULES) and _is_reflected_on(code, node):
                        return True
        return False

    def _is_exposed(self, code: Code) -> bool:
        """Whether a module's globals may be set by names that are not in the text."""
        for call in code.all(ast.Call):
            name = call.func.id if isinstance(call.func, ast.Name) else ""
            is_top = not call.args and not code.enclosing(call)
            gives_them = name == "globals" or (name in ("vars", "locals") and is_top)
            if name in ("exec", "eval") or (gives_them and not _is_only_looked_into(code, call)):
                return True
        folder, file = os.path.split(code.path)
        stem = os.path.basename(folder) if file == "__init__.py" else os.path.splitext(file)[0]
        users = [*self._importers(code.path), code.path]
        return (
            self._writes_to_any_module
            or any(self._hands_on(path, stem) for path in users)
            or any(self._hands_on(c.path, "__main__") for c in self._matching("import __main__"))
        )

    def _hands_on(self, path: str, module: str) -> bool:
        """Whether a file does more with a module than to name its members."""
        text, word = self._project.text(path), re.escape(module)
        names = "|".join([word, *re.findall(rf"\b{word}\s+as\s+(\w+)", text)])
        beyond_imports = re.sub(r"(?m)^\s*(?:from|import) [^;\n]*", "", text)
        if not re.search(rf"\b(?:{names})\b(?!\.[^_])", beyond_imports):
            return False
        code = self.code(path)
        for node in (*code.all(ast.Name), *code.all(ast.Attribute)):
            if code.names.origin(node).rpartition(".")[2] == module:
                match code.parents[node]:
                    case ast.Attribute(attr=name) if name != "__dict__":
                        continue
                    case ast.Call(func) if func is node or queries.dotted(func) in _READERS:
                        continue
                return True
        return False


def _is_only_looked_into(code: Code, namespace: ast.AST) -> bool:
    match code.parents[namespace]:
        case ast.Subscript(ctx=ast.Load()) | ast.Compare() | ast.Attribute(attr="get" | "items"):
            return True
    return False


def _may_be_written(code: Code, namespace: ast.AST) -> bool:
    match code.parents[namespace]:
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(attr="update") | ast.AugAssign():
            return True
        case ast.Assign([ast.Name() as alias]) if not isinstance(namespace, ast.Name):
            return any(_may_be_written(code, read) for read in code.names.of(alias).reads)
    return False


def _is_reflected_on(code: Code, module: ast.AST) -> bool:
    match code.parents[module]:
        case ast.Attribute(attr=name):
            return name in ("__dict__", "__setattr__")
        case ast.Call(func, [first, *_]) if first is module:
            return queries.last_word(func) in (*_SETTERS, "vars", "reload")
        case ast.Assign([ast.Name() as target]) if not isinstance(module, ast.Name):
            return any(_is_reflected_on(code, read) for read in code.names.of(target).reads)
    return False
