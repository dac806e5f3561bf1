import pytest

from forge.agents.ruff import steps
from forge.document import Excerpt
from forge.taste.style import Style

SEARCH = "for item in items:\n        if next(item):\n            return True\n    return False"


@pytest.mark.parametrize(
    ("body", "codes"),
    [
        ("result = len(items)\n    return result", ["RET504"]),
        (SEARCH, []),
        ("return any([item.pop() for item in items])", []),
        ("return sorted(items)[0]", []),
    ],
    ids=["sound", "StopIteration", "skipped calls", "another exception"],
)
def test_only_sound_fixes_are_offered(body, codes):
    excerpt = Excerpt.of(f"def f(items):\n    {body}\n", "f")
    assert [step.name for step in steps((), Style(), excerpt, excerpt.code)] == codes
