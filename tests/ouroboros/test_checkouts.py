"""Git as people have it, projects in subfolders, and uncommitted work."""

import os
import shutil
import subprocess

import pytest

from ouroboros.errors import CannotRun
from ouroboros.records import Version
from ouroboros.target import open_clone
from ouroboros.target.change import find_change
from ouroboros.target.git import find_repository, git
from ouroboros.target.parity import measure_baseline
from ouroboros.target.transfer import pack, unpack
from ouroboros.target.worktree import uncommitted
from tests.conftest import Project

CODE = {
    "pkg/__init__.py": "def f():\n    return 1\n",
    "tests/test_f.py": "import pkg\ndef test_f():\n    assert pkg.f() == 1\n",
}


def files_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def cloned(origin, *flags):
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.git("clone", "--quiet", *flags, f"file://{origin.path}", "../cloned")
    return Project(origin.path.with_name("cloned"), origin.python)


@pytest.mark.parametrize("kind", ["--filter=blob:none", "--filter=tree:0", "--depth=2"])
def test_an_incomplete_clone_gives_whole_commits_and_stays_as_it_is(make_project, kind):
    origin = make_project({"a.txt": "first"})
    origin.commit({"a.txt": "second", "in/b.txt": "only here"})
    origin.commit({"a.txt": "third", "in/b.txt": None})
    project = cloned(origin, kind)
    before, clone = files_of(project.path), open_clone(project.path)
    new, old = clone.fetch("HEAD"), clone.fetch("HEAD~")
    shutil.rmtree(origin.path)
    tree = clone.check_out(Version(base=old), project.path.with_name("copy"))
    assert (tree / "in/b.txt").read_text() == "only here"
    assert clone.edits(old, new) == {"a.txt": b"third", "in/b.txt": None}
    assert files_of(project.path) == before


def test_what_an_incomplete_clone_cannot_get_is_named(make_project):
    origin = make_project({"a.txt": "first"})
    origin.commit({"a.txt": "second"})
    project = cloned(origin, "--filter=blob:none")
    shutil.rmtree(origin.path)
    clone = open_clone(project.path)
    assert clone.read(Version(base=clone.fetch("HEAD")), "a.txt") == b"second"
    with pytest.raises(CannotRun, match="partial clone"):
        clone.fetch("HEAD~")


def test_a_commit_beyond_a_shallow_clone_gets_the_fix(make_project):
    origin = make_project({})
    origin.commit({})
    with pytest.raises(CannotRun, match="--unshallow"):
        open_clone(cloned(origin, "--depth=1").path).fetch("HEAD~")


def test_sha256_and_the_safe_settings(make_project, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[safe]\nbareRepository = explicit\n[protocol]\nallow = never")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    target, base = make_project(CODE).open()
    assert len(base.base) == 64
    assert target.read_sources(base) == {"pkg/__init__.py": CODE["pkg/__init__.py"].encode()}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_repository_gets_a_fix_that_works(make_project, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    project = make_project(CODE)
    subprocess.run(["chown", "-R", "12345", project.path], check=True)
    with pytest.raises(CannotRun) as refusal:
        find_repository(project.path)
    subprocess.run(refusal.value.fix.partition("trust it: ")[2], shell=True, check=True)
    assert open_clone(find_repository(project.path)).fetch("HEAD")


@pytest.mark.parametrize("damaged", ["HEAD", "objects/pack/*.pack"])
def test_a_damaged_clone_is_made_again(make_project, damaged):
    clone = open_clone(make_project(CODE).path)
    clone.fetch("HEAD")
    for file in clone.path.glob(damaged):
        file.unlink()
        file.write_text("garbled")
    assert clone.read(Version(base=clone.fetch("HEAD")), "pkg/__init__.py")


def test_copies_hold_what_filters_write_but_nothing_decrypted(make_project):
    project = make_project(CODE)
    for name in ("store", "git-crypt"):
        project.git("config", f"filter.{name}.clean", "tr a-z A-Z")
        project.git("config", f"filter.{name}.smudge", "tr A-Z a-z")
    attributes = "*.dat filter=store\n*.ini filter=git-crypt\n*.csv text eol=crlf\n"
    project.commit({".gitattributes": attributes, "a.dat": "x", "a.ini": "y", "a.csv": "1\r\n"})
    target, base = project.open()
    with target.copy(base) as copy:
        held = [(copy.tree / name).read_bytes() for name in ("a.dat", "a.ini", "a.csv")]
    assert held == [b"x", b"Y", b"1\r\n"]
    with unpack(pack(target, base.base), "label").copy(base) as copy:
        assert (copy.tree / "a.dat").read_text() == "x"
    with project.open(generated=["a.ini"])[0].copy(base) as copy:
        assert (copy.tree / "a.ini").read_text() == "y"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_copies_hold_the_files_of_git_lfs(make_project):
    project = make_project(CODE)
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.commit({"data/model.bin": "weights"})
    target, base = project.open()
    assert target.clone.read(base, "data/model.bin").startswith(b"version https://git-lfs")
    with target.copy(base) as copy:
        assert (copy.tree / "data/model.bin").read_text() == "weights"


def test_a_submodule_is_copied_and_an_edit_in_it_is_a_change(make_project):
    library, project = make_project({".data": "one"}, "library"), make_project(CODE)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.path), "vendor")
    project.commit({})
    target, base = project.open()
    with target.copy(base) as copy:
        assert (copy.tree / "vendor/.data").read_text() == "one"
    assert uncommitted(target.clone, base.base) == base
    project.write({"vendor/.data": "two"})
    assert uncommitted(target.clone, base.base).edits["vendor"].endswith(b"-dirty")


