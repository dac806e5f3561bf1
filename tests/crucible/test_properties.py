"""Seeded properties of the comparer, of scripts and of the shrinker."""

import ast
import collections
import copy
import datetime
import decimal
import json
import pickle
import re
from dataclasses import dataclass
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crucible.change.code import Code
from crucible.compare.mutmut_adapter import mutated_expressions
from crucible.inputs.cases import Case, Step
from crucible.inputs.scripts import Writer
from crucible.inputs.shrinker import shrink, size_of
from crucible.inputs.subjects import Subject
from crucible.inputs.variation.cases import CaseVariation
from crucible.inputs.variation.clues import Clues
from crucible.inputs.variation.patterns import grow
from crucible.values.comparison import Likeness, compare
from crucible.values.nodes import Kind, node_of, relabelled, value_of, walk
from ouroboros.records import Size
from ouroboros.target.layout import Layout
from probe.observe.observations import as_text
from probe.values import standins
from probe.values.encoding import Encoder

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
keys = st.none() | st.booleans() | st.integers() | st.text(max_size=3) | st.binary(max_size=3)
atoms = keys | st.floats() | st.dates() | st.decimals(allow_nan=False) | st.timedeltas()
values = st.recursive(
    atoms,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.lists(inner, max_size=3).map(tuple)
        | st.lists(inner, max_size=3).map(collections.deque)
        | st.dictionaries(keys, inner, max_size=3)
    ),
    max_leaves=10,
)


def encoded(value):
    return json.loads(json.dumps(Encoder({}, 10_000)(value)))


def made_again(value):
    node, writer, scope = relabelled(encoded(value), "0"), Writer(), dict(vars(standins))
    writer.learn(node)
    expression = writer.expression(node)
    exec("\n".join((*writer.imports, *writer.lines)), scope)
    return eval(expression, scope)


def likeness(old, new, *again):
    return compare(encoded(old), encoded(new), [encoded(each) for each in again])


@seeded
@given(values)
def test_a_copy_is_the_same(value):
    assert likeness(value, copy.deepcopy(value)) is Likeness.SAME


@seeded
@given(values, values)
def test_values_are_the_same_exactly_when_they_read_the_same(one, other):
    # `repr` is exact for these types. Shared parts are left to the test of aliasing.
    same = likeness(one, other) is Likeness.SAME
    assert same == (repr(one) == repr(other))
    assert same == (likeness(other, one) is Likeness.SAME)


@seeded
@given(values, values, st.integers(), st.integers(), st.integers())
def test_noise_in_one_place_hides_no_difference_in_another(one, other, a, b, c):
    agreed = Likeness.SAME if a == b else Likeness.NOISY
    expected = agreed if repr(one) == repr(other) else Likeness.DIFFERENT
    runs = [{"kept": one, "id": a}, {"kept": other, "id": b}, {"kept": one, "id": a + 1 + abs(c)}]
    assert likeness(*runs) is expected


@seeded
@given(values)
def test_a_script_makes_the_value_again_with_its_aliasing(value):
    shared = [value]
    whole = [shared, shared, {"inner": shared}]
    whole.append(whole)
    assert encoded(made_again(whole)) == encoded(whole)


@dataclass(slots=True)
class Point:
    x: object


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (True, 1),
        (1, 1.0),
        (0.0, -0.0),
        (0.3, 0.1 + 0.2),
        ([1], (1,)),
        ([[1]] * 2, [[1], [1]]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ({}, collections.OrderedDict()),
        (decimal.Decimal("1.0"), decimal.Decimal("1.00")),
        (datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1)),
        (Point(1), Point(True)),
        (ValueError("a"), ValueError("b")),
    ],
)
def test_near_things_differ(one, other):
    assert likeness(one, other) is Likeness.DIFFERENT
    assert likeness(one, pickle.loads(pickle.dumps(one))) is Likeness.SAME


def test_pydantic_models_are_compared_by_their_fields():

    assert likeness(Size(sloc=1), Size(sloc=1)) is Likeness.SAME
    assert likeness(Size(sloc=1), Size(sloc=2)) is Likeness.DIFFERENT


