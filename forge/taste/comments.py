"""Comments that a rewrite drops. One that moved, was reworded or went with its code is no loss."""

import ast
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from forge.document import indent_of
from forge.lines import Key, Line, comments_of, logical_lines
from forge.taste.losses import Loss
from ouroboros.syntax import source

DIRECTIVE = re.compile(r"#\s*(noqa|pragma|type:|pylint:|pyright:|mypy:|ruff:|fmt:|nosec)", re.I)
SURVIVING_SHARE = 0.75
"""Of a line's names and literals: with that much of it in a new line, its code is not gone."""
RESTATED_SHARE = 0.5
"""Of a comment's words: with that much of it in a new comment or docstring, it was reworded."""
WORDS_OF_SYNTAX = {"if", "else", "return", "not", "and", "or", "in", "is", "for", "self", "try"}


def lost_comments(before: str, after: str) -> set[str]:
    old, new = ({token.string.rstrip() for token in comments_of(text)} for text in (before, after))
    return old - new


def comment_losses(before: str, after: str) -> Iterator[Loss]:
    missing, added = lost_comments(before, after), lost_comments(after, before)
    old = logical_lines(before)
    if not (missing or any(DIRECTIVE.search(c) for line in old for c in line.comments_beside)):
        return
    for line, heir in _heirs(old, logical_lines(after)):
        yield from _directive_losses(line, heir)
        if added.isdisjoint((*heir.comments_above, *heir.comments_beside)):
            above = [comment for comment in line.comments_above if comment in missing]
            beside = [c for c in line.comments_beside if c in missing and not DIRECTIVE.search(c)]
            if (above or beside) and not _is_restated([*above, *beside], before, after):
                yield _restored(heir, above, beside)
    attached = {
        comment for line in old for comment in (*line.comments_above, *line.comments_beside)
    }
    for comment in sorted(missing - attached):  # those that end the file
        yield Loss(f"it drops the comment `{comment}`")


def _directive_losses(line: Line, heir: Line) -> Iterator[Loss]:
    """A directive means something only on its own line of code."""
    kept = {found[1].lower() for each in heir.comments_beside for found in DIRECTIVE.finditer(each)}
    # On a rewritten line it may be needless, which mypy objects to as it does to a missing one.
    kept |= {"type:"} if heir.key != line.key else set()
    for comment in line.comments_beside:
        if (found := DIRECTIVE.search(comment)) and found[1].lower() not in kept:
            loss = Loss(f"it takes `{comment}` from its line")
            mendable = heir.first == heir.last and not heir.comments_beside
            text = f"{heir.text.rstrip()}  {comment}\n"
            yield Loss(loss.complaint, range(heir.first, heir.last + 1), text) if mendable else loss


def _restored(heir: Line, above: Sequence[str], beside: Sequence[str]) -> Loss:
    complaint, code = f"it drops the comment `{[*above, *beside][0]}`", heir.text
    if len(beside) == 1 and heir.first == heir.last and not heir.comments_beside:
        code, beside = f"{code.rstrip()}  {beside[0]}\n", []
    comments = "".join(f"{indent_of(heir.text)}{comment}\n" for comment in (*above, *beside))
    return Loss(complaint, range(heir.first, heir.last + 1), comments + code)


def _heirs(old: Sequence[Line], new: Sequence[Line]) -> Iterator[tuple[Line, Line]]:
    """Each line that has comments and lives on, with the line that it has become."""
    matcher = SequenceMatcher(None, [x.key for x in old], [x.key for x in new], autojunk=False)
    # By itself, a line such as `else:` or `return` matches by chance.
    blocks = [
        b for b in matcher.get_matching_blocks() if b.size > 1 or (b.size and _words(old[b.a].key))
    ]
    same = {block.a + n: block.b + n for block in blocks for n in range(block.size)}
    removed = [line for index, line in enumerate(old) if index not in same]
    added = [new[index] for index in sorted({*range(len(new))} - {*same.values()})]
    for index, line in enumerate(old):
        if line.comments_above or line.comments_beside:
            heir = new[same[index]] if index in same else _most_alike(line, removed, added)
            yield from [(line, heir)] if heir else []


def _most_alike(line: Line, removed: Sequence[Line], added: Sequence[Line]) -> Line | None:
    words = _words(line.key)
    heirs = [
        heir
        for heir in added
        if words and len(words & _words(heir.key)) >= SURVIVING_SHARE * len(words)
        # A new line that is more like another removed line is that one's heir.
        if _likeness(heir, line) >= max(_likeness(heir, other) for other in removed)
    ]
    comments = {*line.comments_above, *line.comments_beside}
    return max(
        heirs,
        key=lambda h: (len(comments & {*h.comments_above, *h.comments_beside}), _likeness(h, line)),
        default=None,
    )


def _likeness(one: Line, other: Line) -> float:
    ours, theirs = _words(one.key), _words(other.key)
    return len(ours & theirs) / (len(ours | theirs) or 1)


def _words(key: Key) -> set[str]:
    return {word for word in key if re.search(r"[\w'\"]", word)} - WORDS_OF_SYNTAX


def _is_restated(comments: Sequence[str], before: str, after: str) -> bool:
    words = set(re.findall(r"\w+", " ".join(comments).lower()))
    prose = (set(re.findall(r"\w+", text.lower())) for text in _prose(after) - _prose(before))
    return any(len(words & each) >= RESTATED_SHARE * len(words) for each in prose)


def _prose(text: str) -> set[str]:
    """Each block of comments, and each docstring."""
    lines = logical_lines(text)
    blocks = {
        " ".join(each) for line in lines for each in (line.comments_above, line.comments_beside)
    }
    statements = (node for node in ast.walk(source.shared_tree(text)) if isinstance(node, ast.Expr))
    return blocks | {str(n.value.value) for n in statements if isinstance(n.value, ast.Constant)}
