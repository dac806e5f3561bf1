"""Cutting two versions of a file to the statements in which they differ."""

import random

import pytest

from forge.document import difference, gain_of
from ouroboros import metrics
from ouroboros.syntax import source

FILE = '''"""A module."""
import os; import re

# About first.
def first(a):
    if a:
        return 1
    return 2

@staticmethod
def second(b):
    text = """
x = 1
"""
    return b

class Third:
    def method(self):
        for each in self:
            yield each
LIMIT = 3
'''


def test_an_edit_is_cut_to_its_statement_and_the_comments_above_that():
    part = difference(FILE, FILE.replace("return 1", "return 10"))
    assert part.before.startswith("\n# About first.") and part.before.endswith("return 2\n")


def test_any_edit_gives_the_file_back_and_the_gain_of_the_whole():
    rng, lines, tried = random.Random(0), source.lines_of(FILE), 0
    for _ in range(150):
        start = rng.randrange(len(lines) + 1)
        added = rng.choices(lines[1:], k=rng.randrange(3))
        after = "".join((*lines[:start], *added, *lines[start + rng.randrange(3) :]))
        try:
            whole = metrics.measure(FILE) - metrics.measure(after)
        except source.Unreadable:
            with pytest.raises(source.Unreadable):
                gain_of(FILE, after)
            continue
        part, tried = difference(FILE, after), tried + 1
        assert (part.file_with(part.before), part.file_with(part.after)) == (FILE, after)
        assert gain_of(FILE, after) == whole, after
    assert tried > 30
