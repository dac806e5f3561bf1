"""Programs written against an earlier release still find its modules."""

from importlib import import_module
from pkgutil import resolve_name

from ouroboros.moved import MOVED, RENAMED


def test_an_old_name_gives_the_very_module_that_has_the_new_one():
    assert all(import_module(old) is import_module(new) for old, new in MOVED.items())
    inside = "variation.atoms"
    assert import_module(f"crucible.{inside}") is import_module(f"crucible.inputs.{inside}")


def test_an_old_name_gives_the_very_class_or_function_that_has_the_new_one():
    for old, new in RENAMED.items():
        place = new if ":" in new else f"{old.partition(':')[0]}:{new}"
        assert resolve_name(old) is resolve_name(place)