def test_arrays_and_frames_are_compared_by_value_and_dtype():
    numpy, pandas = pytest.importorskip("numpy"), pytest.importorskip("pandas")
    for make in (numpy.array, pandas.Series, lambda column: pandas.DataFrame({"a": column})):
        assert likeness(make([1.0, float("nan")]), make([1.0, float("nan")])) is Likeness.SAME
        assert likeness(make([1, 2]), make([1, 3])) is Likeness.DIFFERENT
        assert likeness(make([1, 2]), make([1.0, 2.0])) is Likeness.DIFFERENT


def test_frames_are_made_again_with_all_that_tells_them_apart():
    pandas = pytest.importorskip("pandas")
    days = pandas.date_range("2024-01-01", periods=2)
    columns = [
        pandas.array([1, None], dtype="Int64"),
        pandas.Categorical(["a", "b"]),
        pandas.Categorical(["a", "b"], ordered=True),
        pandas.Categorical(["a", "b"], categories=["a", "b", "c"]),
        pandas.to_datetime(["2024-01-01", None], utc=True),
    ]
    frames = [pandas.DataFrame({"a": column}) for column in columns]
    indexes = (
        days,
        days.tz_localize("UTC"),
        [[1, 2], ["x", "y"]],
        pandas.CategoricalIndex(["x", "y"]),
    )
    frames += [pandas.DataFrame({"a": [1, 2]}, index=index) for index in indexes]
    frames.append(frames[0].rename_axis(columns="kind"))
    assert len({json.dumps(encoded(frame)) for frame in frames}) == len(frames)
    for frame in frames:
        pandas.testing.assert_frame_equal(made_again(frame), frame)


def test_an_order_that_varies_between_runs_is_noise_but_the_members_are_not():
    assert likeness(["a", "b"], ["b", "a"], ["b", "a"]) is Likeness.SAME
    assert likeness(["a", "b"], ["b", "a"], ["a", "b"]) is Likeness.DIFFERENT
    assert likeness(["a", "b"], ["a", "c"], ["b", "a"]) is Likeness.DIFFERENT
    assert likeness("job 17 done", "job 18 failed", "job 19 done") is Likeness.DIFFERENT


@seeded
@given(st.lists(st.integers(-999, 999), max_size=10), st.integers(100, 999), st.text(max_size=20))
def test_shrinking_keeps_the_failure_and_drops_the_rest(numbers, large, text):
    code = Code({"m.py": b"def f(numbers, text): pass"}, Layout(("m.py",), (".",)))
    arguments = {"numbers": node_of([*numbers, large]), "text": node_of(text)}
    case = Case((Step(Subject(code.definitions("m.py")["f"]), arguments),))

    def fails(each):
        found = walk(each.steps[0].arguments["numbers"])
        return any(node.kind == Kind.INT and value_of(node) >= 100 for _, node in found)

    small = shrink(
        case, CaseVariation(code, Clues(), 0).values, lambda cases: [*filter(fails, cases)]
    )
    assert fails(small)
    assert size_of(small) <= size_of(case)
    assert len(small.steps[0].arguments["numbers"].children) == 1
    assert small.steps[0].arguments["text"] == ["str", ""]


@pytest.mark.parametrize("pattern", [r"[A-Z]{2}-\d{4}", r"(a|bc)+x?\1", r"(?x) P (?P<y>[0-9]+ Y)?"])
def test_grown_strings_match_their_pattern(pattern):

    assert all(re.fullmatch(pattern, grow(pattern, Random(seed))) for seed in range(50))


@pytest.mark.parametrize("form", ["0x{:x}", "0x{:X}", "{:d}"])
def test_an_address_is_left_out_however_it_is_spelt_and_a_number_like_it_is_not(form):
    one, other = object(), object()
    assert as_text(form.format(id(one))) == as_text(form.format(id(other)))
    assert form.format(0xABCDEF012345) in as_text(form.format(0xABCDEF012345))


@pytest.mark.parametrize(("length", "is_whole"), [(20, True), (400, False)])
def test_a_long_table_is_mutated_in_a_sample_of_its_parts(length, is_whole):
    table = ast.parse(repr([*range(length)]), mode="eval").body
    mutants = [*map(ast.literal_eval, mutated_expressions(table))]
    places = [at for each in mutants for at, value in enumerate(each) if value != at]
    assert (len(places) == length) is is_whole
    assert min(places) < length / 4 < length * 3 / 4 < max(places)
