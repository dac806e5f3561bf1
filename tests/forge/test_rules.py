"""Each rule's own examples, and what must be true of all of them."""

import pytest

from forge.rules import catalogue
from forge.skills.examples import applied, tidy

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
