"""What a second `verify` may keep, and when an acceptance lapses. No code of the target's runs."""

import pytest

from crucible.accepted import Differences, only_accepts
from crucible.cache import VerifyCache
from ouroboros.records import Baseline, Finding, Judgement, Verdict
from ouroboros.records.reasons import Reason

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
from shop import plain as aliased
HOOKS = [hook]
"""
NAMES = {"light", "price", "_tax", "total", "apply", "pick", "plain", "hook", "inner", "setup"}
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
    covering = {f"shop.py::{name}": (name,) for name in NAMES} | {"shop.py::inner": ("apply",)}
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
        ("inner(): return 1", "inner(): return 2", {"inner", "hook", "apply", "pick"}),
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
