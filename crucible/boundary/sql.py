"""Reading recorded SQL: what it mentions, and what about it no varied row could show."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

Traffic = Sequence[Sequence[str]]
"""Events in order, each a kind and a text."""
TEXT = re.compile(r"'(?:[^']|'')*'")
LITERAL = re.compile(rf"{TEXT.pattern}|(?<![\w.$\"])-?\d+(?:\.\d+)?\b")
WRITE = re.compile(
    r"(?:with\b.*\)\s*)?(insert|replace|update|delete)(?: or (\w+))?(?: into| from)? (\S+?)[ (;]"
)
# What decides a race, or only matters with more rows than are ever tried. An ORM that looks for
# one row asks for 1, 2 or 21, and -1 is SQLite's way to have no limit.
UNTRIABLE = re.compile(
    r"\bfor (?:no key )?(?:update|share)(?: nowait| skip locked)?|\bon conflict\b|\bpg_advisory\w+"
    r"|\b(?:limit|offset|fetch first) (?![012]\b|21\b|-1\b)\d+|\brandom\("
)
# Such as `SET stock = stock - 1`, which no other transaction can come between.
RELATIVE = re.compile(r"(?:\bset|,) (\w+) ?= ?\(?(?:\w+\.)?\1\b")
ORDER = re.compile(r"\border by ([^)]*?)(?: limit\b|\)|$)")
FIRST_ONLY = re.compile(r"\blimit 1\b")
# A count, a sum or a test for existence has no order.
LISTING = re.compile(r"with\b|select (?!1\b|exists\b|(coalesce\()?(count|sum|min|max|avg)\()")


def statements(traffic: Traffic) -> list[str]:
    return [text for kind, text in traffic if kind == "sql"]


def tables_in(sql: Iterable[str], known: Collection[str]) -> list[str]:
    words = {word for each in sql for word in re.findall(r"\w+", _bare(each))}
    return [table for table in known if table.lower() in words]


def literals_in(sql: Iterable[str]) -> list[str]:
    return [*dict.fromkeys(found for each in sql for found in LITERAL.findall(each))]


def orders_in(sql: Iterable[str]) -> set[str]:
    """The terms of each ORDER BY, such as `name desc`."""
    terms = set()
    for bare in (re.sub(r"\w+\.| asc\b", "", _bare(each)) for each in sql):
        columns = bare.removeprefix("select ").partition(" from ")[0].split(", ")
        places = {str(at): each.partition(" as ")[0] for at, each in enumerate(columns, 1)}
        for term in (term for found in ORDER.findall(bare) for term in found.split(",")):
            name, *direction = term.split() or [""]
            terms.add(" ".join((places.get(name, name), *direction)))
    return terms


def lost_orders(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """A small table is read in the order of its keys anyway, so no rows show that this is gone."""
    listings = [each for each in map(_bare, new) if LISTING.match(each)]
    if not any(map(FIRST_ONLY.search, listings)):  # as when a lookup by key replaces `first()`
        old = [each for each in old if not FIRST_ONLY.search(_bare(each))]
    return sorted(orders_in(old) - orders_in(new)) if listings else []


def outline(traffic: Traffic) -> list[str]:
    """What must be alike for other SQL to be judged by its results: transactions, writes, locks,
    and their order among the requests. A loop of statements may be one statement."""
    steps = [_step(text) if kind == "sql" else f"{kind} {text}" for kind, text in traffic]
    return [step for step, _ in groupby(steps)]


def _step(statement: str) -> str:
    bare = _bare(statement)
    traits = sorted({*UNTRIABLE.findall(bare), *(f"{c} = {c}" for c in RELATIVE.findall(bare))})
    if write := WRITE.match(f"{bare} "):
        return " ".join(filter(None, (*write.groups(), *traits)))
    return " ".join(("select", *traits)) if bare.startswith(("select", "with", "(")) else bare


def _bare(statement: str) -> str:
    return " ".join(re.sub(r'["`]', "", TEXT.sub("''", statement)).lower().split())
