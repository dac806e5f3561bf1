"""A source file as plain text, and the way back to its bytes."""

import codecs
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
