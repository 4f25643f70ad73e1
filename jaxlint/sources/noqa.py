"""`# noqa` comments, with the meaning that flake8 gives them."""

from __future__ import annotations

import io
import re
import tokenize

_INLINE = re.compile(r"# noqa(?::\s?(?P<codes>(?:[A-Z]+\d+(?:[,\s]+)?)+))?", re.IGNORECASE)
_WHOLE_FILE = re.compile(r"^\s*# flake8[:=]\s*noqa(?!:\s?[A-Z]+\d)", re.IGNORECASE | re.MULTILINE)


class Suppressions:
    def __init__(self, text: str) -> None:
        self._everything = bool(_WHOLE_FILE.search(text))
        self._lines = _searched_text(text) if "noqa" in text.lower() else {}

    def hides(self, code: str, line: int) -> bool:
        found = _INLINE.search(self._lines.get(line, ""))
        if found is None or self._everything:
            return self._everything
        codes = found.group("codes")
        return codes is None or code.startswith(tuple(re.findall(r"[A-Za-z]+\d+", codes)))


def _searched_text(text: str) -> dict[int, str]:
    """For each line, where its comment may be: a backslash or a long string joins lines."""
    lines = text.split("\n")
    searched = dict(enumerate(lines, 1))
    first = None
    try:
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            first = first or token.start[0]
            if token.type in (tokenize.NL, tokenize.NEWLINE):
                last = token.end[0]
                searched.update(
                    dict.fromkeys(range(first, last + 1), "\n".join(lines[first - 1 : last]))
                )
                first = None
    except (tokenize.TokenError, SyntaxError):
        pass
    return searched
