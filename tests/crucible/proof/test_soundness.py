"""The prover must never prove two programs that differ, and these tests must notice if it does."""

import ast
import functools
import random
import sys
import warnings

import pytest

from crucible.compare.mutmut_adapter import mutated_statements
from crucible.proof import joins, lockstep, program, prove, state, unreachable
from crucible.proof.limits import Budget, Refused
from crucible.proof.prover import attempt
from tests.crucible.proof.programs import Writer, difference, edited
from tests.crucible.proof.traps import LENIENT, NOT_EVEN_LENIENT, SOUND, TRAPS, name_in

PROGRAMS = 100
EDITS_OF_EACH = 4
NOT_MODELLED = ("locals", "eval", "callee reads", "in brackets")
"""The prover refuses these traps even where both versions are the same."""


def compiles(tree):
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(compile(tree, "<target>", "exec"))
    except SyntaxError:
        return False


@functools.cache
def random_pairs(seed):
    old, chance = Writer(seed).function(), random.Random(seed)
    news = {ast.dump(new): new for new in (edited(old, chance) for _ in range(EDITS_OF_EACH))}
    return [(old, new) for dump, new in news.items() if dump != ast.dump(old) and compiles(new)]


def mutants(tree):
    for node in [*ast.walk(tree)]:
        for block in (getattr(node, field, None) for field in ("body", "orelse", "finalbody")):
            for at, statement in enumerate(block if isinstance(block, list) else ()):
                for block[at] in mutated_statements(statement):
                    yield ast.parse(ast.unparse(tree))
                block[at] = statement


def proved(pairs):
    return (pair for pair in pairs if prove(*pair, "f", lenient=False))


def every_random_pair():
    return (pair for seed in range(PROGRAMS) for pair in random_pairs(seed))


def differing(pairs):
    return ([*map(ast.unparse, pair)] for pair in pairs if difference(*pair) is not None)


@pytest.mark.parametrize("name", TRAPS)
def test_each_trap_is_refused(name):
    old, new = TRAPS[name]
    for pair in ((old, new), (new, old)):
        with pytest.raises(Refused):
            attempt(*pair, name_in(old))
    if not any(word in name for word in NOT_MODELLED):
        assert attempt(old, old, name_in(old))  # so it is the difference that was refused


@pytest.mark.parametrize("name", SOUND)
def test_sound_rewrites_are_proved(name):
    old, new = SOUND[name]
    assert attempt(old, new, name_in(old)) == attempt(new, old, name_in(old))


@pytest.mark.parametrize("name", LENIENT)
def test_some_rewrites_need_tier_two(name):
    old, new = LENIENT[name]
    assert prove(old, new, "f").tier == 2
    assert difference(old, new, runs=40, tier=2) is None


@pytest.mark.parametrize("name", NOT_EVEN_LENIENT)
def test_tier_two_has_its_traps(name):
    assert not prove(*NOT_EVEN_LENIENT[name], "f")


def test_no_random_pair_of_tier_two_differs_in_more_than_lifetimes():
    proofs = ((pair, prove(*pair, "f")) for pair in every_random_pair())
    pairs = [pair for pair, proof in proofs if proof and proof.tier == 2]
    assert pairs
    assert [pair for pair in pairs if difference(*pair, tier=2) is not None] == []


def test_a_helper_that_both_have_is_inlined_into_all_that_lead_to_it():
    text = "def _h({}): return a + {}\ndef k(a): return _h({})\ndef f(a): return _h({}), k(a)"
    old = ast.parse(text.format("a, n=1", "n", "a", "a, 2"))
    sound = ast.parse(text.format("a, n", "n", "a, 1", "a, 2"))
    slip = ast.parse(text.format("a, n=2", "n", "a", "a"))
    assert not prove(old, sound, "f")
    assert prove(old, sound, "f", inlined=["_h"])
    assert not prove(old, slip, "f", inlined=["_h"])


