import pytest

from crucible import judge
from tests.conftest import as_bytes


@pytest.fixture
def judged(make_project):
    """Judge a change to a project. A string stands for the file `subject.py`."""

    def run(before, after, tests, options=None, **settings):
        before, after = ({"subject.py": f} if isinstance(f, str) else f for f in (before, after))
        project = make_project({**before, "test_subject.py": tests})
        crucible = {"executions": 600, **settings.pop("crucible", {})}
        target, incumbent = project.open(crucible=crucible, **settings)
        edits = {path: text and as_bytes(text) for path, text in after.items()}
        return judge(target, incumbent, incumbent.plus(edits), **(options or {}))

    return run
