"""A source file as plain text, and the way back to its bytes."""

import codecs
import difflib
import functools
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ouroboros import metrics
from ouroboros.records import Size
from ouroboros.syntax import source

WRAPPER = "class _:\n"


@dataclass(frozen=True)
class Document:
    data: bytes

    @functools.cached_property
    def text(self) -> str:
        """With no BOM, and with line feeds whatever the file has."""
        return _with_line_feeds(source.decode(self.data))

    def encode(self, text: str) -> bytes:
        """`text` in this file's encoding. Each untouched line keeps its bytes.

        Encoding it again would not do: cp932, for one, has two spellings of some characters.
        """
        bom = codecs.BOM_UTF8 if self.data.startswith(codecs.BOM_UTF8) else b""
        encoding = source.encoding_of(self.data).removesuffix("-sig")
        kept = self.data.removeprefix(bom).splitlines(keepends=True)
        endings = Counter(line[len(line.rstrip(b"\r\n")) :] for line in kept)
        newline = max((b"\n", b"\r\n", b"\r"), key=endings.__getitem__)
        old, new = source.lines_of(self.text), source.lines_of(text)
        if len(old) != len(kept):  # as in UTF-7, which can also spell a line break in letters
            raise source.Unreadable(f"has line breaks that {encoding} spells in another way")
        spelling = dict(zip(old, kept, strict=True))  # for the lines that moved
        try:
            lines = [
                spelling.get(line) or line.encode(encoding).replace(b"\n", newline) for line in new
            ]
        except UnicodeEncodeError as error:
            raise source.Unreadable(f"has text that {error.encoding} cannot hold") from error
        for before, after, size in difflib.SequenceMatcher(None, old, new).get_matching_blocks():
            lines[after : after + size] = kept[before : before + size]
        data = bom + b"".join(lines)
        if Document(data).text != _with_line_feeds(text):
            raise source.Unreadable(f"has text that {encoding} cannot hold")
        return data


def _with_line_feeds(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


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


class Difference(NamedTuple):
    """Two versions of a file, cut to the run of top-level statements in which they differ.

    Most checks need no more, and a file is often a hundred times as long as one function.
    """

    above: str
    before: str
    after: str
    below: str

    def file_with(self, after: str) -> str:
        return self.above + after + self.below


@functools.lru_cache(maxsize=16)
def difference(before: str, after: str) -> Difference:
    """Raises `source.Unreadable` if either version is."""
    old, new = source.lines_of(before), source.lines_of(after)
    same_above = _common_length(old, new)
    same_below = _common_length(old[same_above:][::-1], new[same_above:][::-1])
    # A statement owns the comments above it. An added line may belong to the one before it.
    body = source.shared_tree(before).body
    ends = [a.end_lineno or 0 for a, b in pairwise(body) if (a.end_lineno or 0) < b.lineno]
    start = max((end for end in ends if end < same_above), default=0)
    kept = len(old) - min((end for end in ends if end > len(old) - same_below), default=len(old))
    old_end, new_end = len(old) - kept, len(new) - kept
    parts = old[:start], old[start:old_end], new[start:new_end], old[old_end:]
    found = Difference(*map("".join, parts))
    try:
        source.shared_tree(found.before), source.shared_tree(found.after)
    except source.Unreadable:  # the whole may still parse, or has the right line to blame
        source.shared_tree(after)
        return Difference("", before, after, "")
    return found


def _common_length(these: list[str], those: list[str]) -> int:
    unequal = (
        at for at, (one, other) in enumerate(zip(these, those, strict=False)) if one != other
    )
    return next(unequal, min(len(these), len(those)))


def gain_of(before: str, after: str) -> Size:
    """By the one ordering's sizes, each of which is a sum over the top-level statements."""
    part = difference(before, after)
    # So that a string is a docstring, and a body is empty, only where the whole file has it so.
    above, below = ("pass\n" if each else "" for each in (part.above, part.below))
    old, new = (metrics.measure(above + each + below) for each in (part.before, part.after))
    return old - new


@functools.lru_cache(maxsize=16)
def functions_in(text: str) -> dict[str, source.Function]:
    return source.functions(source.shared_tree(text))


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t\f"))].rpartition("\f")[2]


def diff_of(path: str, before: str, after: str) -> str:
    old, new = source.lines_of(before), source.lines_of(after)
    lines = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}")
    ending = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + ending for line in lines)
