"""What people wrote for other people, and a rewrite must keep."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from forge.lines import Key, Line, comments_of, keys_of, logical_lines
from ouroboros import source

DIRECTIVE = re.compile(r"#\s*(noqa|pragma|type:|pylint:|pyright:|mypy:|ruff:|fmt:|nosec)", re.I)
SURVIVING_SHARE = 0.75
"""Of a line's names and literals: with that much of it in a new line, its code is not gone."""
WORDS_OF_SYNTAX = {"if", "else", "return", "not", "and", "or", "in", "is", "for", "self"}


def lost(before: str, after: str) -> str | None:
    """The first thing that was lost, if any."""
    checks = (_comments, _directives, _statements, _spellings)
    return next(chain.from_iterable(check(before, after) for check in checks), None)


def lost_comments(before: str, after: str) -> set[str]:
    old, new = ({token.string.rstrip() for token in comments_of(text)} for text in (before, after))
    return old - new


def _comments(before: str, after: str) -> Iterator[str]:
    missing = lost_comments(before, after)
    for line in logical_lines(before):
        comments = missing & {*line.comments_above, *line.comments_beside}
        if comments and _is_gone(line, before, after):
            missing -= comments
    dropped = (comment for comment in sorted(missing) if not _is_restated(comment, before, after))
    return (f"it drops the comment `{comment}`" for comment in dropped)


def _directives(before: str, after: str) -> Iterator[str]:
    """A directive means something only on its own line of code."""
    old, new = (Counter(_directed(text)) for text in (before, after))
    kept, keys = Counter(comment for _, comment in new - old), keys_of(after)
    for key, comment in old - new:
        line = next(line for line in logical_lines(before) if line.key == key)
        unchanged = keys[key] >= keys_of(before)[key]
        if unchanged or not (kept[comment] or keys[key] or _is_gone(line, before, after)):
            yield f"it takes `{comment}` from its line"


def _directed(text: str) -> Iterator[tuple[Key, str]]:
    for line in logical_lines(text):
        yield from ((line.key, c) for c in line.comments_beside if DIRECTIVE.search(c))


def _is_gone(line: Line, before: str, after: str) -> bool:
    old, new = keys_of(before), keys_of(after)
    if new[line.key] >= old[line.key]:
        return False
    words = _words(line.key)
    heirs = (key for key in new - old if len(words & _words(key)) >= SURVIVING_SHARE * len(words))
    # A new line that is more like another removed line is that one's heir.
    return not words or not any(
        _likeness(key, line.key) >= max(_likeness(key, other) for other in old - new)
        for key in heirs
    )


def _likeness(one: Key, other: Key) -> float:
    return len(_words(one) & _words(other)) / (len(_words(one) | _words(other)) or 1)


def _is_restated(comment: str, before: str, after: str) -> bool:
    """Whether all its words are in a new docstring, as when its block became a helper."""
    old, new = ({what for what, _ in _written(source.parse(text))} for text in (before, after))
    words = set(re.findall(r"\w+", comment.lower()))
    docstrings = (what.partition("`")[2] for what in new - old if what.startswith("the docstring"))
    return any(words <= set(re.findall(r"\w+", text.lower())) for text in docstrings)


def _words(key: Key) -> set[str]:
    return {word for word in key if re.search(r"[\w'\"]", word)} - WORDS_OF_SYNTAX


def _statements(before: str, after: str) -> Iterator[str]:
    old, new = source.parse(before), source.parse(after)
    # Only the changed functions count: a local's name may be another function's too.
    untouched = {ast.dump(function.node) for function in source.functions(old).values()}
    same = [f.node for f in source.functions(new).values() if ast.dump(f.node) in untouched]
    elsewhere = {node for function in same for node in ast.walk(function)}
    names = {n.id for n in ast.walk(new) if isinstance(n, ast.Name) and n not in elsewhere}
    names |= {f"def {node.name}" for node in ast.walk(new) if isinstance(node, source.FunctionNode)}
    kept = {what for what, _ in _written(new)}
    for what, owner in _written(old):
        if what not in kept and (owner is None or owner in names):
            yield f"it drops or changes {what}"


def _written(module: ast.Module) -> Iterator[tuple[str, str | None]]:
    """Docstrings, hints and asserts, each with the name that it may disappear with."""
    for node in ast.walk(module):
        match node:
            case ast.Assert():
                yield f"`{ast.unparse(node)}`", None
            case ast.Expr(ast.Constant(str(text))):
                yield f"the docstring `{' '.join(text.split())}`", None
            case ast.AnnAssign(target, hint):
                owner = target.id if isinstance(target, ast.Name) else None
                yield f"the hint `{ast.unparse(target)}: {ast.unparse(hint)}`", owner
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                owner = f"def {node.name}"
                arguments = (arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg))
                hints = {arg.arg: arg.annotation for arg in arguments} | {"return": node.returns}
                for name, given in hints.items():
                    if given:
                        yield f"the hint `{name}: {ast.unparse(given)}` of {node.name}", owner


def _spellings(before: str, after: str) -> Iterator[str]:
    old, new = (
        Counter(token.string for line in logical_lines(text) for token in line.literals)
        for text in (before, after)
    )
    added = {_value(spelling): spelling for spelling in new - old}
    for spelling in old - new:
        other = added.get(_value(spelling))
        differs = other and other.replace("'", '"') != spelling.replace("'", '"')
        if other and differs and not (new[spelling] and old[other]):
            yield f"it spells {spelling} as {other}"


def _value(spelling: str) -> str:
    node = source.parse(spelling).body[0]
    return (
        repr(node.value.value)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        else spelling
    )
