"""What a function does with the values that it is given, read from its source.

A compared call shows that two versions agree on one input. To know whether they also agree on
values of another kind, one has to know what each asks of its values. So the source is walked once,
along all its branches, with each value known only by its *origin*: a parameter, an attribute, a
member of a collection, or the result of a call. Variables, comprehensions, closures and helpers
dissolve on the way, and what is left is a list of *steps*, such as "tests `model` for truth" or
"calls `notify` with `self.owner`". Texts and numbers that the function computes have no origin,
and are left to the search.

A flow is a sketch and no proof. It is only used to raise doubts.
"""

from crucible.flow.calls import Differences
from crucible.flow.recorder import TooLarge
from crucible.flow.statements import Walker
from crucible.flow.steps import Step, Verb
from crucible.flow.values import Origin, Source

__all__ = ["Differences", "Origin", "Source", "Step", "TooLarge", "Verb", "Walker"]
