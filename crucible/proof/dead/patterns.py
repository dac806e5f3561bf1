"""What the groups of a regular expression can hold."""

import functools
import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

MOST_ANSWERS = 16
"""Each is followed on a path of its own."""
AMBIGUOUS = re.compile(r"\[\[|--|&&|~~|\|\|")
"""Python warns that these may come to mean something else in a set."""
EMPTY: frozenset[str] | None = frozenset({""})
Pattern = tuple[str, int]
"""Its text and its flags."""


class Group(NamedTuple):
    name: str | None
    optional: bool
    answers: frozenset[str] | None
    """None if there are too many."""


@functools.lru_cache(maxsize=256)
def groups_of(pattern: str, flags: int) -> tuple[Group, ...] | None:
    """The whole match comes first. None if it is not a valid pattern."""
    if AMBIGUOUS.search(pattern):
        return None
    try:
        parsed = _parser.parse(pattern, flags)
    except (re.error, OverflowError):
        return None
    names = {number: name for name, number in parsed.state.groupdict.items()}
    found = {n: Group(names.get(n), True, None) for n in range(parsed.state.groups)}

    def note(number: int, items: Any, optional: bool, exact: bool) -> None:
        found[number] = Group(names.get(number), optional, _answers(items) if exact else None)

    def visit(items: Any, optional: bool, exact: bool) -> None:
        """A group under anything else, such as a lookahead, stays unknown."""
        for code, argument in items:
            if code.name == "SUBPATTERN":
                number, added, _, inner = argument
                inside = exact and not added & re.IGNORECASE
                if number:
                    note(number, inner, optional, inside)
                visit(inner, optional, inside)
            elif code.name == "BRANCH":
                for branch in argument[1]:
                    visit(branch, True, exact)
            elif code.name in ("MAX_REPEAT", "MIN_REPEAT"):
                visit(argument[2], optional or argument[0] == 0, exact)

    exact = not parsed.state.flags & re.IGNORECASE
    note(0, parsed, False, exact)
    visit(parsed, False, exact)
    return tuple(found.values())


def _answers(items: Any) -> frozenset[str] | None:
    found: frozenset[str] | None = EMPTY
    for code, argument in items:
        found = _joined(found, _answers_of_one(code.name, argument))
    return found


def _answers_of_one(code: str, argument: Any) -> frozenset[str] | None:
    match code:
        case "LITERAL":
            return frozenset({chr(argument)})
        case "AT":
            return EMPTY
        case "RANGE" if argument[1] - argument[0] < MOST_ANSWERS:
            return frozenset(map(chr, range(argument[0], argument[1] + 1)))
        case "IN":  # a negation or a category, such as the digits of all scripts, gives None
            return _united([_answers_of_one(each.name, inner) for each, inner in argument])
        case "BRANCH":
            return _united([_answers(branch) for branch in argument[1]])
        case "SUBPATTERN" if not argument[1] & re.IGNORECASE:
            return _answers(argument[3])
        case "MAX_REPEAT" | "MIN_REPEAT" if argument[1] <= MOST_ANSWERS:
            least, most, inner = argument
            once, repeats = _answers(inner), [EMPTY]
            for _ in range(most):
                repeats.append(_joined(repeats[-1], once))
            return _united(repeats[least:])
    return None


def _joined(heads: frozenset[str] | None, tails: frozenset[str] | None) -> frozenset[str] | None:
    if heads is None or tails is None:
        return None
    return _united([frozenset(head + tail for head in heads for tail in tails)])


def _united(sets: list[frozenset[str] | None]) -> frozenset[str] | None:
    every = frozenset(answer for each in sets for answer in each or ())
    return None if None in sets or len(every) > MOST_ANSWERS else every
