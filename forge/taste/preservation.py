"""What people wrote for other people, and a rewrite must keep or is given back."""

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from forge.document import indent_of
from forge.lines import Line, logical_lines
from forge.taste.comments import DIRECTIVE, comment_losses, lost_comments
from forge.taste.comments import SURVIVING_SHARE as SURVIVING_SHARE
from forge.taste.comments import WORDS_OF_SYNTAX as WORDS_OF_SYNTAX
from forge.taste.losses import Loss
from ouroboros.syntax import source

__all__ = ["DIRECTIVE", "lost", "lost_comments", "restored"]

Owner = ast.Module | ast.ClassDef | source.FunctionNode
MOST_MENDS = 100
"""Each mend reads the file again, and a rewrite that needs more is past mending."""


def lost(before: str, after: str) -> str | None:
    """The first thing that was lost, if any."""
    return next((loss.complaint for loss in _losses(before, after)), None)


def restored(before: str, after: str) -> str:
    """The rewrite, with all that it lost put back wherever its place is certain."""
    tried: set[Loss] = set()
    for _ in range(MOST_MENDS):
        loss = next(
            (x for x in _losses(before, after) if x.rows is not None and x not in tried), None
        )
        if loss is None:
            break
        tried.add(loss)
        try:
            source.parse(mended := loss.mended(after))
        except source.Unreadable:
            continue
        after = mended
    return after


def _losses(before: str, after: str) -> Iterator[Loss]:
    checks = (comment_losses, _of_definitions, _asserts, _spellings)
    return chain.from_iterable(check(before, after) for check in checks)


def _of_definitions(before: str, after: str) -> Iterator[Loss]:
    """A docstring or a hint may go with what it is on."""
    old, new = (dict(_owners(source.shared_tree(text), ())) for text in (before, after))
    for names, was in old.items():
        if (now := new.get(names)) is not None:
            private = any(map(source.is_private, names))
            yield from _docstrings(was, now, private, before, after)
            yield from _variables(was, now, before, after)
            if isinstance(was, source.FunctionNode) and isinstance(now, source.FunctionNode):
                yield from _parameters(was, now, private, before, after)


def _owners(owner: Owner, names: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Owner]]:
    yield names, owner
    seen = Counter[str]()
    for node in _statements(owner):
        if isinstance(node, ast.ClassDef | source.FunctionNode):
            seen[node.name] += 1
            yield from _owners(node, (*names, node.name + "#" * (seen[node.name] - 1)))


def _statements(parent: ast.AST) -> Iterator[ast.stmt]:
    """Those of its own scope."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.stmt):
            yield node
        if not isinstance(node, ast.expr | ast.ClassDef | source.FunctionNode):
            yield from _statements(node)


def _docstrings(was: Owner, now: Owner, private: bool, before: str, after: str) -> Iterator[Loss]:
    """A private function's may be reworded, as its code is."""
    old, new = (" ".join((ast.get_docstring(each) or "").split()) for each in (was, now))
    if not old or old == new or (private and new):
        return
    complaint = f"it drops or changes the docstring `{old}`"
    if not now.body:
        yield Loss(complaint)
        return
    line, first = _line_at(before, was.body[0]), _line_at(after, now.body[0])
    rows = range(first.first, first.last + 1 if new else first.first)
    # Not where it shares a line with the header, or has moved to another depth.
    depths = {was.body[0].col_offset, now.body[0].col_offset}
    same_depth = len(depths | {len(indent_of(each.text)) for each in (line, first)}) == 1
    yield Loss(complaint, rows, line.text) if same_depth else Loss(complaint)


def _parameters(
    was: source.FunctionNode, now: source.FunctionNode, private: bool, before: str, after: str
) -> Iterator[Loss]:
    """A private function's hints may change, as long as it has some."""
    old, new = _hints(was), _hints(now)
    for name, hint in old.items():
        if hint and name in new and new[name] != hint and not (private and new[name]):
            complaint = f"it drops or changes the hint `{name}: {hint}` of {was.name}"
            line, heir = _line_at(before, was), _line_at(after, now)
            alike = _unhinted(was) == _unhinted(now) and indent_of(line.text) == indent_of(
                heir.text
            )
            apart = was.body[0].lineno > line.last and now.body[0].lineno > heir.last
            rows = range(heir.first, heir.last + 1) if alike and apart else None
            yield Loss(complaint, rows, line.text)


