"""Which functions an edit is taken to reach, with no process started."""

import pytest

from crucible.checks.declarations import suspects
from tests.crucible.test_flows import change_of

LOCALES = """
class Locale:
    words = {}
    def say(self, key):
        return self.words[key]
class Czech(Locale):
    words = {"now": "ted"}
class German(Locale):
    words = {"now": "jetzt"}
    short = words.copy()
    def brief(self, key):
        return self.words[key] + self.short[key]
class Loud:
    def shout(self, key):
        return self.words[key].upper()
def keys(locale):
    return [*locale.words]
"""
COLLECTORS = """
class Bag:
    def fill(self):
        return self.append
def plain(items):
    items.append(1)
def ready(items):
    if hasattr(items, "append"):
        items.append(1)
"""
NAMED = """
class _Part:
    def __repr__(self):
        return type(self).__name__
class Whole:
    def __repr__(self):
        return self.__class__.__name__
def kind(value):
    return type(value).__name__
"""


def reached(before, old, new):
    change = change_of(before, before.replace(old, new))
    return {each.definition.key[1] for each in change.reach.changed if not each.is_edited}


def test_a_variable_of_a_class_does_not_reach_a_sibling_with_its_own():
    assert reached(LOCALES, '"ted"', '"hned"') == {"Locale.say", "Loud.shout", "keys"}


@pytest.mark.parametrize(
    ("header", "users"),
    [("class Bag:", {"Bag.fill", "ready"}), ("class Bag(list):", {"Bag.fill", "ready", "plain"})],
)
def test_a_new_method_reaches_those_that_could_tell_it_was_missing(header, users):
    added = f"{header}\n    def append(self, item):\n        return item"
    assert reached(COLLECTORS.replace("class Bag:", header), header, added) == users


def test_a_renamed_class_does_not_reach_one_that_reads_its_own_name():
    found = suspects(change_of(NAMED, NAMED.replace("_Part", "_Piece")))
    assert {each.key[1] for each in found} == {"kind"}


@pytest.mark.parametrize(
    ("line", "may_read"),
    [
        ("globals().update(level=name)", False),
        ("globals()['on_' + name]", False),
        ("globals()[name]", True),
        ("globals().update(**name)", True),
    ],
)
def test_globals_reach_only_the_names_that_they_can(line, may_read):
    source = f"def _helper():\n    pass\ndef run(name):\n    return {line}\n"
    assert any(change_of(source, source).old.computing("subject.py", "_helper")) is may_read


@pytest.mark.parametrize(("sibling", "is_searched"), [("", False), ("class Odd(Base): ...", True)])
def test_an_abstract_method_gives_way_to_an_heirs_only_if_no_heir_found_it(sibling, is_searched):
    body = "    def tags(self):\n        return []\n"
    stub = '    @abstractmethod\n    def tags(self):\n        """All."""\n'
    source = "from abc import abstractmethod\nclass Base:\n{}class Plain(Base):\n{}" + sibling
    change = change_of(source.format(stub, body), source.format(body, "    pass\n"))
    searched = [each.definition.key[1] for each in change.reach.changed if not each.only_moved]
    assert searched == ["Base.tags"] * is_searched
