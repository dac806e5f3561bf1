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
# What decides a race, or only matters with more rows than are ever tried.
UNTRIABLE = re.compile(
    r"\bfor (?:no key )?(?:update|share)(?: nowait| skip locked)?|\bon conflict\b|\bpg_advisory\w+"
    r"|\b(?:limit|offset|fetch first) (?![012]\b|21\b|-1\b)\d+|\brandom\("
)
# Such as `SET stock = stock - 1`, which no other transaction can come between.
RELATIVE = re.compile(r"(?:\bset|,) (\w+) ?= ?\(?(?:\w+\.)?\1\b")
ORDER = re.compile(r"\border by ([^)]*?)(?: limit\b|\)|$)")


def statements(traffic: Traffic) -> list[str]:
    return [text for kind, text in traffic if kind == "sql"]


def tables_in(sql: Iterable[str], known: Collection[str]) -> list[str]:
    words = {word for each in sql for word in re.findall(r"\w+", _bare(each))}
    return [table for table in known if table.lower() in words]


def literals_in(sql: Iterable[str]) -> list[str]:
    return [*dict.fromkeys(found for each in sql for found in LITERAL.findall(each))]


def orders_in(sql: Iterable[str]) -> set[str]:
    return {re.sub(r"\w+\.", "", found) for each in sql for found in ORDER.findall(_bare(each))}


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
