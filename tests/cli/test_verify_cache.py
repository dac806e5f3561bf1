"""What a second `verify` may keep, and when an acceptance lapses. No code of the target's runs."""

from types import SimpleNamespace

import pytest

from crucible.cache import VerifyCache
from crucible.inputs.cases import Case, Step
from crucible.inputs.seeds import keep_cases
from crucible.inputs.subjects import Subject
from crucible.pipeline import read_change
from crucible.values.nodes import node_of
from flows import verify
from flows.acceptances import Differences, only_accepts
from ouroboros.campaign import cleanup
from ouroboros.records import Baseline, Finding, Judgement, Verdict
from ouroboros.records.reasons import Reason
from ouroboros.target.git import git

SHOP = """
LIMIT = 30
def light(n): return n + 0
def price(n): return _tax(n) + 0
def _tax(n): return n + 0
def total(n): return aliased(n) + 0
def apply(job): return job() + 0
def pick(box, name): return getattr(box, name)() + 0
def plain(n): return n + 0
def hook(): return inner() + 0
def inner(): return 1 + 0
def setup(): return 1 + 0
def look(key): return SEEN[key] + 0
def forget(): SEEN.clear()
def fill(): return 1 + 0
class Till:
    def ring(self): return self.sum + 0
    def void(self): self.sum = 0
def reset(till): till.sum = 0
SEEN = {}
from shop import plain as aliased
HOOKS = [hook]
"""
NAMES = {"light", "price", "_tax", "total", "apply", "pick", "plain", "hook", "inner", "setup"}
NAMES |= {"look", "Till.ring"}
TIDIED = SHOP.replace(" + 0", "")


def version(base, text, **files):
    return base.plus({"shop.py": text.encode(), **files})


def finding(name, verdict=Verdict.PRESERVED, code=Reason.AGREED):
    return Finding(name=f"shop.{name}", path="shop.py", verdict=verdict, reason="", code=code)


def judgement(*findings):
    return Judgement(
        verdict=Verdict.worst(f.verdict for f in findings), reason="", functions=findings
    )


@pytest.fixture
def opened(make_project):
    project = make_project({"shop.py": SHOP})
    target, base = project.open()
    covering = {f"shop.py::{name}": (name,) for name in NAMES} | {"shop.py::fill": ("setup",)}
    VerifyCache(target, base).keep_baseline(Baseline(passing=("a",), covering=covering))
    VerifyCache(target, base).keep(version(base, TIDIED), judgement(*map(finding, NAMES)))
    return project, target, base


def test_an_edit_unsettles_all_that_may_run_it_and_nothing_else(opened):
    _, target, base = opened
    for old, new, unsettled in [
        ("def light", "# a comment\ndef light", set()),
        ("light(n): return n", "light(n): return +n", {"light", "pick"}),
        ("light(n): return n", "light(n): return n + 0", {"light", "pick"}),
        ("light(n): return n", "light(n): return new(n)\ndef new(n): return n", {"light", "pick"}),
        ("_tax(n): return n", "_tax(n): return +n", {"_tax", "price", "pick"}),
        ("return _tax(n)", "return +_tax(n)", {"_tax", "price", "pick"}),
        ("plain(n): return n", "plain(n): return +n", {"plain", "total", "pick"}),
        ("return aliased(n)", "return +aliased(n)", {"plain", "total", "pick"}),
        ("inner(): return 1", "inner(): return 2", NAMES),  # any call may run a callback
        ("SEEN.clear()", "pass", {"look", "pick"}),
        ("self.sum = 0", "pass", {"Till.ring", "pick"}),
        ("till.sum = 0", "pass", {"Till.ring", "pick"}),
        ("fill(): return 1", "fill(): return 2", {"setup", "pick"}),  # they meet in a test
        ("LIMIT = 30", "LIMIT = 31", NAMES),
        ("light(n)", "light(n=1)", NAMES),
    ]:
        known = VerifyCache(target, base).known(version(base, TIDIED.replace(old, new)))
        assert NAMES - {each.name.removeprefix("shop.") for each in known} == unsettled, new
    assert not VerifyCache(target, base).known(version(base, TIDIED, **{"data.json": b"{}"}))