def _hints(function: source.FunctionNode) -> dict[str, str]:
    arguments = (arg for arg in ast.walk(function.args) if isinstance(arg, ast.arg))
    hints = {arg.arg: arg.annotation for arg in arguments} | {"return": function.returns}
    return {name: ast.unparse(hint) if hint else "" for name, hint in hints.items()}


def _unhinted(function: source.FunctionNode) -> object:
    defaults = (*function.args.defaults, *function.args.kw_defaults)
    return type(function), [*_hints(function)], [each and ast.dump(each) for each in defaults]


def _variables(was: Owner, now: Owner, before: str, after: str) -> Iterator[Loss]:
    """In a function, a hint may go when its assignment is rewritten. Elsewhere it declares."""
    new = [*_statements(now)]
    hinted = {
        ast.unparse(n.target): ast.unparse(n.annotation)
        for n in new
        if isinstance(n, ast.AnnAssign)
    }
    plain = {ast.unparse(node): node for node in new if isinstance(node, ast.Assign)}
    assigned = {ast.unparse(target) for node in plain.values() for target in node.targets}
    for node in (each for each in _statements(was) if isinstance(each, ast.AnnAssign)):
        name, hint = ast.unparse(node.target), ast.unparse(node.annotation)
        complaint = f"it drops or changes the hint `{name}: {hint}`"
        heir = plain.get(f"{name} = {ast.unparse(node.value)}") if node.value else None
        if heir and name not in hinted:
            line = _line_at(after, heir)
            text = line.text.replace(f"{name} =", f"{name}: {hint} =", 1)
            yield Loss(complaint, range(line.first, line.last + 1), text)
        elif isinstance(was, source.FunctionNode) or hinted.get(name) == hint:
            continue
        elif name in assigned or name in hinted:
            yield Loss(complaint)


def _line_at(text: str, node: ast.stmt) -> Line:
    return next(line for line in logical_lines(text) if line.last >= node.lineno)


def _asserts(before: str, after: str) -> Iterator[Loss]:
    """One may be reworded with its code, so each that is gone needs a new one."""
    old, new = (
        {
            ast.unparse(node)
            for node in ast.walk(source.shared_tree(text))
            if isinstance(node, ast.Assert)
        }
        for text in (before, after)
    )
    for statement in sorted(old - new)[len(new - old) :]:
        yield Loss(f"it drops or changes `{statement}`")


def _spellings(before: str, after: str) -> Iterator[Loss]:
    old, new = (
        Counter(token.string for line in logical_lines(text) for token in line.literals)
        for text in (before, after)
    )
    added = {_value(spelling): spelling for spelling in new - old}
    for spelling in old - new:
        other = added.get(_value(spelling))
        differs = other and other.replace("'", '"') != spelling.replace("'", '"')
        if other and differs and not (new[spelling] and old[other]):
            yield _respelt(other, spelling, before, after)


def _respelt(other: str, spelling: str, before: str, after: str) -> Loss:
    complaint, untouched = (
        f"it spells {spelling} as {other}",
        {x.text for x in logical_lines(before)},
    )
    lines = (line for line in logical_lines(after) if line.text not in untouched)
    for token in (token for line in lines for token in line.literals if token.string == other):
        (first, start), (last, end) = token.start, token.end
        physical = source.lines_of(after)
        text = physical[first - 1][:start] + spelling + physical[last - 1][end:]
        return Loss(complaint, range(first, last + 1), text)
    return Loss(complaint)


def _value(spelling: str) -> str:
    node = source.parse(spelling).body[0]
    return (
        repr(node.value.value)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        else spelling
    )
