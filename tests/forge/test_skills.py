"""Finding, checking and using skills."""

import json

import pytest

from cli.main import invoke
from forge import fingerprint
from forge.agents.roster import agents_of
from forge.rules import catalogue
from forge.skills import guard
from forge.skills.loader import skills_of
from ouroboros.errors import CannotRun
from ouroboros.records import Unit
from ouroboros.records.contest import Refusal
from ouroboros.settings import Settings
from tests.forge.conftest import NEW, OLD, command, dropping, guide_examples

SOUND = dropping("sound", "if n")
RULES = [{"name": "rules", "kind": "rules"}]


@pytest.fixture
def drop(home):
    def write(files):
        (home / "skills").mkdir(exist_ok=True)
        for name, text in files.items():
            (home / "skills" / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


@pytest.fixture
def check(tmp_path, capsys):
    """The exit status of `skills check`, and the skills by name."""

    def run(*arguments):
        (tmp_path / "target").mkdir(exist_ok=True)
        status = invoke(["skills", "check", str(tmp_path / "target"), "--json", *arguments])
        found = json.loads(capsys.readouterr().out).get("skills", [])
        return status, {skill["name"]: skill for skill in found}

    return run


def agent(name, body):
    head = "import time\nfrom forge.skills import Agent\n"
    return f"{head}def rewrite(brief):\n    {body}\nAGENT = Agent({name!r}, 'Be brief', rewrite)\n"


def test_the_guides_examples_are_sound(drop, check):
    drop({**guide_examples(), "README.md": "Ours.", "_helper.py": "raise OSError", "a.txt": ""})
    status, skills = check()
    assert status == 0
    assert {name: (skill["kind"], skill["examples"]) for name, skill in skills.items()} == {
        "swap": ("rule", 2),
        "no-pass": ("agent", 1),
        "tables": ("brief", 0),
        "beside": ("brief", 0),
    }


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("bad.py", "def (:", "SyntaxError"),
        ("bad.py", "print('hello')\nraise SystemExit(3)", "SystemExit: 3"),
        ("bad.py", "x = 1", "exactly one of RULE"),
        ("bad.py", "RULE = 1", "its RULE is no Rule"),
        ("bad.py", dropping("bad", "if n") + "REQUIRES = 'sound'", "no list of names"),
        ("bad.py", dropping("bad", "if n").replace('return n\\n"}', 'return 2\\n"}'), "+    ret"),
        ("bad.py", dropping("bad", "if n").replace("site.rest if", "None if"), "left as it was"),
        ("bad.py", dropping("bad", "if n").replace("site.rest if", "'text' if"), "it raised"),
        ("bad.py", dropping("bad", "if n").replace("}, [])", "}, [], 1, 0)"), "`least_gain` 1"),
        ("bad.py", dropping("bad", "if n").replace("}, [])", "}, ['x = 1'])"), "not a valid"),
        ("bad.py", dropping("bad", "if n").replace("}, [])", "} and {}, [])"), "needs an example"),
        ("bad.py", dropping("bad", "if n", ["nothing"]), "missing: bad -> nothing"),
        ("bad.py", dropping("bad", "if n", ["bad"]), "circular: bad -> bad"),
        ("bad.py", dropping("walrus", "if n"), "taken by Ouroboros"),
        ("twin.py", SOUND.replace("Drop it", "Drop it too"), "its name is taken by /"),
        ("bad.md", " \n", "it is empty"),
        ("bad.md", b"caf\xe9", "not UTF-8"),
        ("bad.md", "---\nrequires:\n  - flatten\n  - gone\n---\nText", "missing: bad -> gone"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_skill_is_set_aside_and_the_rest_work(drop, check, caplog, name, text, problem):
    drop({name: text, "sound.py": SOUND})
    status, skills = check()
    assert status == 1
    assert [problem in skill["problem"] for skill in skills.values() if skill["problem"]] == [True]
    for _ in range(2):
        assert [rule.name for rule in skills_of(Settings()).rules] == ["sound"]
    assert caplog.text.count("is set aside") == 1


def test_dependencies_are_followed(drop, check):
    needs = {"a": ["b"], "b": ["a"], "c": ["a"], "d": ["broken"], "e": ["sound", "walrus"]}
    drop({f"{name}.py": dropping(name, "if n", others) for name, others in needs.items()})
    drop({"sound.py": SOUND, "broken.py": "1 / 0"})
    problems = {name: skill["problem"] for name, skill in check()[1].items()}
    assert problems["a"] == "its dependencies are circular: a -> b -> a"
    assert problems["c"] == "its dependencies are circular: c -> a -> b -> a"
    assert problems["d"] == "it requires broken, which is set aside"
    assert problems["e"] == ""


def test_a_skill_that_hangs_is_set_aside(drop, check, monkeypatch):
    monkeypatch.setattr(guard, "PATIENCE", 0.01)
    drop({"slow.py": "import threading\nthreading.Event().wait()"})
    assert "did not answer" in check()[1]["slow"]["problem"]


def test_a_skill_is_found_through_an_entry_point(tmp_path, monkeypatch, check):
    info = tmp_path / "site/team_skills-1.2.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: team-skills\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text("[ouroboros.skills]\nswap = team_swap\ngone = gone\n")
    (info.parent / "team_swap.py").write_text(guide_examples()["swap.py"])
    monkeypatch.syspath_prepend(info.parent)
    _, skills = check()
    assert (skills["swap"]["origin"], skills["swap"]["problem"]) == ("team-skills 1.2", "")
    assert "No module named 'gone'" in skills["gone"]["problem"]


def test_only_settings_outside_the_target_can_name_a_folder(tmp_path, check):
    for folder in (tmp_path / "team", tmp_path / "target/own"):
        folder.mkdir(parents=True)
        (folder / "sound.py").write_text(SOUND)
    config = tmp_path / "settings.toml"
    for settings, expected in (
        ("folders = ['team']", (0, ["sound"])),
        ("folders = ['team']\nskip = ['sound']", (0, [])),
        ("folders = ['target/own']", (2, [])),
        ("folders = ['nowhere']", (2, [])),
    ):
        config.write_text(f"[skills]\n{settings}")
        status, skills = check("--config", str(config))
        assert (status, list(skills)) == expected
    (tmp_path / "target/ouroboros.toml").write_text("[skills]\nfolders = ['../team']")
    assert check() == (2, {})


def test_the_guides_rule_and_agent_win_a_contest_as_they_are_written(drop, contest_on):
    drop(guide_examples())
    shop = """
        def price(count, member):
            usual, reduced = 8, 10
            spare = usual
            usual = reduced
            reduced = spare
            pass
            return count * (reduced if member else usual)
    """
    skipped = [rule.name for rule in catalogue()]
    hold = contest_on(
        {"shop.py": shop}, agents=[{**RULES[0], "skip": skipped}], forge={"min_gain": 1}
    )
    diffs = {candidate.agent: candidate.diff for candidate in hold().ranked}
    assert "+    usual, reduced = reduced, usual\n" in diffs["rules"]
    assert "-    pass\n" in diffs["no-pass"]


def test_agents_are_dropped_in_and_a_faulty_one_loses_only_its_turn(drop, contest_on):
    drop({"good.py": agent("good", f"return brief.code.replace({OLD!r}, {NEW!r})")})
    drop({"exits.py": agent("exits", "raise SystemExit"), "odd.py": agent("odd", "return 7")})
    drop({"slow.py": agent("slow", "time.sleep(600)")})
    contest = contest_on(agents=[{"name": "slow", "kind": "skill", "timeout": 0.2}])()
    assert [(each.agent, each.hypothesis) for each in contest.ranked] == [("good", "Be brief")]
    assert {each.agent for each in contest.refused} == {"exits", "odd", "slow"}
    assert {each.refusal for each in contest.refused} == {Refusal.AGENT_FAILED}


def test_a_rule_that_crashes_on_real_code_leaves_the_others_working(drop, contest_on, caplog):
    hold = contest_on(agents=RULES)
    before = fingerprint(hold.target, hold.incumbent, Unit.parse("shop.py::price"))
    drop(
        {
            "frail.py": SOUND.replace(
                "    return site", "    assert 'count' not in code\n    return site"
            )
        }
    )
    contest = hold()
    assert contest.ranked and contest.finished and contest.fingerprint != before
    assert caplog.text.count("The skill sound is set aside: it raised AssertionError") == 1


def test_a_brief_follows_those_it_requires_and_keeps_the_terms(drop, contest_on):
    drop(guide_examples() | {"no_pass.py": ""})
    echo = command("import sys; sys.exit(sys.stdin.read()[:490])", brief="beside")
    (failure,) = contest_on(agents=[echo])().refused
    parts = ("In `shop.py::price`, look for a ladder", "Keep each table", "Behaviour must stay")
    places = [failure.detail.index(part) for part in parts]
    assert places == sorted(places)


def test_settings_that_name_a_skill(drop):
    def playing(*agents):
        return [each.name for each in agents_of(Settings.model_validate({"agents": agents}))]

    drop({"sound.py": SOUND, "empty.md": "", "broken.py": "1 / 0"})
    rules = {**RULES[0], "skip": ["sound", "broken"]}
    assert playing(rules, command("", brief="empty"), {"name": "broken", "kind": "skill"}) == [
        "rules"
    ]
    with pytest.raises(CannotRun, match="Did you mean `flatten`"):
        playing(command("", brief="flaten"))
    with pytest.raises(CannotRun, match="no agent among the skills"):
        playing({"name": "sound", "kind": "skill"})
    with pytest.raises(CannotRun, match="Every agent needs a skill"):
        playing(command("", brief="empty"))