def test_other_settings_or_packages_unsettle_everything(opened, monkeypatch):
    project, target, base = opened
    challenger = version(base, TIDIED)
    accept = [{"difference": "a@12345678", "reason": "meant"}]
    assert VerifyCache(project.open(crucible={"accept": accept})[0], base).known(challenger)
    assert not VerifyCache(project.open(crucible={"mutation_score": 1})[0], base).known(challenger)
    monkeypatch.setitem(vars(target.environment), "fingerprint", "upgraded")
    assert not VerifyCache(target, base).known(challenger)


def test_nothing_is_reused_if_the_tests_can_see_outside(opened, tmp_path):
    project, _, base = opened
    cache = VerifyCache(project.open(sandbox={"read": [str(tmp_path)]})[0], base)
    challenger = version(base, TIDIED)
    cache.keep_baseline(Baseline(passing=("a",)))
    cache.keep(challenger, judgement(finding("light")))
    assert (cache.baseline, cache.judgement(challenger), cache.known(challenger)) == (
        None,
        None,
        [],
    )


def test_inputs_that_another_run_kept_unsettle_their_function(opened):
    _, target, base = opened
    challenger = version(base, TIDIED)
    assert VerifyCache(target, base).judgement(challenger)
    code = read_change(target, base, challenger).old
    light = code.definitions("shop.py")["light"]
    keep_cases(target, code, light, [Case((Step(Subject(light), {"n": node_of(7)}),))])
    assert not VerifyCache(target, base).judgement(challenger)
    known = {each.name for each in VerifyCache(target, base).known(challenger)}
    assert "shop.price" in known and "shop.light" not in known


def test_neither_a_difference_nor_an_unfinished_search_is_kept(opened):
    _, target, base = opened
    cache, challenger = VerifyCache(target, base), version(base, TIDIED)
    late = finding("plain", Verdict.UNPROVEN, Reason.OUT_OF_TIME)
    differs = finding("light", Verdict.DIVERGED, Reason.DIFFERS)
    cache.keep(challenger, judgement(late, differs, finding("setup")))
    assert cache.known(challenger) == [finding("setup")]
    assert cache.judgement(challenger) is None


def test_a_differences_name_changes_with_the_code_behind_it_alone(opened):
    _, target, base = opened
    differs = finding("price", Verdict.DIVERGED, Reason.DIFFERS)

    def name(old="", new=""):
        challenger = version(base, TIDIED.replace(old, new) if old else TIDIED)
        return Differences(target, base, challenger).name_of(differs, judgement(differs))

    assert name() == name("return _tax(n)", "return _tax( n )  # why") == name("= 30", "= 31")
    assert name() == name("light(n): return n", "light(n): return 2")
    assert name() != name("return _tax(n)", "return _tax(n) + 1")
    assert name() != name("_tax(n): return n", "_tax(n): return 2 * n")


def test_only_the_list_of_acceptances_is_no_part_of_a_change():
    accept = b"[[tool.ouroboros.crucible.accept]]\ndifference = 'a@12345678'\nreason = 'b'\n"
    assert only_accepts("pyproject.toml", b"a = 1\n", b"a = 1\n" + accept)
    assert not only_accepts("pyproject.toml", b"a = 1\n", b"a = 2\n" + accept)
    assert only_accepts("ouroboros.toml", None, accept.replace(b"tool.ouroboros.", b""))


@pytest.mark.parametrize("has_cycles", [False, True])
def test_verify_prunes_what_it_fetched_unless_cycles_do(opened, monkeypatch, has_cycles):
    _, target, base = opened
    clone = target.clone
    git(clone.path, "update-ref", "refs/fetched/earlier", base.base)
    monkeypatch.setattr(cleanup, "REFS_KEPT", 0)
    if has_cycles:
        (target.home / "releases").mkdir()
    verify._open(clone, target.settings, SimpleNamespace(incumbent=base, challenger=base))
    refs = git(clone.path, "for-each-ref", "refs/fetched")
    assert base.base in refs and ("earlier" in refs) == has_cycles
