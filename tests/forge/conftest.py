import re
from pathlib import Path

import pytest

from forge import hold_contest
from ouroboros.records import Unit
from ouroboros.records.spec import Spec
from ouroboros.target.parity import measure_baseline

SHOP = '''
    def price(count, member):
        """What a basket costs."""
        if count > 0:
            if member:
                # Members pay less.
                return count * 0x08
        if count > 0:
            total = count * 10
            return total
        else:
            return 0


    def untested(flag):
        if flag:
            result = 1
        else:
            result = 2
        return result
'''
TESTS = """
    from shop import price

    def test_price():
        assert [price(2, True), price(2, False), price(0, True)] == [16, 20, 0]
"""
OLD = """\
    if count > 0:
        total = count * 10
        return total
    else:
        return 0
"""
NEW = "    return max(count, 0) * 10\n"


def command(script, *arguments, name="tool", **settings):
    words = ["python", "-c", script, *arguments]
    return {"name": name, "kind": "command", "command": words, "network": False, **settings}


def replacing(old=OLD, new=NEW, then="", **settings):
    """An agent that makes one replacement in shop.py."""
    script = (
        "import os, pathlib, sys; file = pathlib.Path(sys.argv[1]); "
        f"file.write_text(file.read_text().replace(*sys.argv[2:])); {then}"
    )
    return command(script, "{path}", old, new, **settings)


@pytest.fixture(scope="session")
def baselines():
    """Every shop has the same test, which enters the same function."""
    return []


@pytest.fixture
def contest_on(make_project, baselines):
    """Opens a small shop with these settings, and gives a function that holds its contests."""

    def open_shop(files=None, name="shop", **settings):
        project = make_project({"shop.py": SHOP, "test_shop.py": TESTS, **(files or {})}, name)
        target, incumbent = project.open(**settings)
        if not baselines:
            baselines.append(measure_baseline(target, incumbent))

        def hold(unit="shop.py::price", spec=None, **options):
            unit, spec = Unit.parse(unit), spec or Spec()
            return hold_contest(target, incumbent, unit, spec, baselines[0], **options)

        hold.target, hold.incumbent = target, incumbent
        return hold

    return open_shop


def guide_examples():
    """The skills that docs/skills.md shows, by file name."""
    guide = (Path(__file__).parents[2] / "docs/skills.md").read_text()
    blocks = re.findall(r"^```(?:python|markdown)\n(.*?)^```", guide, re.S | re.M)
    return dict(zip(("swap.py", "tables.md", "no_pass.py", "beside.md"), blocks, strict=True))


def dropping(name, header, requires=()):
    """A skill whose rule deletes each statement with this header, which is rarely sound."""
    before = f"def f(n):\n    {header}:\n        n = 1\n    return n\n"
    return f"""
import libcst as cst
from forge.skills import Rule

def rewrite(site):
    code = cst.Module([site.statement]).code.strip()
    return site.rest if code.startswith({header!r}) and site.rest else None

REQUIRES = {list(requires)!r}
RULE = Rule({name!r}, "Drop it", rewrite, {{{before!r}: "def f(n):\\n    return n\\n"}}, [])
"""
