"""The doubts that come of comparing flows, with no process started."""

import tomllib
from pathlib import Path

import pytest

from crucible.change.code import Code
from crucible.change.files import ChangedFile
from crucible.change.obligations import Change
from crucible.doubts import doubts_about
from crucible.doubts.flows import Flows
from ouroboros.target.layout import Layout

CASES = tomllib.loads((Path(__file__).parent / "traps" / "flows.toml").read_text())
LAYOUT = Layout((".",), (".",))


def change_of(before, after):
    old, new = ({"subject.py": text.encode()} for text in (before, after))
    edited = ChangedFile("subject.py", (before.encode(), after.encode()))
    return Change([edited], Code(old, LAYOUT), Code(new, LAYOUT))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_slip_is_doubted_and_its_sound_twin_is_not(case):
    def doubts(version):
        change = change_of(*(case.get("shared", "") + case[each] for each in ("old", version)))
        found = doubts_about(change, change.reach.changed).values()
        return [doubt.condition for own in found for _, doubt in own if not doubt.is_hunch]

    assert any(case["says"] in each for each in doubts("slip")), doubts("slip")
    assert doubts("sound") == []


def test_a_hint_names_the_class_that_its_file_imports():
    rule = "from sites import Site\ndef rewrite(site: Site):\n    return print(str(site.%s))\n"
    site = "class Site:\n    pass\n"
    added = "    @property\n    def first(self):\n        return self.statement\n"
    old = {"other.py": site, "sites.py": site, "rule.py": rule % "statement"}
    new = old | {"sites.py": site + added, "rule.py": rule % "first"}
    old, new = ({path: text.encode() for path, text in each.items()} for each in (old, new))
    edited = [ChangedFile(path, (old[path], new[path])) for path in ("rule.py", "sites.py")]
    change = Change(edited, Code(old, LAYOUT), Code(new, LAYOUT))
    before, after = (each.definitions("rule.py")["rewrite"] for each in (change.old, change.new))
    flows = ([step.signature for step in each] for each in Flows(change, ()).of(before, after))
    assert next(flows) == next(flows) != []


@pytest.mark.parametrize("module", ["argparse", "dataclasses", "asyncio.tasks"])
def test_real_code_has_one_flow(module):
    text = Path(pytest.importorskip(module).__file__).read_text()
    change = change_of(text, text)
    flows, twins = Flows(change, ()), change.new.definitions("subject.py")
    steps = 0
    for name, function in change.old.definitions("subject.py").items():
        old, new = ([step.signature for step in each] for each in flows.of(function, twins[name]))
        assert old == new, name
        steps += len(old)
    assert steps > 500


def test_a_function_with_too_many_steps_is_doubted():
    branches = "".join(f"    if kind == {n}:\n        node = node.part{n}\n" for n in range(16))
    before = f"def last(kind, node):\n{branches}    return node\n"
    change = change_of(before, before.replace("return node", "return [node][0]"))
    (((_, doubt),),) = doubts_about(change, change.reach.changed).values()
    assert "too many steps" in doubt.condition
