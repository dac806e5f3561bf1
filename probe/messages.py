"""What crosses between Ouroboros and a host. Both sides are checked against these types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

Node = list[Any]
"""A value: `[kind, data, *children]`. See encoding.py."""
Seen = dict[str, Node]
"""An observation: a tree for each aspect, such as a result, an argument or `stdout`."""
Place = tuple[str, str, int]
"""A function's path, its name and its first line."""
Status = Literal[
    "done", "invalid", "endless", "out of memory", "refused", "too large", "unobservable"
]
UNREADABLE = TOO_LARGE, UNINSPECTABLE = "a value is too large", "a value cannot be inspected"
TOO_MANY, UNWATCHED = "its test makes too many calls", "its test came after the limit on observing"
CUT_SHORT = "it runs too long to be observed"


class Renaming(TypedDict):
    """What has another name in the challenger, and is not different for that."""

    homes: dict[str, str]
    """The incumbent's `module:name` for each that has moved or was renamed in this version."""
    renamed: dict[str, str]
    """The incumbent's name for each private attribute that this version calls otherwise."""
    hidden: list[str]
    """Private attributes that only later calls can compare."""


class Entry(TypedDict, total=False):
    """What is known of one `module:qualname` after import."""

    kind: str
    digest: str | None
    """None if it could not be encoded."""
    plain: bool
    """Whether the digest covers all of a value."""
    closures: str
    facts: Node
    identity: str
    signature: str
    borrowed: bool
    overrides: bool
    has_dict: bool
    """Whether the instances of a class take any attribute."""


class Loaded(TypedDict):
    surface: dict[str, Entry] | None
    failures: dict[str, str]
    entered: list[Place] | None
    """The target's functions that ran on the way, if that was traced."""
    imported: dict[str, str]
    modules: list[str]
    path: list[str]
    tests: list[str]
    django: str | None
    """The settings module, if the suite has set Django up."""


class Imported(TypedDict, total=False):
    """What importing one module did, in an interpreter that had loaded nothing else."""

    failure: str
    tables: dict[str, list[str]]
    """What the public registries hold, by `module:name`."""
    modules: list[str]
    reached: list[str]
    """Those of the dotted names that were asked about which can be looked up."""
    effects: dict[str, str]
    """Its output, and the state that it left the process in."""


class Script(TypedDict):
    setup: str
    steps: Sequence[tuple[str, str]]
    watch: Sequence[str]
    later: str
    drive: str
    seed: int
    environ: Sequence[tuple[str, str]]
    surroundings: Sequence[str]
    supposed: tuple[str, str, str] | None
    """A source, the `repr` of a value, and the literal that the source is to give in its place."""
    varied: bool
    counted: bool
    """Whether its calls are to be counted, which slows it."""


class Sheet(TypedDict):
    """A script that takes some values from the list `HOLES`, and is to be run on many."""

    script: Script
    values: Sequence[Any]
    variants: Sequence[Sequence[tuple[int, Any]]]
    """For each run, the places in that list that have other values."""
    has_closures: bool


Glance = tuple[int, bool, bool]
"""A checksum of a run's outcome, whether it failed by accident, and whether it broke new ground."""
HOLES = "__holes__"


class Held(TypedDict):
    """A script on which mutants are run, with what to expect of it."""

    script: Script
    digest: str
    is_traced: bool
    """Whether the digest covers effects, which only marked code reports."""
    seconds: float


class Step(TypedDict, total=False):
    """An operation that left the changed code. See observe/trace.py."""

    name: str
    text: str
    """As the user wrote it. It is shown, and not compared."""
    digest: str
    operands: Node
    after: list[str]
    """The landmarks since the last effect."""
    locks: bool
    """Present if it takes a lock or enters a `with`."""


class Locking(TypedDict, total=False):
    locked: list[int]
    """The marks that were passed with a lock held."""
    unlocked: list[int]


class Trace(Locking, total=False):
    effects: list[Step]
    """The last one has no name, and holds the landmarks after all others."""
    queries: dict[str, list[Step]]
    digest: str
    """Of the effects."""


class Observation(TypedDict, total=False):
    digest: str
    trace: Trace
    """Only of marked code that had foreign operations. It is no part of `digest`."""
    seen: Seen
    """Only if the whole was asked for."""
    lost: str
    """Why a part of the outcome is not in it. It can then show a difference, but no agreement."""
    closures: str
    """A digest of the functions that it holds and that were not called."""


def with_effects(observation: Observation) -> str:
    """What a mutant must match: the digest of the outcome, and that of the trace."""
    effects = observation.get("trace", {})
    return observation["digest"] + (effects["digest"] if effects.get("effects") else "")


