"""A source file as plain text, and the way back to its bytes."""

import difflib
import functools
import re
from collections import Counter
from dataclasses import dataclass

from ouroboros.syntax import source

WRAPPER = "class _:\n"


@dataclass(frozen=True)
class Document:
    data: bytes

    @functools.cached_property
    def text(self) -> str:
        """With no BOM, and with line feeds whatever the file has."""
        return re.sub(r"\r\n?", "\n", source.decode(self.data))

    def encode(self, text: str) -> bytes:
        """`text` in this file's encoding, with each untouched line ending as it did."""
        kept = source.lines_of(source.decode(self.data))
        endings = Counter(line[len(line.rstrip("\r\n")) :] for line in kept)
        newline = max(("\n", "\r\n", "\r"), key=endings.__getitem__)
        new = source.lines_of(text)
        lines = [line.replace("\n", newline) for line in new]
        matcher = difflib.SequenceMatcher(None, source.lines_of(self.text), new)
        for old, start, size in matcher.get_matching_blocks():
            lines[start : start + size] = kept[old : old + size]
        try:
            return "".join(lines).encode(source.encoding_of(self.data))
        except UnicodeEncodeError as error:
            raise source.Unreadable(f"has text that {error.encoding} cannot hold") from error


@dataclass(frozen=True)
class Excerpt:
    """One function, cut out of its file as a module of its own."""

    above: str
    body: str
    below: str

    @classmethod
    def of(cls, text: str, qualname: str) -> "Excerpt":
        function = functions_in(text)[qualname]
        lines = source.lines_of(text)
        first, last = function.first_line - 1, function.last_line
        return cls("".join(lines[:first]), "".join(lines[first:last]), "".join(lines[last:]))

    @property
    def indent(self) -> str:
        return indent_of(self.body)

    @property
    def code(self) -> str:
        return WRAPPER + self.body if self.indent else self.body

    def file_with(self, code: str) -> str:
        return self.above + code.removeprefix(WRAPPER) + self.below


@functools.lru_cache(maxsize=16)
def functions_in(text: str) -> dict[str, source.Function]:
    return source.functions(source.parse(text))


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t\f"))].rpartition("\f")[2]


def diff_of(path: str, before: str, after: str) -> str:
    old, new = source.lines_of(before), source.lines_of(after)
    lines = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}")
    ending = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + ending for line in lines)
