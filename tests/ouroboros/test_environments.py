"""Environments that we build, suites for other runners, linters, and why a test is set aside."""

import os
import socket
import subprocess
import sys

import pytest

from forge.taste.linters import check_linters
from ouroboros.errors import CannotRun
from ouroboros.target import sandbox
from ouroboros.target.declarations import Declarations
from ouroboros.target.layout import find_layout
from ouroboros.target.parity import measure_baseline
from ouroboros.target.recipes import declare_python, recipes
from tests import confinement

SOURCE = {"pkg/__init__.py": "def f():\n    return 1\n"}
TESTS = {"tests/test_f.py": "import pkg\ndef test_f():\n    assert pkg.f() == 1\n"}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (
            {
                "uv.lock": "",
                "pyproject.toml": "tool.uv.required-version = '>=0.9'\n[dependency-groups]\n"
                "docs = ['sphinx']\nqa = ['pytest']\ntyping = ['mypy']",
            },
            "uv>=0.9 sync --inexact --frozen --group=qa --group=typing",
        ),
        (
            {
                "poetry.lock": "",
                "pyproject.toml": "[tool.poetry.group.unit-tests]\noptional = true\n"
                "[tool.poetry.group.docs]\n[tool.poetry.extras]\ntesting = []",
            },
            "poetry install --no-interaction --no-ansi --with=unit-tests --extras=testing",
        ),
        (
            {
                "uv.lock": "",
                "pyproject.toml": "[project.optional-dependencies]\nall = ['typer', 'torch']\n"
                "cli = ['typer>=1']\ngpu = ['torch']\nxml = ['lxml']",
                "tests/test_cli.py": "from typer.testing import CliRunner",
                "Makefile": "test:\n\tuv run --extra xml pytest",
            },
            "uv sync --inexact --frozen --extra=cli --extra=xml",
        ),
        ({"pdm.lock": "", "pyproject.toml": "project.name = 'a'"}, "pdm[locked] sync"),
        ({"Pipfile": "", "Pipfile.lock": ""}, "pipenv sync --dev"),
        (
            {f"requirements/{name}.txt": "" for name in ("base", "local", "production")},
            "uv pip install pytest --requirements=requirements/base.txt "
            "--requirements=requirements/local.txt",
        ),
        (
            {
                "setup.py": "setup(extras_require={'develop': [], 'docs': []})",
                "tox.ini": "[testenv]\ndeps =\n  mock\n  py27: six\n  -r{toxinidir}/more.txt\n"
                "  -r absent.txt",
                "more.txt": "",
            },
            "uv pip install pytest --editable .[develop] mock -rmore.txt",
        ),
        (
            {"pyproject.toml": "build-system = {}\ntool.hatch.envs.test.dependencies = ['mock']"},
            "uv pip install pytest --editable . mock",
        ),
    ],
)
def test_the_projects_own_tool_installs_what_it_declares(make_project, files, command):
    (recipe,) = recipes(Declarations(make_project(files).path), full=True)
    assert " ".join((recipe.tool, *recipe.arguments)) == command


@pytest.mark.parametrize("table", ["", "[tool.poetry.dependencies]\nsix = '*'\n"])
def test_poetry_is_kept_from_resolving_for_python_2(tmp_path, table):
    (tmp_path / "pyproject.toml").write_text(f"{table}[tool.poetry.group.dev.dependencies]\n")
    declare_python(Declarations(tmp_path))
    assert Declarations(tmp_path).python == [f">=3.{sys.version_info.minor}"]


def test_each_member_of_a_workspace_has_its_own_layout():
    paths = (
        "pyproject.toml apps/api/pyproject.toml apps/api/main.py apps/api/docs/conf.py "
        "libs/a/setup.py libs/a/src/a/__init__.py examples/b/setup.py examples/b/b.py"
    )
    layout = find_layout(paths.split())
    assert layout.sources == ("apps/api/main.py", "libs/a/src")
    assert layout.module_name("apps/api/main.py") == "main"


def test_a_django_suite_runs_where_there_is_no_pytest(make_project):
    """This one needs a package index."""
    project = make_project(
        {
            "requirements.txt": "django",
            "site/manage.py": "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'conf')",
            "site/conf.py": """
                INSTALLED_APPS = ["shop"]
                DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}}
                """,
            "site/shop/__init__.py": "",
            "site/shop/models.py": "from django.db import models\nclass Order(models.Model): ...",
            "site/shop/tests.py": """
                from django.test import TestCase
                from .models import Order
                class Orders(TestCase):
                    def test_one(self):
                        self.assertEqual(Order.objects.create().pk, 1)
                """,
        }
    )
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable], cwd=project.path, check=True)
    python = project.path / ".venv/bin/python"
    if subprocess.run([*uv, "pip", "install", "--python", python, "django"]).returncode:
        pytest.skip("needs a package index")
    target, base = project.open(python=None)
    assert measure_baseline(target, base).passing == ("site/shop/tests.py::Orders::test_one",)
    assert not list(project.path.glob(".venv/lib/*/site-packages/*pytest*"))


