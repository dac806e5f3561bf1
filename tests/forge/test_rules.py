"""Each rule's own examples, and what must be true of all of them."""

import ast

import pytest

from crucible.proof import prove
from forge.rules import catalogue
from forge.skills.examples import applied, tidy
from ouroboros.syntax.source import functions

FIRES = [(rule, *pair) for rule in catalogue() for pair in rule.fires.items()]
HOLDS = [(rule, code) for rule in catalogue() for code in rule.holds]


def apply(rules, code, style=None):
    return applied(rules, tidy(code), style)


def name_of(value):
    return getattr(value, "name", "")


@pytest.mark.parametrize(("rule", "before", "after"), FIRES, ids=name_of)
def test_must_fire(rule, before, after):
    assert apply([rule], before) == tidy(after)


@pytest.mark.parametrize(("rule", "code"), HOLDS, ids=name_of)
def test_must_not_fire(rule, code):
    assert apply([rule], code) == tidy(code)


@pytest.mark.parametrize("rule", catalogue(), ids=name_of)
def test_every_rule_has_both_kinds_of_example(rule):
    assert rule.fires and rule.holds


@pytest.mark.parametrize(("rule", "before", "after"), FIRES, ids=name_of)
def test_a_second_pass_finds_nothing(rule, before, after):
    once = apply(catalogue(), before)
    assert apply(catalogue(), once) == once


SEARCHED = {
    "sum-integers": "a generator expression turns StopIteration into RuntimeError",
    "extract-helper": "the variables of a helper are freed when it returns",
    "needless-temporary": "the first text is freed later",
    "conditional-append": "it trusts a hint",
    "hoist-update": "it trusts a hint",
    "lookup-table": "it trusts a hint",
    "membership": "it trusts a hint",
    "set-default": "the key is hashed less often",
}
"""The rules whose rewrites may need a search, each with what stands in the way of a proof."""


@pytest.mark.parametrize("rule", catalogue(), ids=name_of)
def test_examples_are_proved_unless_the_rule_is_known_to_need_a_search(rule):
    pairs = [[ast.parse(tidy(code)) for code in pair] for pair in rule.fires.items()]
    proofs = [prove(old, new, next(iter(functions(old)))) for old, new in pairs]
    assert all(proofs) == (rule.name not in SEARCHED)
