"""Making a varied value never fails, whatever value it starts from."""

import datetime
import operator
from collections import Counter
from decimal import Decimal
from itertools import islice
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from crucible.boundary.values import from_source, from_sql, near, to_sql
from crucible.change.code import Code
from crucible.change.synonyms import synonyms_of
from crucible.inputs.cases import Case, Step
from crucible.inputs.shrinker import shrink
from crucible.inputs.strategies import Stage, at_random, cases_of
from crucible.inputs.subjects import Subject
from crucible.inputs.variation.cases import CaseVariation, Start
from crucible.inputs.variation.clues import Clues
from crucible.values.nodes import node_of
from ouroboros.target.layout import Layout

ATOMS = st.one_of(
    st.integers(),
    st.floats(),
    st.decimals(),
    st.dates(),
    st.datetimes(),
    st.timedeltas(),
    st.text(max_size=5),
)
EXTREMES = (10**400, -(10**400), 1.7e308, 5e-324, float("inf"), float("nan"))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(ATOMS | st.lists(ATOMS, max_size=2), st.lists(ATOMS, max_size=3))
@example(datetime.date.min, [])
@example(datetime.datetime.max, [])
@example([datetime.timedelta.max], [])
@example(Decimal("1E+999999"), [Decimal("sNaN")])
@example(1.7e308, [float("nan")])
@example(10**4299, [])
def test_near_values_keep_their_type_and_can_be_written_down(value, clues):
    for other in near(value, clues):
        assert type(other) is type(value)
        assert eval(repr(other), {"datetime": datetime, "Decimal": Decimal}) == other
        assert to_sql(other) not in ("inf", "nan")


def test_a_date_at_the_edge_is_varied_in_the_direction_that_exists():
    assert datetime.date(1, 1, 2) in near(datetime.date.min, [])
    assert near(datetime.date.max, []) == [datetime.date(9999, 12, 30)]


@pytest.mark.parametrize(
    "text", ["datetime.date(0, 1, 1)", "datetime.date(1)", "Decimal('1.2.3')", "{[]: 1}", "\0"]
)
def test_a_value_that_cannot_be_read_is_left_out(text):
    assert from_source(text) is None


def test_an_infinite_number_in_a_column_is_left_out():
    assert from_sql("9e999", "real") is None


@pytest.mark.parametrize("number", EXTREMES, ids=lambda number: str(number)[:8])
def test_an_extreme_argument_is_varied_and_shrunk(number):
    code = Code({"lib.py": b"def f(a: float, b): return a < 2.5"}, Layout(("lib.py",), (".",)))
    definition, clues = code.definitions("lib.py")["f"], Clues()
    clues.read(definition, {})
    variation = CaseVariation(code, clues, seed=0)
    case = Case((Step(Subject(definition), {"a": node_of(number), "b": node_of([number, 1])}),))
    compared = [(1e299, 2.5), (1e-300, 10**299)]
    assert len({str(at_random(variation, Start(case, operands=compared))) for _ in range(300)}) > 50
    assert shrink(case, variation.values, list).steps[0].arguments["b"] == node_of([])


def test_strategies_take_turns_by_their_shares_and_name_their_cases():
    code = Code({"lib.py": b"def f(a): return a.lower()"}, Layout(("lib.py",), (".",)))
    variation = CaseVariation(code, Clues(), seed=0)
    case = Case((Step(Subject(code.definitions("lib.py")["f"]), {"a": node_of("a b")}),))
    start = Start(case, swaps=[SimpleNamespace(synonyms=synonyms_of(".lower"), sides=[])])
    made = cases_of(Stage.SWAPS, variation, [start], operator.call)
    shares = {"synonyms": 19, "extremes": 9, "duplicates": 2}
    assert Counter(each.strategy for each in islice(made, 30)) == shares
