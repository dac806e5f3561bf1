"""Laying out the lines that an agent changed as the target would, and no others."""

import ast
import functools
import re
import textwrap

from forge.document import indent_of
from forge.lines import Line, comments_of, logical_lines
from forge.taste.comments import DIRECTIVE
from forge.taste.style import Style
from ouroboros.syntax import source

FORMATTED_SHARE = 0.97
"""Black and ruff differ a little, so a formatted file may have a few lines that ruff would move."""


def lay_out(before: str, after: str, style: Style) -> str:
    after = _requoted(before, after, style)
    untouched, moved = _texts_of_lines(before)
    uses_formatter = _follows_formatter(before, style)
    physical = source.lines_of(after)
    for line, formatted in reversed(_beside_formatted(after, style)):
        too_long = any(len(part) > style.width for part in line.text.splitlines())
        is_new = textwrap.dedent(line.text) not in moved
        ragged = (is_new and line.last > line.first) or "\\\n" in line.text
        if line.text not in untouched and (uses_formatter or too_long or ragged):
            physical[line.first - 1 : line.last] = source.lines_of(formatted.text)
    return "".join(physical)


@functools.lru_cache(maxsize=8)
def _texts_of_lines(text: str) -> tuple[set[str], set[str]]:
    """As they stand, and without their indentation."""
    texts = {line.text for line in logical_lines(text)}
    return texts, {*map(textwrap.dedent, texts)}


def wrapped(before: str, after: str, style: Style) -> str:
    """With its new comments and docstrings wrapped, where a line of them is too long."""
    physical, known = source.lines_of(after), {*source.lines_of(before)}
    long = {
        n
        for n, line in enumerate(physical)
        if len(line.rstrip()) > style.width and line not in known
    }

    def fill(text: str, indent: str, mark: str = "") -> str:
        room = max(1, style.width - len(indent + mark))
        lines = textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
        return "".join(f"{indent}{mark}{line}\n" for line in lines)

    for row in _prose_rows(after) & long if long else ():
        physical[row] = fill(physical[row].strip(), indent_of(physical[row]))
    starts = {line.first - 1 for line in logical_lines(after)}
    for token in comments_of(after) if long else ():
        row, column = token.start[0] - 1, token.start[1]
        code, indent = physical[row][:column].rstrip(), indent_of(physical[row])
        if row in long and (row in starts or not code) and not DIRECTIVE.search(token.string):
            comment = fill(token.string.lstrip("# "), indent, "# ")
            physical[row] = f"{comment}{code}\n" if code else comment
    return "".join(physical)


def _prose_rows(text: str) -> set[int]:
    """The lines of docstrings that hold no example, counted from 0."""
    physical, rows = source.lines_of(text), set[int]()
    for node in ast.walk(source.shared_tree(text)):
        if isinstance(node, source.FunctionNode | ast.ClassDef) and ast.get_docstring(node):
            span = range(node.body[0].lineno - 1, node.body[0].end_lineno or 0)
            whole = "".join(physical[span.start : span.stop]).strip()
            if whole.startswith('"""') and whole.endswith('"""') and ">>>" not in whole:
                rows.update(span)
    return rows


def overlong(before: str, after: str, style: Style) -> str | None:
    lengths = {line.strip(): len(line) for line in sorted(before.splitlines(), key=len)}
    for line in after.splitlines():
        if len(line) > max(style.width, lengths.get(line.strip(), 0)):
            return f"a line is longer than {style.width} characters: {line.strip()}"
    return None


def _requoted(before: str, after: str, style: Style) -> str:
    """Give each plain string the quotes that it had, and a new one the file's usual quotes."""
    spellings = {token.string for line in logical_lines(before) for token in line.literals}
    physical = source.lines_of(after)
    for token in (token for line in logical_lines(after) for token in line.literals):
        (row, start), (_, end), inside = token.start, token.end, token.string[1:-1]
        if token.string in spellings or token.string[0] not in "'\"" or {*inside} & {*"'\"\n"}:
            continue
        line = physical[row - 1]
        if re.search(r"""(?i)\b(?:fr?|rf)["'].*\{[^}]*$""", line[:start]):
            continue  # inside an f-string, where the other quotes are needed
        quote = next((q for q in "\"'" if f"{q}{inside}{q}" in spellings), style.quote)
        physical[row - 1] = f"{line[:start]}{quote}{inside}{quote}{line[end:]}"
    return "".join(physical)


@functools.lru_cache(maxsize=8)
def _follows_formatter(text: str, style: Style) -> bool:
    same = sum(line.text == formatted.text for line, formatted in _beside_formatted(text, style))
    return same >= FORMATTED_SHARE * len(logical_lines(text))


@functools.lru_cache(maxsize=8)
def _beside_formatted(text: str, style: Style) -> list[tuple[Line, Line]]:
    """Each line with its formatted form, where only the layout differs."""
    formatted_as: dict[object, list[Line]] = {}
    for line in logical_lines(_formatted(text, style)):
        formatted_as.setdefault(_identity(line), []).append(line)
    lines = logical_lines(text)
    return [
        (line, formatted_as[_identity(line)].pop(0))
        for line in lines
        if formatted_as.get(_identity(line))
    ]


def _identity(line: Line) -> object:
    return indent_of(line.text), line.tokens[0].string, line.key, line.comments_beside


def _formatted(text: str, style: Style) -> str:
    options = [
        f"line-length = {min(style.width, 320)}",
        "format.quote-style = 'preserve'",
        "format.indent-style = 'tab'"
        if "\t" in style.indent
        else f"indent-width = {len(style.indent)}",
    ]
    return source.formatted(
        text, "--target-version=py37", *(f"--config={each}" for each in options)
    )
