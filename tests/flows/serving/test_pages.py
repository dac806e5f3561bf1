import base64
import re
from datetime import timedelta
from xml.etree import ElementTree

import pytest

from flows.overview import gain_history
from flows.pages import chart, contests
from ouroboros import clock
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import (
    ContestHeld,
    Drop,
    Dropped,
    Judged,
    Proposed,
    Switched,
)
from ouroboros.records import Counterexample, Finding, Judgement, Mutation, Size, Unit, Verdict
from ouroboros.records.contest import Candidate, Contest, Refusal
from ouroboros.records.release import Move, Release, Rewrite
from tests.ouroboros.report.pages import cells, rendered, tags

MARKUP = "<script>x</script> __init__ | `a` [b](c) &amp;\n# d\n```\n<img src=x>"


@pytest.fixture
def ledger(tmp_path):
    return open_ledger(tmp_path).within(1)


def test_a_contest_shows_its_ranks_counterexample_and_survivors(ledger):
    unit = Unit(path="pkg/__init__.py", qualname="f")
    best = Candidate(
        id="a1", unit=unit, agent=MARKUP, hypothesis="", edits={}, diff=MARKUP, gain=Size(sloc=3)
    )
    others = (best.but(id="b2"), best.but(id="c3", refusal=Refusal.TESTS_FAIL, detail=MARKUP))
    finding = Finding(
        name="f",
        path=unit.path,
        verdict=Verdict.DIVERGED,
        reason=MARKUP,
        counterexample=Counterexample(
            call=MARKUP, aspect="result", incumbent=MARKUP, challenger="2"
        ),
        mutation=Mutation(killed=3, total=4, survivors=(f"-a\n+{MARKUP}",)),
    )
    judgement = Judgement(verdict=Verdict.DIVERGED, reason=MARKUP, functions=(finding,))
    ledger.append(
        *(Proposed(candidate=each, incumbent="") for each in (best, *others)),
        ContestHeld(
            contest=Contest(unit=unit, fingerprint=""), ranked=("a1", "b2"), refused=("c3",)
        ),
        Judged(candidate="a1", judgement=judgement, incumbent=""),
    )
    makers = (contests.leaderboards, contests.counterexamples, contests.surviving_mutants)
    board, found, mutants = pages = [rendered(make(ledger, 1)) for make in makers]
    assert board.find("h2").text == "pkg/__init__.py::f"
    ranks = [(rank, fate) for rank, _, fate, _ in cells(board)]
    assert ranks == [("1", "\N{CROSS MARK} diverged"), ("2", "unjudged"), ("-", "refused")]
    assert cells(found) == [["result", " ".join(MARKUP.split()), "2"]]
    assert "3 of 4 mutants" in mutants.find("p").text and MARKUP in mutants.find("pre/code").text
    assert not {"script", "img", "a", "em", "h1"} & set().union(*map(tags, pages))
    assert not any([*make(ledger, 2)] for make in makers)


def test_the_gain_outlasts_a_merge_and_ends_with_a_rollback(ledger, monkeypatch):
    start = clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
    assert chart.progress(gain_history(ledger), start.date()) == []
    unit = Unit(path="a.py", qualname="f")
    for name, sloc in (("a", 50), ("b", 50)):
        about = {"unit": unit, "agent": "", "hypothesis": "", "edits": {}, "diff": ""}
        made = Candidate(id=name, gain=Size(sloc=sloc), **about)
        ledger.append(Proposed(candidate=made, incumbent=""))

    def switch(move, *ids, **more):
        release = Release(base="", rewrites=tuple(Rewrite(id=each, commit="") for each in ids))
        return Switched(release=release, slot="blue", move=move, **more)

    for day, *entries in (
        (0, switch(Move.ADVANCE)),
        (30, switch(Move.PROMOTE, "a")),
        (40, Dropped(candidate="a", reason=Drop.MERGED), switch(Move.ADVANCE)),
        (45, switch(Move.PROMOTE, "b")),
        (89, switch(Move.ROLLBACK, taken_back=("b",))),
    ):
        monkeypatch.setattr(clock, "now", lambda day=day: start + timedelta(days=day))
        ledger.append(*entries)
    history = gain_history(ledger)
    steps = [((at - start).days, gain.sloc) for at, gain in history]
    assert steps == [(0, 0), (30, 50), (45, 100), (89, 50)]
    svg = rendered(chart.progress(history, start.date())).find("p/img").get("src")
    picture = ElementTree.fromstring(base64.b64decode(svg.partition("base64,")[2]))
    line = picture.find("{*}g/{*}path[@fill='none']").get("d")
    left, bottom, _, half, middle, top, _, last, right = map(float, re.findall(r"[\d.]+", line))
    assert top < bottom and (middle, half, last) == ((left + right) / 2, (top + bottom) / 2, half)