def test_a_project_in_a_subfolder_has_paths_of_its_own(make_project):
    files = {f"services/api/{path}": text for path, text in CODE.items()}
    whole = make_project({**files, "services/api/setup.cfg": "", "web/app.js": "1", "setup.py": ""})
    folder = whole.path / "services/api"
    assert find_repository(folder / "pkg") == folder
    assert find_repository(whole.path / "web") == whole.path
    target, base = Project(folder, whole.python).open()
    assert measure_baseline(target, base).covering == {
        "pkg/__init__.py::f": ("tests/test_f.py::test_f",)
    }
    whole.write({"services/api/new.py": "", "web/app.js": "2"})
    changed = uncommitted(target.clone, base.base)
    assert changed.edits == {"new.py": b"", "../../web/app.js": b"2"}
    with target.copy(changed) as copy, target.copy(copy.tree) as again:
        assert (again.checkout / "web/app.js").read_text() == "2"
        assert (again.tree / "new.py").exists()


def test_the_working_tree_and_the_index_are_read_and_left_as_they_are(make_project):
    project = make_project({**CODE, "gone.py": "", "run": "", "quiet.py": "1", ".gitignore": "*.o"})
    project.git("update-index", "--assume-unchanged", "quiet.py")
    project.write({"pkg/__init__.py": "staged"})
    project.git("add", "pkg")
    litter = {"a.o": "", "pkg/__pycache__/a.pyc": "", "env/pyvenv.cfg": "", "env/lib/a.py": ""}
    edits = {"pkg/__init__.py": "edited", "pkg/new é.py": "new", "gone.py": None, "quiet.py": "2"}
    project.write({**edits, **litter})
    (project.path / "run").chmod(0o755)
    before, clone = files_of(project.path), open_clone(project.path)
    base = clone.fetch("HEAD")
    working, staged = uncommitted(clone, base), uncommitted(clone, base, staged=True)
    assert working.edits == {"run": b"", **{p: text and text.encode() for p, text in edits.items()}}
    assert working.modes == {"run": "100755"}
    assert staged.edits == {"pkg/__init__.py": b"staged"}
    assert files_of(project.path) == before


def test_a_candidate_alone_is_compared_with_its_merge_base(make_project):
    project = make_project(CODE)
    fork = git(project.path, "rev-parse", "HEAD")
    project.git("branch", "topic")
    project.commit({"theirs.py": ""})
    project.git("switch", "--quiet", "topic")
    project.commit({"ours.py": ""})
    clone = open_clone(project.path)
    change = find_change(clone, None, "HEAD", False, None)
    assert change.challenger == Version(base=fork, edits={"ours.py": b""})
    with pytest.raises(CannotRun, match="nothing to compare"):
        find_change(clone, None, "main", False, None)
