"""Growing strings that a regular expression matches."""

import functools
import importlib
import re
import string
import warnings
from random import Random
from typing import Any

# The standard library has no public parser; this one has kept its shape since Python 3.11.
PARSER = importlib.import_module("re._parser")
CATEGORIES = {
    "CATEGORY_DIGIT": string.digits * 4 + "\u0663",
    "CATEGORY_SPACE": "   \t\n",
    "CATEGORY_WORD": string.ascii_letters + string.digits + "_\u00e9",
}
ANYTHING = "abcxyzABC019 .-_"


def grow(pattern: str, rng: Random) -> str:
    """Lookarounds are ignored, so the result may narrowly fail to match. That is of use too."""
    return _grow(_parsed(pattern), rng, {})


@functools.lru_cache(maxsize=256)
def _parsed(pattern: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _plain(PARSER.parse(pattern))
    except (re.error, RecursionError, OverflowError):
        return []


def _plain(parsed: Any) -> Any:
    """In lists and names, which are far quicker to walk than the parser's own classes."""
    if isinstance(parsed, PARSER.SubPattern | list | tuple):
        return [*map(_plain, parsed)]
    return parsed if parsed is PARSER.MAXREPEAT else getattr(parsed, "name", parsed)


def _grow(parts: Any, rng: Random, groups: dict[int, str]) -> str:
    return "".join([_part(kind, data, rng, groups) for kind, data in parts])


def _part(kind: str, data: Any, rng: Random, groups: dict[int, str]) -> str:
    match kind:
        case "LITERAL":
            return chr(data)
        case "IN" if data[0][0] != "NEGATE":
            return _grow([rng.choice(data)], rng, groups)
        case "RANGE":
            return chr(rng.choice((data[0], data[1], rng.randint(*data), rng.randint(*data))))
        case "CATEGORY":
            return rng.choice(CATEGORIES.get(data, ANYTHING))
        case "ANY" | "NOT_LITERAL" | "IN":
            return rng.choice(ANYTHING)
        case "BRANCH":
            return _grow(rng.choice(data[1]), rng, groups)
        case "SUBPATTERN":
            groups[data[0]] = _grow(data[3], rng, groups)
            return groups[data[0]]
        case "ATOMIC_GROUP":
            return _grow(data, rng, groups)
        case "GROUPREF":
            return groups.get(data, "")
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, inner = data
            extra = rng.choice((0, 1, 1, 2, 3, 12) if len(inner) == 1 else (0, 1, 1, 2))
            return "".join(_grow(inner, rng, groups) for _ in range(min(most, least + extra, 100)))
    return ""
