import pytest

from forge import hold_contest
from ouroboros.records import Unit
from ouroboros.spec import Spec
from ouroboros.target.parity import measure_baseline

SHOP = """
    def price(count, member):
        \"\"\"What a basket costs.\"\"\"
        if count > 0:
            if member:
                # Members pay less.
                return count * 0x08
        if count > 0:
            total = count * 10
            return total
        else:
            if member:
                free = 0
            else:
                free = 0 * count
        return free


    def untested(flag):
        if flag:
            result = 1
        else:
            result = 2
        return result
"""
TESTS = """
    from shop import price

    def test_price():
        assert [price(2, True), price(2, False), price(0, True)] == [16, 20, 0]
"""
BASELINES = {}


@pytest.fixture
def contest_on(make_project):
    """Opens a small shop with these settings, and gives a function that holds its contests."""

    def open_shop(files=None, **settings):
        project = make_project({"shop.py": SHOP, "test_shop.py": TESTS, **(files or {})})
        target, incumbent = project.open(**settings)
        key = (files or {}).get("test_shop.py")
        if key not in BASELINES:
            BASELINES[key] = measure_baseline(target, incumbent)

        def hold(unit="shop.py::price", spec=None, **options):
            unit, spec = Unit.parse(unit), spec or Spec()
            return hold_contest(target, incumbent, unit, spec, BASELINES[key], **options)

        hold.target, hold.incumbent = target, incumbent
        return hold

    return open_shop
