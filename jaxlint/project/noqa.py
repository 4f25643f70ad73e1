"""`# noqa` comments. One with a list hides only the codes that it names, as in ruff."""

import io
import re
import tokenize
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate

_NOQA = r"noqa\b(?:[ \t]*:[ \t]*(?P<listed>[^\s#][^#\n]*)|[ \t]+(?P<codes>[A-Z]+\d+\b[^#\n]*))?"
_INLINE = re.compile(rf"# {_NOQA}", re.IGNORECASE)
_WHOLE_FILE = re.compile(rf"# flake8[:=][ \t]*{_NOQA}", re.IGNORECASE)
_CODES = re.compile(r"(?:(?:[A-Za-z]+\d+|JXL)\b[,\s]*)*")


def may_hide(text: str, code: str) -> bool:
    """Whether anything in a text looks like a comment that hides a finding of that code."""
    found = (one for pattern in (_INLINE, _WHOLE_FILE) for one in pattern.finditer(text))
    return any(_covers(one, code) for one in found)


def _codes(comment: re.Match[str]) -> str | None:
    """The codes at the start of its list, or None if it has no list."""
    listed = comment["listed"] or comment["codes"]
    found = listed and _CODES.match(listed)
    return found[0].rstrip(", \t") if found else None


def _covers(comment: re.Match[str], code: str) -> bool:
    codes = _codes(comment)
    return codes is None or code.startswith(tuple(re.findall(r"\w+", codes)))


class Suppressions:
    def __init__(self, text: str) -> None:
        self._text = text
        self._are_possible = "noqa" in text.lower()

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self._lines), initial=0))

    @cached_property
    def _tokens(self) -> list[tokenize.TokenInfo]:
        """The comments and the ends of lines."""
        wanted, found = (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE), []
        with suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens(io.StringIO(self._text).readline):
                found += [token] * (token.type in wanted)
        return found

    @cached_property
    def _comments(self) -> dict[int, tokenize.TokenInfo]:
        return {token.start[0]: token for token in self._tokens if token.type == tokenize.COMMENT}

    @cached_property
    def _ends(self) -> dict[int, int]:
        """For each line, the last of those that a backslash or a long string joins it to."""
        ends: dict[int, int] = {}
        for last in (token.end[0] for token in self._tokens if token.type != tokenize.COMMENT):
            ends.update(dict.fromkeys(range(len(ends) + 1, last + 1), last))
        return ends

    @cached_property
    def _whole_file(self) -> list[re.Match[str]]:
        alone = (one for one in self._comments.values() if not one.line[: one.start[1]].strip())
        return [found for one in alone if (found := _WHOLE_FILE.match(one.string))]

    def _inline(self, line: int) -> list[re.Match[str]]:
        comment = self._comments.get(line)
        return list(_INLINE.finditer(self._lines[line - 1], comment.start[1])) if comment else []

    def hides(self, code: str, line: int) -> bool:
        if not self._are_possible:
            return False
        comments = [*self._whole_file, *self._inline(self.line_for_comment(line))]
        return any(_covers(comment, code) for comment in comments)

    def line_for_comment(self, line: int) -> int:
        return self._ends.get(line, line)

    def addition(self, line: int, codes: Sequence[str]) -> tuple[int, int, str]:
        """The offsets and the text that add codes to a line's `noqa`, or give it one."""
        text, start = self._lines[line - 1], self._starts[line - 1]
        for found in self._inline(line):
            if found["listed"] and (listed := _codes(found)):
                at = start + found.start("listed") + len(listed)
                return at, at, "".join(f", {code}" for code in codes)
        return start + len(text.rstrip()), start + len(text), f"  # noqa: {', '.join(codes)}"
