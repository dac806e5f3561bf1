"""Code that is not ours to rewrite: generated files, and what is marked `# ouroboros: keep`."""

import ast
import functools
import re

from forge.lines import comments_of, logical_lines
from ouroboros.syntax import source

KEEP = re.compile(r"#\s*ouroboros:\s*keep\b")
GENERATED = re.compile(
    r"(?im)\b(?:do not|don't|never) (?:edit|modify|change)\b|@generated|\bauto-?generated\b"
    r"|\b(?:automatically|machine)[ -]generated\b|^\W*(?:code |file )?generated (?:by|from|with)\b"
    r"|\b(?:file|module|code) (?:is|was|has been) generated\b"
)
DOCSTRING_HEAD = 400  # characters: a generator says so at the top


@functools.lru_cache(maxsize=16)
def kept_lines(text: str) -> list[range]:
    """The numbers of the lines that must stay as they are."""
    module = source.shared_tree(text)
    physical = source.lines_of(text)
    everything = [range(1, len(physical) + 1)]
    docstring = ast.get_docstring(module)
    code = logical_lines(text)[docstring is not None :]
    start = code[0].first if code else len(physical)
    header = [token.string for token in comments_of(text) if token.start[0] < start]
    if GENERATED.search("\n".join([*header, (docstring or "")[:DOCSTRING_HEAD]])):
        return everything
    kept = []
    for row in (token.start[0] for token in comments_of(text) if KEEP.search(token.string)):
        below = row
        while below <= len(physical) and physical[below - 1].lstrip().startswith("#"):
            below += 1
        span = _marked(module.body, row, below)
        if span is None and row < start:
            return everything
        kept.append(span or range(row, row + 1))
    return kept


def touches_kept(before: str, after: str) -> str | None:
    physical = source.lines_of(before)
    for span in kept_lines(before):
        if "".join(physical[span.start - 1 : span.stop - 1]) not in after:
            return f"lines {span.start} to {span.stop - 1} are generated, or marked to be kept"
    return None


def _marked(body: list[ast.stmt], row: int, below: int) -> range | None:
    """The function, class or top-level statement that holds a mark or comes right after it."""
    for node in body:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        span = range(first, (node.end_lineno or first) + 1)
        if row in span or below == first:
            inside = isinstance(node, ast.ClassDef) and row > node.lineno
            return (_marked(getattr(node, "body", []), row, below) if inside else None) or span
    return None
