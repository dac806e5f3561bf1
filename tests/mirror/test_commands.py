import json

import pytest

from ouroboros.errors import CannotRun

DATES = '''
    def parseHTTPDate(text):
        """Read a timestamp from a header."""
        return _split(text) if text else None

    def _split(value):
        return value.split()

    def unrelated(number):
        return number + 1
'''
FILES = {"web/__init__.py": "", "web/dates.py": DATES}


def test_mirror_writes_and_check_ignores_history_and_the_suite(make_project, command, python):
    project = make_project(
        {
            **FILES,
            "ouroboros.toml": f'python = "{python}"',
            "test_it.py": "from web.dates import *\ndef test(): assert parseHTTPDate('a b')",
        }
    )
    assert command("mirror", project.path, "--check").status == 1
    assert command("mirror", project.path, "--with-tests", "--json").json["functions"] == 3
    assert json.loads((project.path / "spec.json").read_text())["suite_was_run"]
    assert "covering tests" in (project.path / "SPEC.md").read_text()
    project.commit({"web/dates.py": f"{DATES}\n    # A comment\n"})
    assert command("mirror", project.path, "--check").status == 0
    project.write({"web/new.py": "def fresh(): pass"})
    stale = command("mirror", project.path, "--check", "--json")
    assert (stale.status, stale.json["stale"]) == (1, ["SPEC.md"])


def test_diff_lists_changes_of_interface_and_effects(make_project, command):
    project = make_project({**FILES, "web/soon_broken.py": "def kept(): pass"})
    changed = (
        DATES.replace("(text):", "(text, strict=False):")
        .replace("value.split()", "print(value)")
        .replace("unrelated", "other")
    )
    project.commit({"web/dates.py": changed, "web/soon_broken.py": "def kept(:"})
    assert command("mirror", project.path, "--diff", "HEAD~", "HEAD").text.splitlines() == [
        "web.dates.other(number): added",
        "web.dates.parseHTTPDate: effects: none => console",
        "web.dates.parseHTTPDate: signature: (text) => (text, strict=False)",
        "web.dates.unrelated(number): removed",
    ]
    assert project.git("status", "--porcelain") == ""


def test_search_combines_text_names_and_neighbours_and_follows_edits(folder, command):
    def hits(query):
        found = command("search", query, folder.path, "--json").json["hits"]
        return [(hit["unit"]["qualname"], hit["reason"]) for hit in found]

    folder.write(FILES)
    assert hits("timestamps") == [("parseHTTPDate", "text"), ("_split", "called by parseHTTPDate")]
    assert hits("parse_http_date")[0] == ("parseHTTPDate", "text")
    assert hits("dates._split")[0] == ("_split", "name")
    assert hits('"unrelated* AND (')[0] == ("unrelated", "text")
    folder.write({"web/dates.py": None, "web/clock.py": "def timestamp(): pass"})
    assert hits("timestamps") == [("timestamp", "text")]
    assert command("search", "timestamp", folder.path).text == "web/clock.py:1: timestamp()\n"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("mirror", "missing"), "is not a folder"),
        (("mirror", "--check", "--with-tests"), "do not go together"),
        (("mirror", "--diff", "HEAD", "nowhere"), "is not a commit"),
        (("search", "?!"), "nothing to search for"),
    ],
)
def test_bad_input_is_explained(make_project, command, monkeypatch, args, cause):
    monkeypatch.chdir(make_project(FILES).path)
    with pytest.raises(CannotRun, match=cause):
        command(*args)
