"""Learning and skills, in real cycles."""

import pytest

from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import Swept
from ouroboros.ledger.learning import Concluded, LessonKept, Shared, Traced, Versioned
from tests.forge.conftest import dropping, guide_examples

pytestmark = [pytest.mark.xdist_group("prefect"), pytest.mark.usefixtures("direct")]

SETTINGS = """
[[agents]]
name = "rules"
kind = "rules"
[cycle]
rounds = 1
[learning]
trial_contests = 5
"""
GUARDED = (
    "def {name}(n):\n    if n < 0:\n        raise ValueError(n)\n    return n * 2\n",
    "assert {name}(1) == 2 and pytest.raises(ValueError, {name}, -1)",
)
LOOPING = (
    "def {name}(n):\n    while n > 9:\n        n //= 10\n    return n\n",
    "assert {name}(123) == 1",
)
GUARDED_AND_NESTED = (
    "def {name}(n):\n    if n < 0:\n        raise ValueError(n)\n"
    "    if n > 2:\n        if n < 7:\n            n = n * 2\n    return n\n",
    "assert [*map({name}, (1, 3, 7))] == [1, 6, 7] and pytest.raises(ValueError, {name}, -1)",
)
SWAPPING = (
    "def {name}(a, b, flip):\n    if flip:\n        spare = a\n        a = b\n        b = spare\n"
    "    return [a, b]\n",
    "assert {name}(2, 1, True) == {name}(1, 2, False) == [1, 2]",
)


def module(path, shape, count):
    names = [f"{path}{number}" for number in range(count)]
    code, test = shape
    tests = (f"def test_{name}():\n    {test.format(name=name)}\n" for name in names)
    return {
        f"{path}.py": "\n\n".join(code.format(name=name) for name in names),
        f"test_{path}.py": "\n".join((f"import pytest\nfrom {path} import *\n", *tests)),
    }


def test_a_change_is_promoted_on_evidence_and_another_is_not(make_project, ouroboros, home):
    (home / "skills").mkdir()
    (home / "skills/guards.py").write_text(dropping("drop-guard", "if n < 0"))
    (home / "skills/loops.py").write_text(dropping("drop-loop", "while n > 9"))
    project = make_project(module("early", GUARDED, 3))
    ledger = open_ledger(project.path)

    def command(*words, **options):
        return ouroboros(project, *words, settings=SETTINGS, **options)

    def states():
        return [(v["version"], v["parent"], v["state"]) for v in command("strategy")["versions"]]

    # The baseline, three noisy outcomes, and the change that they lead to.
    assert states() == [(1, None, "active")]
    assert [story["fate"] for story in command("run")["rejected"]] == ["refused"] * 3
    assert ledger.tally(Concluded) == {"noisy": 3}
    assert ledger.tally(LessonKept) == {"refused: tests fail": 3}
    proposed = command("strategy")["versions"][1]
    assert proposed["change"] == "skip the rule drop-guard on short-pure units"
    assert (proposed["state"], proposed["motive"]) == ("open", "noisy on 3 of 3 units here")

    # It wins on five new units, and so is promoted. Another is proposed.
    project.commit(module("tried", GUARDED, 5) | module("digit", LOOPING, 3))
    command("run")
    assert states() == [(1, None, "promoted"), (2, 1, "active"), (3, 2, "open")]
    promotion = ledger.last(Versioned, subject="2")
    assert sorted(promotion.tally.wins) == [f"tried.py::tried{n}" for n in range(5)]
    assert promotion.tally.ratio >= 20 and not promotion.tally.losses

    # A similar unit is spared the rule, and gets a sound rewrite at the first try.
    project.commit(
        module("later", GUARDED_AND_NESTED, 1)
        | module("few", LOOPING, 2)
        | module("ties", GUARDED, 2)
    )
    (rewrite,) = command("run")["rewrites"]
    (traced,) = ledger.all(Traced, subject="later.py::later0")
    assert traced.serial > promotion.serial
    assert (traced.intervention.strategy, traced.intervention.changes) == (2, (proposed["change"],))
    assert [offer.rules for offer in traced.intervention.offers] == [("merge-nested-ifs",)]
    assert (traced.recall.similar.contests, traced.prediction.chance) == (11, 0.08)
    assert len(traced.recall.lessons) == 5
    assert command("show", rewrite["id"])["trace"]["outcome"] == "useful"
    told = command("show", "tried.py::tried0", text=True)
    events = ["Observation", "Recall", "Prediction", "Intervention", "Outcome", "Adaptation"]
    assert [word for word in told.split() if word in events] == events
    assert "counted for version 2 (promoted)" in told

    # Two wins are too few. The second change is rejected, and kept with its evidence.
    assert states() == [(1, None, "promoted"), (2, 1, "active"), (3, 2, "rejected")]
    (rejected,) = command("strategy", "compare", "2", "3")["only_in"]["3"]
    assert rejected["change"] == "skip the rule drop-loop on short-pure units"
    assert rejected["decision"].startswith("weak evidence")
    assert sorted(rejected["tally"]["wins"]) == ["few.py::few0", "few.py::few1"]

    # What other targets read names no unit, and a sweep that was held back excuses no gate.
    assert "early" not in ledger.last(Shared).model_dump_json()
    assert ledger.last(Swept).unproven == 4

    # A person rolls back, and the units that were spared the rule get it after all.
    assert command("strategy", "rollback") == {"active": 1, "exit": 0}
    command("run")
    assert states()[:3] == [(1, None, "active"), (2, 1, "rolled-back"), (3, 2, "rejected")]
    offers = ledger.last(Traced, subject="ties.py::ties0").intervention.offers
    assert [offer.rules for offer in offers] == [("drop-guard",)]
    assert ledger.last(Swept).unproven == 0


def test_a_rule_that_is_dropped_in_wins_with_no_other_edit(make_project, ouroboros, home):
    project = make_project(module("ordered", SWAPPING, 1))
    assert ouroboros(project, "run")["status"] == "unchanged"

    (home / "skills").mkdir()
    (home / "skills/swap.py").write_text(guide_examples()["swap.py"])
    (home / "skills/broken.py").write_text("import a_package_that_is_not_there")
    (rewrite,) = ouroboros(project, "run")["rewrites"]
    assert rewrite["hypothesis"] == "Swap without a temporary"
    assert "a, b = b, a" in project.git("show", "ouroboros/live:ordered.py")
    best, other = ouroboros(project, "agents")["agents"]
    assert (best["agent"], best["gain"], best["crucible"]) == ("rules", 2, {"yes": 1, "of": 1})
    assert (other["agent"], other["gain"], other["usable"]) == ("ruff", 0, {"yes": 2, "of": 2})

    # People have the last word on an outcome.
    ouroboros(project, "revert", rewrite["id"])
    assert ouroboros(project, "show", rewrite["id"])["trace"]["outcome"] == "noisy"