@pytest.mark.parametrize(
    "use", ["return sum(_h(x) for x in a)", "return lambda: _h(a)", "def g(): return _h(a)"]
)
def test_an_inlined_helper_is_compared_inside_a_closure_too(use):
    old, new = (ast.parse(f"def _h(a): return a + {n}\ndef f(a):\n    {use}") for n in (1, 2))
    assert not prove(old, new, "f", inlined=["_h"])


def test_a_proof_names_the_assumptions_of_its_tier():
    plain, extracted = (prove(*SOUND[n], "f") for n in ("a match", "a function is extracted"))
    assert (plain.tier, extracted.tier) == (0, 1)
    assert set(plain.assumptions) < set(extracted.assumptions)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameters need Python 3.12")
@pytest.mark.parametrize(
    ("holder", "name"), [("def f[T](a):", "f"), ("class C[T]:\n def f(a):", "C.f")]
)
def test_a_type_parameter_is_no_global(holder, name):
    old = ast.parse(f"{holder}\n  return cast(T, a)")
    new = ast.parse(f"def _cast(a):\n return cast(T, a)\n{holder}\n  return _cast(a)")
    assert prove(old, old, name)
    assert not prove(old, new, name)


def test_reading_a_lazy_import_may_raise():
    guarded = "def f():\n try:\n  h = g\n except ImportError:\n  h = 0\n return h"
    for head, is_proved in (("", True), ("__lazy_modules__ = ['g']\n", False)):
        old, new = (ast.parse(f"{head}import g\n{f}") for f in (guarded, "def f():\n return g"))
        assert bool(prove(old, new, "f")) is is_proved


def test_no_random_pair_that_is_proved_differs():
    pairs = [*proved(every_random_pair())]
    assert len(pairs) > PROGRAMS
    assert next(differing(pairs), None) is None


def test_no_mutant_that_behaves_differently_is_proved():
    olds = [Writer(seed).function() for seed in range(PROGRAMS // 15)]
    pairs = [(old, mutant) for old in olds for mutant in mutants(old)]
    equivalent = [*proved(pair for pair in pairs if compiles(pair[1]))]
    assert 0 < len(equivalent) < len(pairs)
    assert next(differing(equivalent), None) is None


def _no_exceptions(self, at, old, new, outcomes=lockstep.Lockstep._outcomes):
    return outcomes(self, at, old._replace(operation=old.operation._replace(raises=False)), new)


FAULTS = {
    "lifetimes are ignored": (lockstep, "held", lambda values: set()),
    "the handled exception is ignored": (lockstep, "_handled", lambda *given: None),
    "nothing raises": (lockstep.Lockstep, "_outcomes", _no_exceptions),
    "truth is remembered for ever": (state, "FLEETING", ()),
    "a jump skips finally": (program.Assembler, "unwind", lambda *given, **named: None),
    "any state covers another": (joins, "generalised", lambda stored, *rest: stored),
    "closures are not compared": (lockstep, "same", lambda a, b: True),
    "the order of release is ignored": (lockstep, "_order_of_release", lambda *given: []),
    "callees keep their arguments": (lockstep, "keeps_operands", lambda *given: True),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault, monkeypatch):
    monkeypatch.setattr(*FAULTS[fault])
    assert any(prove(*pair, name_in(pair[0]), lenient=False) for pair in TRAPS.values())


@pytest.mark.parametrize("fault", ["lifetimes are ignored", "nothing raises"])
def test_random_pairs_alone_find_a_planted_fault(fault, monkeypatch):
    monkeypatch.setattr(*FAULTS[fault])
    assert next(differing(proved(every_random_pair())), None)


def test_its_work_is_limited_and_it_never_raises(monkeypatch):
    endless = ast.parse("def f():\n    while True:\n        pass")
    monkeypatch.setattr("crucible.proof.prover.Budget", functools.partial(Budget, 1000))
    with pytest.raises(Refused, match="too many steps"):
        attempt(endless, endless, "f")
    deep = ast.parse("def f(a):\n    return " + " + ".join("a" * 900))
    assert prove(deep, deep, "f") is None
    assert prove(deep, deep, "absent") is None
    assert not unreachable(deep, "f").statements
