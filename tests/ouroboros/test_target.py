"""The target's copies, its sandbox and its suite."""

import os
import py_compile
import subprocess
import sys
from pathlib import Path

import pytest

from ouroboros.errors import CannotRun
from ouroboros.target import bytecode, open_clone, sandbox
from ouroboros.target.build import install_arguments
from ouroboros.target.git import find_repository
from ouroboros.target.layout import find_layout
from ouroboros.target.parity import WHOLE_SUITE, check_parity, measure_baseline
from ouroboros.target.suite import run_suite

SOURCE = {"pkg/__init__.py": "def f():\n    return 1\n"}
TESTS = {"tests/test_f.py": "import pkg\ndef test_f():\n    assert pkg.f() == 1\n"}
CACHED_TOOL = f"tool.{sys.implementation.cache_tag}.pyc"
needs_bubblewrap = pytest.mark.skipif(not sandbox.bubblewrap_works(), reason="needs bubblewrap")


@pytest.mark.parametrize(
    ("paths", "sources", "module"),
    [
        ("pkg/__init__.py pkg/a.py tests/test_a.py docs/conf.py setup.py", ("pkg",), "pkg.a"),
        ("src/pkg/__init__.py src/pkg/a.py release.py", ("src",), "pkg.a"),
        ("test_a.py a.py", ("a.py",), "a"),
        ("src/space/a.py", ("src",), "space.a"),
        (
            "app/__init__.py app/a.py app/migrations/one.py",
            ("app/__init__.py", "app/a.py"),
            "app.a",
        ),
    ],
)
def test_sources_are_found_without_settings(paths, sources, module):
    layout = find_layout(paths.split())
    assert layout.sources == sources
    path = next(p for p in paths.split() if p.split("/")[-1] == "a.py")
    assert layout.module_name(path) == module


def test_the_baseline_sets_failures_aside_and_knows_what_covers_what(make_project):
    failing = {"tests/test_g.py": "def test_g():\n    assert False\n"}
    target, base = make_project({**SOURCE, **TESTS, **failing}, "pröject one").open()
    baseline = measure_baseline(target, base)
    assert baseline.passing == ("tests/test_f.py::test_f",)
    assert list(baseline.set_aside) == ["tests/test_g.py::test_g"]
    assert baseline.covering == {"pkg/__init__.py::f": ("tests/test_f.py::test_f",)}


def test_a_newly_skipped_test_is_a_regression(make_project):
    target, base = make_project({**SOURCE, **TESTS}).open()
    skipping = base.plus({"pkg/__init__.py": b"import pytest\ndef f():\n    pytest.skip()\n"})
    parity = check_parity(target, base, skipping, measure_baseline(target, base))
    assert parity.regressions == {"tests/test_f.py::test_f": "skipped"}


def test_ids_that_change_with_each_run_still_judge(make_project):
    test = """
        import os, pytest, pkg
        @pytest.mark.parametrize("name", [os.urandom(8).hex()])
        def test_f(name):
            assert pkg.f() == 1
        """
    target, base = make_project({**SOURCE, "test_f.py": test}).open()
    baseline = measure_baseline(target, base)
    covering = baseline.covering["pkg/__init__.py::f"]
    wrong = base.plus({"pkg/__init__.py": b"def f():\n    return 2\n"})
    assert check_parity(target, base, base, baseline, covering).holds
    assert not check_parity(target, base, wrong, baseline, covering).holds


def test_a_run_that_imported_another_copy_does_not_count(make_project):
    target, base = make_project({**SOURCE, **TESTS}).open()
    elsewhere = base.plus({"pkg/__init__.py": b"__file__ = '/other/pkg.py'\nf = lambda: 1\n"})
    parity = check_parity(target, base, elsewhere, measure_baseline(target, base))
    assert "not from the copy" in parity.regressions[WHOLE_SUITE]


def test_generated_files_are_copied_but_secrets_are_not(make_project):
    project = make_project({**SOURCE, **TESTS, ".gitignore": "_version.py\n.env\n*.pem\n"})
    project.write({"pkg/_version.py": "V = 1", ".env": "A=1", "pkg/.env": "A=1", "pkg/a.pem": "k"})
    target, base = project.open()
    with target.copy(base) as copy:
        assert sorted(os.listdir(copy.tree / "pkg")) == ["__init__.py", "_version.py"]
        assert not (copy.tree / ".env").exists()


@needs_bubblewrap
def test_tests_see_no_secret_and_write_only_to_scratch(make_project, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "secret")
    monkeypatch.setenv("SHOP_URL", "granted")
    (tmp_path / "private").write_text("mine")
    test = f"""
        import os, pathlib, socket
        def test_confined():
            assert "SHOP_TOKEN" not in os.environ and os.environ["SHOP_URL"] == "granted"
            assert [name for _, name in socket.if_nameindex()] == ["lo"]
            private = pathlib.Path({str(tmp_path / "private")!r})
            assert not private.exists()
            private.parent.mkdir(parents=True, exist_ok=True)
            private.write_text("theirs")
        """
    target, base = make_project({**SOURCE, "test_it.py": test}).open(sandbox={"env": ["SHOP_URL"]})
    assert measure_baseline(target, base).passing == ("test_it.py::test_confined",)
    assert (tmp_path / "private").read_text() == "mine"