@pytest.mark.parametrize("option", ["-p no:xdist -p no:cacheprovider", "--disable-plugin-autoload"])
def test_a_suite_may_turn_plugins_off(make_project, option):
    project = make_project({**SOURCE, **TESTS, "pytest.ini": f"[pytest]\naddopts = {option}"})
    assert measure_baseline(*project.open(python=sys.executable)).passing


@pytest.mark.parametrize("way", [sandbox.Confinement.BUBBLEWRAP, sandbox.Confinement.LANDLOCK])
def test_a_test_that_is_set_aside_is_told_what_was_withheld(
    make_project, tmp_path, monkeypatch, way
):
    confinement.use(way, monkeypatch)
    monkeypatch.setenv("REGION", "north")
    (tmp_path / "rates").write_text("1")
    tests = f"""
        import os, pathlib, socket
        def test_variable(): assert os.getenv("REGION")
        def test_ignored(): assert pathlib.Path("build/table.csv").exists()
        def test_outside(): open({str(tmp_path / "rates")!r})
        def test_wrong(): assert os.getenv("NOBODY_SETS_THIS") or os.path.exists("/nowhere")
        def test_server(): socket.create_connection(("127.0.0.1", PORT))
        """
    project = make_project({**SOURCE, **TESTS, ".gitignore": "build"})
    with socket.create_server(("127.0.0.1", 0)) as server:
        tests = tests.replace("PORT", str(server.getsockname()[1]))
        project.commit({"test_it.py": tests, "build/table.csv": ""})
        aside = measure_baseline(*project.open()).set_aside
        why = {test.removeprefix("test_it.py::test_"): text for test, text in aside.items()}
        assert 'env = ["REGION"]' in why["variable"]
        assert 'generated = ["build/table.csv"]' in why["ignored"]
        assert f'read = ["{tmp_path}/rates"]' in why["outside"]
        assert "network = true" in why["server"]
        assert "withholds" not in why["wrong"]
        granted = {"env": ["REGION"], "read": [f"{tmp_path}/rates"], "network": True}
        opened = project.open(generated=["build/table.csv"], sandbox=granted)
        assert [*measure_baseline(*opened).set_aside] == ["test_it.py::test_wrong"]


@pytest.mark.parametrize(
    ("name", "text", "accepted"),
    [
        ("pyproject.toml", "tool.poetry.dependencies.python = '>=3.12 <3.14'", [">=3.12,<3.14"]),
        (
            "pyproject.toml",
            "tool.poetry.dependencies.python = '~3.9 || ^3.12'",
            ["==3.9.*", ">=3.12"],
        ),
        ("pyproject.toml", "project.requires-python = '>= 3.9, != 3.10.*'", [">=3.9,!=3.10.*"]),
        ("Pipfile", "requires.python_version = '3.12'", ["==3.12.*"]),
    ],
)
def test_each_tools_spelling_of_a_python_version_is_read(tmp_path, name, text, accepted):
    (tmp_path / name).write_text(text)
    assert Declarations(tmp_path).python == accepted


def test_the_settings_of_uv_and_tox_choose_the_installer_and_the_groups(make_project):
    files = {
        "pyproject.toml": "dependency-groups.checks = ['hypothesis']",
        "uv.toml": "required-version = '0.9.1'",
        "tox.ini": "[testenv]\ndependency_groups = checks",
    }
    (recipe,) = recipes(Declarations(make_project(files).path), full=False)
    assert (recipe.tool, recipe.arguments[-1]) == ("uv==0.9.1", "--group=checks")


def test_a_conftest_that_lacks_a_variable_gets_the_fix(make_project, monkeypatch):
    monkeypatch.setenv("TENANT", "one")
    project = make_project({**SOURCE, **TESTS, "conftest.py": "import os\nos.environ['TENANT']"})
    with pytest.raises(CannotRun) as refusal:
        measure_baseline(*project.open())
    assert 'env = ["TENANT"]' in refusal.value.fix


def test_a_linter_that_cannot_run_ends_a_cycle_only_if_it_covers_everything(make_project):
    project = make_project({**SOURCE, "other.py": "", "pkg/ruff.toml": "nonsense = 1"})
    assert check_linters(*project.open()) == [
        "ruff in pkg cannot run, so nothing there is rewritten"
    ]
    with pytest.raises(CannotRun, match=r"(?s)ruff does not run.*nonsense.*\[\"mypy\"\]"):
        check_linters(*project.open(sources=["pkg"]))


def test_a_refusal_by_apparmor_is_named_with_its_fix(tmp_path, monkeypatch):
    refusal = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho '{refusal}' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    assert "apparmor_restrict_unprivileged_userns=0" in sandbox.bubblewrap_trouble.__wrapped__()
