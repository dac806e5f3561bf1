import shutil
from pathlib import Path

import pytest

from crucible import judge
from tests.conftest import as_bytes


@pytest.fixture
def judged(make_project):
    """Judge a change to a project. A string stands for the file `subject.py`."""

    def run(before, after, tests, options=None, has_faults=False, **settings):
        before, after = ({"subject.py": f} if isinstance(f, str) else f for f in (before, after))
        project = make_project({**before, "test_subject.py": tests})
        crucible = {"executions": 600, **settings.pop("crucible", {})}
        target, incumbent = project.open(crucible=crucible, **settings)
        edits = {path: text and as_bytes(text) for path, text in after.items()}
        judgement = judge(target, incumbent, incumbent.plus(edits), **(options or {}))
        assert has_faults == bool(judgement.faults), judgement.faults
        return judgement

    return run


@pytest.fixture
def python_with_psycopg(python, tmp_path):
    ours = Path(pytest.importorskip("psycopg").__file__).parent.parent
    venv = shutil.copytree(python.parent.parent, tmp_path / "environment", symlinks=True)
    (packages,) = venv.glob("lib/*/site-packages")
    for found in (*ours.glob("psycopg*"), ours / "typing_extensions.py"):
        (shutil.copytree if found.is_dir() else shutil.copy)(found, packages / found.name)
    return str(venv / "bin/python")