@pytest.mark.parametrize(
    ("tests", "settings", "cause"),
    [
        ({}, {}, "no tests"),
        ({"test_a.py": "import missing"}, {}, "test_a.py cannot be collected"),
        ({"test_a.py": "def test_a(): assert 0"}, {}, "No test passes"),
        ({"test_a.py": "def test_a():\n    while 1: pass"}, {"sandbox": {"timeout": 2}}, "hangs"),
        (TESTS, {"pytest_args": ["--nonsense"]}, "--nonsense"),
        (TESTS, {"python": "no/such/python"}, "no Python"),
        (TESTS, {"sources": ["gone"]}, "`gone` holds no"),
    ],
)
def test_a_target_that_cannot_be_judged_says_why(make_project, tests, settings, cause):
    with pytest.raises(CannotRun, match=cause):
        measure_baseline(*make_project({**SOURCE, **tests}).open(**settings))


def test_the_fix_covers_every_file_that_cannot_be_collected(make_project):
    broken = {"test_x.py": "import missing", "test_y.py": "import absent"}
    project = make_project({**SOURCE, **TESTS, **broken})
    with pytest.raises(CannotRun) as refusal:
        measure_baseline(*project.open())
    named = [word for word in refusal.value.fix.split("`") if word.startswith("--ignore")]
    assert measure_baseline(*project.open(pytest_args=named)).passing


def test_only_a_checkout_with_commits_is_a_target(tmp_path):
    with pytest.raises(CannotRun, match="not a checkout"):
        find_repository(tmp_path)
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    with pytest.raises(CannotRun, match="no commits"):
        find_repository(tmp_path)


def test_our_home_may_not_be_inside_the_checkout(make_project, monkeypatch):
    project = make_project(SOURCE)
    monkeypatch.setenv("OUROBOROS_HOME", str(project.path / "state"))
    with pytest.raises(CannotRun, match="inside the repository"):
        open_clone(project.path)


def test_an_environment_is_built_from_what_the_tests_declare(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        "[build-system]\n[project.optional-dependencies]\ndocs = []\ntest = []\n"
        "[dependency-groups]\ndev = []\n"
    )
    paths = ["requirements-dev.txt", "docs/requirements.txt"]
    assert install_arguments(tmp_path, paths) == [
        *("pytest", "--editable", ".[test]"),
        *("--group=dev", "--requirements=requirements-dev.txt"),
    ]


def test_a_copy_gets_the_bytecode_of_the_same_content_and_of_no_other(make_project):
    test = """import shop
def test_it():
    assert shop.N == 1 and test_it.__code__.co_filename == __file__
"""
    target, base = make_project({"shop.py": "N = 1", "test_shop.py": test}).open()

    def run(version):
        with target.copy(version) as copy:
            lent = {
                file.name.partition(".")[0] for file in bytecode.cached(copy.tree).glob("*.pyc")
            }
            return lent, run_suite(copy, trusted=True).outcomes["test_shop.py::test_it"]

    run(base)
    assert run(base) == ({"shop", "test_shop"}, "passed")
    other = target.clone.read(base, "shop.py").replace(b"1", b"2")
    assert run(base.plus({"shop.py": other}))[1].startswith("failed")


def test_bytecode_that_a_library_has_is_used_and_never_written_to(tmp_path):
    source = tmp_path / "library/kit/tool.py"
    source.parent.mkdir(parents=True)
    source.write_text("print('old')\n")
    own = Path(py_compile.compile(source, source.parent / "__pycache__" / CACHED_TOOL))
    before = own.read_bytes()
    bytecode.adopt(tmp_path / "library")

    def imported():
        env = {"PYTHONPYCACHEPREFIX": str(bytecode.cache()), "PYTHONPATH": tmp_path / "library"}
        command = [sys.executable, "-S", "-c", "import kit.tool"]
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout

    assert imported() == "old\n"
    assert (bytecode.cached(source.parent) / CACHED_TOOL).is_symlink()
    source.write_text("print('newer')\n")
    assert imported() == "newer\n"
    assert own.read_bytes() == before


def test_modes_links_and_submodules_are_part_of_a_version(make_project):
    project = make_project({**SOURCE, "run.sh": "true\n", "data": "x", "old/file": "y"})
    (project.path / "run.sh").chmod(0o755)
    project.git("add", "run.sh")
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    project.git("commit", "--quiet", "--message", "Before")
    (project.path / "run.sh").chmod(0o644)
    project.write({"data": None, "old/file": None})
    (project.path / "data").symlink_to("run.sh")
    (project.path / "old").rmdir()
    project.write({"old": "a file now"})
    project.git("add", "run.sh", "data", "old")
    project.git("update-index", "--cacheinfo", f"160000,{'2' * 40},vendor")
    project.git("commit", "--quiet", "--message", "After")
    target, _ = project.open()
    clone = target.clone
    changed = clone.between(clone.fetch("HEAD~"), clone.fetch("HEAD"))
    assert changed.modes == {"run.sh": "100644", "data": "120000"}
    assert clone.read(changed, "vendor") == b"2" * 40
    assert clone.read(changed.but(edits={}), "vendor") == b"1" * 40
    assert clone.modes(changed)["vendor"] == "160000" and "old/file" not in clone.modes(changed)
    with target.copy(changed) as copy:
        assert not os.access(copy.tree / "run.sh", os.X_OK)
        assert os.readlink(copy.tree / "data") == "run.sh"
        assert (copy.tree / "vendor").is_dir() and (copy.tree / "old").is_file()
