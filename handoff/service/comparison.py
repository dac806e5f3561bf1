"""Comparing a challenger's answer with two incumbents'. Where those two disagree is noise.

An answer is a tree: its status, its headers, and its body, which is JSON or else one text.
Noise hides as little as it can: a noisy field keeps its type, and a noisy text its other words.
"""

import json
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from handoff.service.messages import Request, Response

Place = tuple[str | int, ...]

WORDS = re.compile(r"""([\s<>"',;=&]+)""")
# These tell when and how an answer was sent. The body is compared itself.
UNCOMPARED = ("date", "content-length")
DEEPEST = 100


class Missing:
    def __repr__(self) -> str:
        return "(missing)"


class Decimal(str):
    """As it was written: 1.0 is not 1, and NaN is NaN."""


MISSING = Missing()


class Divergence(NamedTuple):
    """A place where the answers are not all alike."""

    place: Place
    word: int | None
    noise: bool
    incumbent: Any = None
    challenger: Any = None

    @property
    def field(self) -> str:
        """Such as `body.items[].id`."""
        return "".join("[]" if isinstance(p, int) else f".{p}" for p in self.place)[1:]


def compare(
    request: Request,
    first: Response,
    challenger: Response,
    second: Response,
    ignore: Sequence[str] = (),
) -> list[Divergence]:
    if first.status != second.status:
        return [Divergence(("status",), None, noise=True)]
    if challenger.status != first.status:
        return [Divergence(("status",), None, False, first.status, challenger.status)]
    spots = _spots((), _tree(first), _tree(challenger), _tree(second))
    return [spot for spot in spots if not any(_covers(rule, request, spot) for rule in ignore)]


def _covers(rule: str, request: Request, spot: Divergence) -> bool:
    """A rule is a field, after a path if it is meant for that alone. It covers what is inside."""
    path, _, field = rule.rpartition(" ")
    field = field.lower() if field.startswith("header.") else field
    pattern = ".*".join(map(re.escape, field.split("*"))) + r"(?:[.\[].*)?"
    return fnmatchcase(request.path, path or "*") and bool(re.fullmatch(pattern, spot.field))


def _tree(answer: Response) -> dict[str, Any]:
    headers: dict[str, Any] = {}
    for raw, value in answer.headers:
        if (name := raw.decode("latin-1").lower()) not in UNCOMPARED:
            headers.setdefault(name, []).append(value.decode("latin-1"))
    tree: dict[str, Any] = {"header": {name: "\n".join(v) for name, v in headers.items()}}
    if not answer.whole:
        return tree | {"body": MISSING}
    if "json" in tree["header"].get("content-type", ""):
        try:
            return tree | {
                "body": json.loads(answer.body, parse_float=Decimal, parse_constant=Decimal)
            }
        except (ValueError, RecursionError):
            pass
    return tree | {"body": answer.body.decode(errors="surrogateescape")}


def _spots(place: Place, first: Any, ours: Any, second: Any) -> Iterator[Divergence]:
    kind = type(first)
    if kind is not type(second):
        yield Divergence(place, None, noise=True)
    elif kind is not type(ours):
        yield Divergence(place, None, False, first, ours)
    elif kind is dict and len(place) < DEEPEST:
        yield from _in_objects(place, first, ours, second)
    elif kind is list and len(place) < DEEPEST:
        yield from _in_lists(place, first, ours, second)
    elif kind is str and not first == ours == second:
        yield from _in_texts(place, first, ours, second)
    elif first != second:
        yield Divergence(place, None, noise=True)
    elif first != ours:
        yield Divergence(place, None, False, first, ours)


def _in_objects(place: Place, *objects: dict[str, Any]) -> Iterator[Divergence]:
    first, ours, second = objects
    steady = first.keys() == second.keys()
    if not steady:
        yield Divergence((*place, "*"), None, noise=True)
    for key in {**first, **ours} if steady else [key for key in first if key in second]:
        yield from _spots((*place, key), *(each.get(key, MISSING) for each in objects))


def _in_lists(
    place: Place, first: list[Any], ours: list[Any], second: list[Any]
) -> Iterator[Divergence]:
    if len(first) != len(second):
        yield Divergence(place, None, noise=True)
    elif len(first) != len(ours):
        yield Divergence(place, None, False, first, ours)
    else:
        if first != second and sorted(map(repr, first)) == sorted(map(repr, second)):
            yield Divergence((*place, "(order)"), None, noise=True)
            first, ours, second = (sorted(each, key=repr) for each in (first, ours, second))
        for index, items in enumerate(zip(first, ours, second, strict=True)):
            yield from _spots((*place, index), *items)


def _in_texts(place: Place, *texts: str) -> Iterator[Divergence]:
    first, ours, second = (WORDS.split(text) for text in texts)
    if len(first) != len(second) or (len(first) == 1 and first != second):
        yield Divergence(place, None, noise=True)
        return
    steady = [index for index, word in enumerate(first) if word == second[index]]
    yield from (Divergence(place, i, True) for i, word in enumerate(first) if word != second[i])
    wrong = [index for index in steady if ours[index : index + 1] != [first[index]]]
    if len(ours) != len(first):  # all that follows has shifted
        wrong = wrong[:1] or [len(first)]
    for index in wrong:
        around = slice(max(0, index - 6), index + 7)
        yield Divergence(place, index, False, "".join(first[around]), "".join(ours[around]))
