"""The manual's links lead somewhere, its examples are valid, and it leaves nothing public out."""

import re
import tomllib
from pathlib import Path

import pytest

from ouroboros.packages import PACKAGES
from ouroboros.records.reasons import Reason
from ouroboros.settings import Settings
from tests.released import surface

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists()
        assert not anchor or anchor in anchors(linked)


@each_page
def test_the_source_files_that_it_names_exist(page):
    folders = "|".join((*PACKAGES, "benchmarks", "scripts", "tests"))
    named = re.findall(rf"[` ]((?:{folders})/[\w/]+(?:\.py|/))[` \n]", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


@each_page
def test_examples_of_settings_are_valid(page):
    for example in re.findall(r"^```toml\n(.*?)^```", page.read_text(), re.S | re.M):
        settings = tomllib.loads(example)
        settings.get("service", {}).setdefault("start", ["serve"])  # the page gives it only once
        if "project" not in settings:  # which is a pyproject.toml
            Settings.model_validate(settings)


def test_every_command_setting_and_reason_is_mentioned():
    commands = {line.split()[-1] for line in surface.commands() if re.fullmatch(r"\S+ \S+", line)}
    keys = {re.split("[: ]", line)[0].rpartition(".")[2] for line in surface.settings()}
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.S))
    assert {*commands, *keys, *Reason} - {"", *re.findall(r"[\w-]+", code)} == set()


def test_every_option_that_it_shows_exists():
    known = {line.partition(",")[0] for line in surface.commands()}
    for command, rest in re.findall(r"(ouroboros(?: [a-z][a-z-]+)+)([^`#\n]*)", MANUAL):
        for option in re.findall(r" (--[a-z-]+)", rest):
            names = command.split()
            forms = {" ".join(names), " ".join(names[:2]), f"{command} list"}
            assert {f"{form} {option}" for form in forms} & known
