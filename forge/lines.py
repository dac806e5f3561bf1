"""Logical lines: how code is recognised again after it has moved or been laid out anew."""

import functools
import io
import tokenize
from collections import Counter
from dataclasses import dataclass

from ouroboros.syntax import source

Key = tuple[str, ...]
LAYOUT = {tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER}
PUNCTUATION = {"(", ")", ","}


@dataclass(frozen=True)
class Line:
    """A simple statement, or the header of a compound one."""

    text: str
    first: int
    last: int
    tokens: tuple[tokenize.TokenInfo, ...]
    comments_above: tuple[str, ...]
    comments_beside: tuple[str, ...]

    @functools.cached_property
    def key(self) -> Key:
        words = (token.string for token in self.tokens if token.string not in PUNCTUATION)
        return tuple("if" if word == "elif" else word for word in words)

    @functools.cached_property
    def literals(self) -> list[tokenize.TokenInfo]:
        return [token for token in self.tokens if token.type in (tokenize.STRING, tokenize.NUMBER)]


@functools.lru_cache(maxsize=64)
def tokens_of(text: str) -> tuple[tokenize.TokenInfo, ...]:
    try:
        return tuple(tokenize.generate_tokens(io.StringIO(text).readline))
    except (tokenize.TokenError, SyntaxError) as error:
        raise source.Unreadable(f"does not parse: {error}") from error


@functools.lru_cache(maxsize=64)
def logical_lines(text: str) -> tuple[Line, ...]:
    physical = source.lines_of(text)
    lines = []
    code: list[tokenize.TokenInfo] = []
    above: list[str] = []
    beside: list[str] = []
    for token in tokens_of(text):
        if token.type == tokenize.COMMENT:
            (beside if code else above).append(token.string.rstrip())
        elif token.type == tokenize.NEWLINE and code:
            first, last = code[0].start[0], token.start[0]
            whole = "".join(physical[first - 1 : last])
            lines.append(Line(whole, first, last, tuple(code), tuple(above), tuple(beside)))
            code, above, beside = [], [], []
        elif token.type not in (*LAYOUT, tokenize.NEWLINE):
            code.append(token)
    return tuple(lines)


def code_lines(text: str) -> int:
    """How many lines hold code, as the file is laid out. A docstring is no code."""
    code = (line for line in logical_lines(text) if line.literals != [*line.tokens])
    tokens = (token for line in code for token in line.tokens)
    return len({row for token in tokens for row in range(token.start[0], token.end[0] + 1)})


def keys_of(text: str) -> Counter[Key]:
    return Counter(line.key for line in logical_lines(text))


def comments_of(text: str) -> list[tokenize.TokenInfo]:
    return [token for token in tokens_of(text) if token.type == tokenize.COMMENT]