class Replayed(Observation, total=False):
    status: Status
    at: int
    """The mark at which it was refused."""
    error: str
    """The type of the error that made it invalid."""
    accident: bool
    """Whether the code failed on its input without meaning to, as with a `TypeError`."""
    raises: bool
    refuses: bool
    """Whether it raised by a `raise` of its own."""
    portable: list[str]
    """Expressions that pickle or copy its values, and that work."""
    lazy: list[str]
    writes: bool
    reads_input: bool
    clock: bool
    """Whether the frozen clock, or frozen entropy, was read."""
    seconds: float
    size: int
    """Of all that was observed, in characters."""
    calls: int
    """How many Python functions it called. Only some replays count them."""
    hits: list[tuple[int, int]]
    margins: list[int]
    operands: list[tuple[Any, Any]]
    patterns: list[str]
    flowing: list[Any]
    """The texts and numbers that reached a pattern or a changed operation."""
    given: list[tuple[str, str]]
    """In a script that supposes something: the sources, each with the `repr` of a value."""
    sides: list[tuple[int, int]]
    """For each side of a swap that ran, a checksum of its values."""


class Call(Observation, total=False):
    """One call, observed in the test that makes it."""

    subject: int
    given: str
    hits: list[int]
    arguments: Seen
    test: str
    traffic: list[tuple[str, str]]
    """What crossed the boundary, in order. Other traffic need not be another behaviour."""
    crossed: bool
    """Whether it had traffic, or a handle or a lock at hand."""


class Site(TypedDict):
    """Where a test calls a subject."""

    test: str
    subject: int
    number: int
    hits: list[int]


class Column(TypedDict):
    name: str
    type: str
    nullable: bool
    key: bool
    unique: bool
    parent: tuple[str, str | None] | None


class Table(TypedDict):
    columns: list[Column]
    rows: list[list[str]]
    """Some of them, as SQL literals."""


class Offer(TypedDict):
    """What can be varied at a site. Values are Python source, by the expression or the name."""

    values: dict[str, str]
    context: dict[str, str]
    tables: dict[str, Table]
    outputs: list[str]
    bodies: list[str]
    """What each process printed, and what each request was answered. A character is a byte."""
    answers: list[tuple[str, int, str, str]]
    settings: list[tuple[str, str, str]]
    """Each section, option and text that it read with `configparser`."""


class Recipe(TypedDict):
    """The test at a site, as another file would have to call it."""

    module: str
    owner: str
    name: str
    parameters: list[str]
    given: dict[str, str]
    fixtures: list[list[str]]
    marks: list[str]
    awaited: bool
    subject: str
    libraries: list[str]


class Rerun(TypedDict):
    site: Site
    changes: Sequence[str]
    """Expressions, such as `argument("owner", 2)`. See boundary/calls.py."""


class Reran(Locking, total=False):
    why: str
    """Why there is no `call`."""
    call: Call
    steps: list[str]
    faults: int
    """How many of the faults that were laid out for it the call met."""
    rows: int
    """How many statements changed rows before the call."""
    has_fixed_answers: bool
    """Whether a stand-in that the test wrote gave it a value, which cannot be varied."""
    accident: bool
    misread: bool
    """Whether an ORM could not take a value."""
    offer: Offer
    recipe: Recipe | None


class RecordedCall(TypedDict):
    place: Place
    arguments: Seen
    closure: bool
    wanted: bool
    inner: bool
    unbuilt: bool
    """Whether it is a method of an object whose constructor has not returned."""
    rank: int
    """How many calls that were kept before it took the same path."""


class Recording(TypedDict, total=False):
    calls: list[RecordedCall]
    constructors: dict[str, list[tuple[str, bool]]]
    unrecorded: list[str]
    """The tests that make a call which is too large to record, or cannot be copied."""


class Observed(Recording, total=False):
    """Empty if the tests did not finish."""

    seen: dict[str, list[Call]]
    hits: dict[str, list[int]]
    """The marks that each passing test reached."""
    unread: dict[str, list[Call]]
    """By test, the calls that could not be read, and `lost` says why. Without `given`, it is their
    arguments that could not, and `hits` are those of the whole test."""
    sampled: list[str]
    """The tests of which the budget left some calls out."""
    discarded: dict[str, int]


class Mutant(TypedDict, total=False):
    """Other source for the function at `place`, or for the constant called `name`."""

    place: Place
    name: str
    source: str
    scripts: list[int]


class Killed(TypedDict, total=False):
    killer: int | None
    """The index of the script that told it apart, or -1 if it hung or crashed its process."""
    invalid: bool
    spoiled: bool
    """Whether it changed its process for good."""
    left: list[int]
    """The scripts that need a fresh process, as one before them changed it."""


class Tested(TypedDict):
    failed: bool
    test: str | None
    """The one that failed. None also if they did not end."""
    seconds: float


Axis = Literal["collections", "calls", "text", "number"]
Style = Literal["nested", "shifted", "plain"]


class Growth(TypedDict):
    """What of a script's last call is made larger, and how. See values/growth.py."""

    axis: Axis
    style: Style
    literals: list[str]


class Work(TypedDict):
    seconds: float
    """Of CPU time."""
    lines: int
    """Only if they were counted, which adds to the time."""
    items: int
    """How much it was given: the items of a grown input, or else the calls."""
