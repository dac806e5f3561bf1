"""One regular expression in the place of another.

The text that reaches it often comes through a parser or a key, where the search seldom finds the
one that tells them apart. So the two are tried by themselves, on texts that are grown from each and
then edited.
"""

import ast
import re
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from crucible.change.code import Code
from crucible.doubts.doubt import Doubt, Rewrite, Version
from crucible.inputs.variation.patterns import grow
from ouroboros.syntax.names import dotted, last_name

FINDING_ONE = ("match", "fullmatch", "search")
FINDING_ALL = ("findall", "finditer", "split", "sub", "subn")
GROWN, LONGEST, SECONDS = 150, 80, 0.2
EXTRA_CHARACTERS = "0a A_-.\n\u0663"


class Search(NamedTuple):
    method: str
    pattern: str
    flags: int


def other_patterns(rewrite: Rewrite) -> Iterator[Doubt]:
    before, after = ({*_searches(each)} for each in (rewrite.old, rewrite.new))
    for methods in (FINDING_ONE, FINDING_ALL):
        lost, gained = (
            [each for each in own if each.method in methods]
            for own in (before - after, after - before)
        )
        if len(lost) == len(gained) == 1 and (text := _telling(*lost, *gained)) is not None:
            pair = f"`{gained[0].pattern}` stands in the place of `{lost[0].pattern}`"
            yield Doubt(f"{pair}. They differ on {text!r}", "match the same texts as before")


def _telling(old: Search, new: Search) -> str | None:
    import regex  # unlike `re`, it can be given a time limit

    def answer(search: Search, text: str) -> object:
        pattern = patterns[search]
        if search.method in FINDING_ALL:
            return [each.span() for each in pattern.finditer(text, timeout=SECONDS)]
        found = getattr(pattern, search.method)(text, timeout=SECONDS)
        return found and (found.groups() if has_same_groups else ())

    try:
        flags = {
            e: sum(getattr(regex, f.name or "") for f in re.RegexFlag(e.flags)) for e in (old, new)
        }
        patterns = {each: regex.compile(each.pattern, flags[each]) for each in (old, new)}
        has_same_groups = patterns[old].groups == patterns[new].groups
        texts = sorted({*_texts(old.pattern), *_texts(new.pattern)}, key=lambda t: (len(t), t))
        return next((each for each in texts if answer(old, each) != answer(new, each)), None)
    except (regex.error, TimeoutError):
        return None  # the search is left to answer for it


def _texts(pattern: str) -> Iterator[str]:
    rng = Random(0)
    for text in (grow(pattern, rng)[:LONGEST] for _ in range(GROWN)):
        at, extra = rng.randint(0, len(text)), rng.choice(EXTRA_CHARACTERS)
        yield from (text, text + extra, extra + text, text * 2, text.swapcase())
        yield from (text[:at] + extra + text[at:], text[:at] + text[at + 1 :])


def _searches(version: Version) -> Iterator[Search]:
    """Those whose pattern and flags are written out."""
    for body in version.near.bodies:
        for call in (each for each in body.nodes if isinstance(each, ast.Call)):
            if (method := last_name(call.func)) in FINDING_ONE + FINDING_ALL:
                path, maker = _maker(body.code, body.path, call)
                if maker and (given := _given(body.code, path, maker)):
                    yield Search(method, *given)


def _maker(code: Code, path: str, call: ast.Call) -> tuple[str, ast.expr | None]:
    """The call of `re` that is given the pattern, and its file."""
    holder = getattr(call.func, "value", None)
    if holder and (found := code.resolve(path, holder)):
        return found.path, code.outline(found.path).values.get(found.qualname)
    return path, holder if isinstance(holder, ast.Call) else call


def _given(code: Code, path: str, maker: ast.expr) -> tuple[str, int] | None:
    origins = code.outline(path).origins
    match maker:
        case ast.Call(function, [ast.Constant(str(pattern)), *rest], keywords):
            if (dotted(function, origins) or "").startswith("re."):
                parts = (n for each in (*rest, *keywords) for n in ast.walk(each))
                names = {dotted(n, origins) or "" for n in parts if isinstance(n, ast.expr)}
                flags = re.RegexFlag.__members__
                return pattern, sum({int(f) for name, f in flags.items() if f"re.{name}" in names})
    return None
