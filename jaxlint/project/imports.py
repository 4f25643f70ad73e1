"""Find a text's imports without parsing it. Prose may pass for one, but never hides one."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_GAP = r"(?:[^\S\n]|\\\n)"
_KEYWORD = re.compile(r"import(?<!\w......)\b")
_FROM = re.compile(rf"from(?<!\w....)\b((?:{_GAP}*+\.)*+{_GAP}*+[\w.]*+){_GAP}*+\Z")
_WORD = r"(?!import\b)\w++"
_NAMES = re.compile(rf"{_GAP}*+\((?:{_WORD}|[\s,\\]++|#.*+)*+|(?:{_WORD}|[.,*]|{_GAP})*+")
_COMMENT = re.compile(r"#.*")


class Statement(NamedTuple):
    package: str
    """What follows `from`, if anything."""
    names: str


def statements(text: str) -> Iterator[Statement]:
    """Each `import` is read by itself, whatever those before it seemed to hold."""
    last = 0
    for keyword in _KEYWORD.finditer(text):
        start, end = keyword.span()
        source = _FROM.search(text, _start_of_line(text, start, last), start)
        names, last = _NAMES.match(text, end), end
        yield Statement(
            re.sub(r"[\s\\]", "", source[1]) if source else "",
            _COMMENT.sub("", names[0]) if names else "",
        )


def words(found: Iterable[Statement]) -> set[str]:
    """Every name in the statements, and "." for `from . import`."""
    taken: set[str] = set()
    for package, names in found:
        taken.update(re.findall(r"\w+", f"{package} {names}"))
        if package and not package.strip("."):
            taken.add(".")
    return taken


def _start_of_line(text: str, at: int, earliest: int) -> int:
    """A backslash joins two lines into one."""
    while (at := text.rfind("\n", earliest, at)) > earliest and text[at - 1] == "\\":
        pass
    return max(at, earliest)
