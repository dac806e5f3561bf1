"""Finding the item to blame, when a sequence of them fails as a whole."""

import bisect
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def shortest_failing(items: Sequence[T], fails: Callable[[Sequence[T]], bool], least: int) -> int:
    """The length, `least` or more, of the shortest prefix that fails. Its last item is at fault."""
    return bisect.bisect_left(range(len(items)), True, lo=least, key=lambda n: fails(items[:n]))
