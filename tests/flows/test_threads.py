import time
from concurrent.futures import ThreadPoolExecutor

from ouroboros.syntax import source


class Litter:
    """Hands the interpreter to another thread when it is collected, as a closing file does."""

    def __init__(self):
        self.cycle = self

    def __del__(self):
        time.sleep(0)


def test_contests_can_parse_at_the_same_time():
    def parse(depth):
        if depth:
            return parse(depth - 1)
        for _ in range(50):
            Litter()
        return len(source.parse("x = [f(1)]\n" * 1000).body)

    with ThreadPoolExecutor(3) as pool:
        assert {*pool.map(parse, range(40))} == {1000}
