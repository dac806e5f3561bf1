"""What a proof takes for granted, and whether the project gives cause to doubt it.

The machine sees one file. Wherever it relies on something that another file could undo, the proof
records an `Assumption`, and each kind has a check on the model of the whole project. A proof with
an assumption that may fail is dropped, and the change is searched like any other.
"""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from ouroboros.records import Proof
from ouroboros.syntax.calls import calls_in, is_function
from ouroboros.syntax.frames import decorators_of, moved_frames
from ouroboros.syntax.names import Mentions, dotted, last_name
from ouroboros.syntax.program import Program, Symbol
from ouroboros.syntax.reflection import noticing

CODE_READERS = {"getsource", "getsourcelines", "co_code", "co_consts", "co_names", "FunctionType"}
SCOPE_READERS = {f"builtins.{name}" for name in ("locals", "vars", "eval", "exec")}
CHANGE_STATE = {"next", "pop", "popleft", "append", "read", "get_nowait"}
STOPPING = {"next", "__next__", "send", "StopIteration"}
# What these give, or are called on, does something when it is freed.
RESOURCES = re.compile(
    r"(?i)open|writ|connect|sock|temp|lock|cursor|execut|mmap|memoryview|buffer|scandir|pool|session"
)
# Nothing that these modules make does. Of any other library that is not known.
INERT = {
    *("base64", "bisect", "calendar", "collections", "copy", "dataclasses", "datetime", "decimal"),
    *("enum", "fractions", "functools", "hashlib", "heapq", "itertools", "json", "math"),
    *("operator", "pathlib", "random", "re", "string", "struct", "textwrap", "time", "typing"),
    *("unicodedata", "urllib", "warnings"),
}
MOST_FOLLOWED = 150
# Before Python 3.11 an enum that is also a number or a text is formatted as that.
OTHER_FORMATS = re.compile(rb"__format__|numpy|HTTPStatus|Int(Enum|Flag)|, *(enum\.)?(Enum|Flag)\)")


class Kind(Enum):
    """With the lowest tier that makes it, and its sentence."""

    FRAMES = 0, "Nothing reads the function's frames or code, and no recursion gains a frame."
    IDENTITY = 0, "The identity of equal immutable values is not observed."
    TRUTH = 0, "A truth test that is repeated at once gives the same answer, and has no effect."
    RELEASE = 0, "Objects that are released between the same two operations may go in any order."
    UNSEEN = 0, "No other code uses, binds or lists a name that only one version has."
    STEADY = (
        1,
        "Builtins are Python's own, and they and the module's functions, classes and imports "
        "are bound when the call begins, and stay as they are.",
    )
    METHOD = (
        1,
        "A private method that only one version has is what `self` finds under its name, "
        "and hides no inherited one.",
    )
    LIFETIME = 2, "Nothing notices if an object is freed later, or a loop's last item earlier."
    GOES_ON = 2, "Nothing in a generator expression raises StopIteration."
    FORMAT = 2, "`format(value)` is `str(value)`, and changes nothing."

    def __init__(self, tier: int, sentence: str) -> None:
        self.tier, self.sentence = tier, sentence


class Assumption(NamedTuple):
    kind: Kind
    qualname: str
    """The function, or the name, that it is about."""


@dataclass(frozen=True)
class Derivation:
    """A proof from the text of one file, whose assumptions have yet to be checked."""

    tier: int
    assumptions: frozenset[Assumption]

    @classmethod
    def joined(cls, parts: Iterable["Derivation | None"]) -> "Derivation | None":
        """Of those steps that have one."""
        found = [each for each in parts if each]
        assumptions = frozenset(one for each in found for one in each.assumptions)
        return cls(max(each.tier for each in found), assumptions) if found else None

    def objections(self, old: Program, new: Program, path: str) -> Iterator[str]:
        """Why an assumption may fail in the project, of which `path` is the proof's file."""
        for kind, qualname in sorted(self.assumptions, key=str):
            yield from CHECKS[kind](old, new, Symbol(path, qualname))

    def record(self) -> Proof:
        sentences = (kind.sentence for kind in Kind if kind.tier <= self.tier)
        return Proof(tier=self.tier, assumptions=tuple(sentences))


def _frames(old: Program, new: Program, function: Symbol) -> Iterator[str]:
    if not (is_function(old, function) and is_function(new, function)):
        return  # a helper that came and went between two steps
    yield from (each.what for each in moved_frames(old, new, function))
    for program in (old, new):
        yield from _readers_of_variables(program, function)
    for word in sorted(CODE_READERS):
        for path in new.paths_with(word):
            for reader in (Symbol(path, qualname) for qualname in new.functions(path)):
                names = {each.lstrip(".") for each in new.mentions(reader)}
                is_given = function.name in names or reader in decorators_of(new, function)
                if word in names and is_given:
                    yield f"`{new.dotted_name(reader)}` may read its code"


def _readers_of_variables(program: Program, function: Symbol) -> Iterator[str]:
    """A proof lets variables change their names and come and go."""
    readers = {
        name
        for path in program.paths_with("f_locals")
        for qualname, each in program.functions(path).items()
        if ".f_locals" in program.mentions(Symbol(path, qualname))
        for name in (each.node.name, *each.classes)
    }
    for call in calls_in(program, function):
        names = {last_name(call.node.func), *(each.name for each in call.callees)}
        has_no_holder = not call.node.args or not names & {"vars"}
        if names & readers or (has_no_holder and SCOPE_READERS & {q for _, q in call.callees}):
            yield f"`{ast.unparse(call.node.func)}` may read its variables"
    for word in sorted(readers):  # one step further, as through a helper that formats a message
        for path in program.paths_defining(word):
            for user in program.may_use(path, word):
                if {user.name, f".{user.name}"} & program.mentions(function):
                    yield f"`{program.dotted_name(user)}` may read its variables"


def _methods_named(program: Program, *names: str) -> Iterator[Symbol]:
    for name in names:
        for path in sorted(program.paths_defining(name)):
            methods = (Symbol(path, qualname) for qualname in program.functions(path))
            yield from (each for each in methods if each.name == name)


def _truth(old: Program, new: Program, function: Symbol) -> Iterator[str]:
    for method in _methods_named(new, "__bool__", "__len__"):
        words = Mentions.of(new.functions(method.path)[method.qualname].node)
        called = {last_name(call.func) for call in words.every(ast.Call)}
        if words.attributes_written or words.every(ast.Global) or called & CHANGE_STATE:
            yield f"`{new.dotted_name(method)}` has an effect"


def _release(old: Program, new: Program, function: Symbol) -> Iterator[str]:
    """Whether it makes an object whose end has an effect, itself or by a function that it calls."""
    finalised = {each.owner for each in _methods_named(new, "__del__")}
    if not finalised or not is_function(new, function):
        return
    callees = (callee for call in calls_in(new, function) for callee in call.callees)
    makers = (function, *(each for each in callees if each.path))
    words = {word.lstrip(".") for maker in makers for word in new.mentions(maker)}
    for kind in sorted(heir for each in finalised for heir in (each, *new.heirs(each))):
        if kind.name in words:
            yield f"it may hold a `{kind.name}`, which has `__del__`"


def _lifetime(old: Program, new: Program, function: Symbol) -> Iterator[str]:
    for word in ("__del__", "weakref", "getrefcount"):
        yield from (f"{path} uses `{word}`" for path in new.paths_with(word))
    for program in (each for each in (old, new) if is_function(each, function)):
        near = _called_by(program, [function])
        callees = _with_sources(program, [*_methods_named(program, *near)])
        for name in _library_calls(program, [function, *callees]):
            yield f"it may hold what `{name}` gives"
        for name in filter(RESOURCES.search, sorted(near | _called_by(program, callees))):
            yield f"it may hold what `{name}` gives"
        for words in (_words(program, each) for each in callees):
            tidying = words.every(ast.Try), words.every(ast.With)
            if words.every(ast.Yield) and any(tidying):
                yield "it may hold a generator that tidies up when it is freed"


def _words(program: Program, function: Symbol) -> Mentions:
    return Mentions.of(program.functions(function.path)[function.qualname].node)


def _with_sources(program: Program, functions: list[Symbol]) -> list[Symbol]:
    """And those whose results they may hand on."""
    for each in functions:
        returns = _words(program, each).every(ast.Return)
        names = (last_name(n.value.func) for n in returns if isinstance(n.value, ast.Call))
        functions += [f for f in _methods_named(program, *names) if f not in functions]
    return functions


def _library_calls(program: Program, functions: Iterable[Symbol]) -> Iterator[str]:
    for each in functions:
        calls = _words(program, each).every(ast.Call)
        names = filter(None, (dotted(c.func, program.outline(each.path).origins) for c in calls))
        foreign = (name for name in names if not program.is_ours(name))
        yield from (name for name in foreign if name.partition(".")[0] not in INERT)


def _goes_on(old: Program, new: Program, used: Symbol) -> Iterator[str]:
    """Follows the calls by their names."""
    for program in (old, new):
        names = [used.name]
        for name in names:
            if name in STOPPING or len(names) > MOST_FOLLOWED:
                yield f"`{used.name}` may raise StopIteration"
                return
            functions = [*_methods_named(program, name)]
            raised = {word for each in functions for word in program.mentions(each)} - {"next"}
            names += sorted((_called_by(program, functions) | (raised & STOPPING)) - {*names})


def _format(old: Program, new: Program, _: Symbol) -> Iterator[str]:
    for path, text in new.files.items():
        if OTHER_FORMATS.search(text):
            yield f"{path} may have a value that is formatted in its own way"


def _called_by(program: Program, functions: Iterable[Symbol]) -> set[str]:
    """By their last names. With a default, `next` is of no concern."""
    calls = (call for each in functions for call in _words(program, each).every(ast.Call))
    return {last_name(c.func) for c in calls if last_name(c.func) != "next" or len(c.args) < 2}


def _unseen(old: Program, new: Program, symbol: Symbol) -> Iterator[str]:
    for program in _having(old, new, symbol):
        yield from (each.what for each in noticing(program, symbol))
        yield from (f"{line} binds `{symbol.name}`" for line in program.rebinders(symbol))
        # Another file has its own names, unless it knows of this one's module or class.
        holders = (symbol.owner, *program.family(symbol.owner))
        words = {program.dotted_name(each).rpartition(".")[2] for each in holders}
        near = {path for word in words for path in program.paths_with(word)}
        near.update(each.path for each in holders)
        for path in sorted(near - {symbol.path}):
            if program.spells(path, symbol.name):
                yield f"{path} spells `{symbol.name}`"
        unreadable = (path for word in sorted(words) for path in program.unreadable_with(word))
        yield from (f"{path} cannot be read" for path in unreadable)


def _method(old: Program, new: Program, method: Symbol) -> Iterator[str]:
    """`_unseen` has shown that no other file spells it. These could still come between."""
    for program in _having(old, new, method):
        for kind in program.family(method.owner):
            if "__getattribute__" in program.members(kind):
                yield f"`{program.dotted_name(kind)}` has `__getattribute__`"
            node = program.classes(kind.path)[kind.qualname]
            for maker in (*node.decorator_list, *(each.value for each in node.keywords)):
                if program.resolve(kind.path, getattr(maker, "func", maker)):
                    yield f"`{ast.unparse(maker)}` may change `{kind.name}`"


def _having(old: Program, new: Program, symbol: Symbol) -> Iterator[Program]:
    return (p for p in (old, new) if symbol.qualname in p.namespace(symbol.path)["defined"])


def _steady(old: Program, new: Program, symbol: Symbol) -> Iterator[str]:
    yield from (f"{line} binds `{symbol.name}` again" for line in rebound(new, symbol))
    yield from (f"{path} makes imports lazy" for path in new.paths_with("set_lazy_imports"))


def rebound(program: Program, symbol: Symbol) -> Iterator[object]:
    """The places that may bind a global again, or the builtin that it stands for."""
    yield from program.rebinders(symbol)
    if (builtin := Symbol("", f"builtins.{symbol.name}")) in program.meanings(*symbol):
        yield from program.rebinders(builtin)
    near = program.unreadable_with(program.module_name(symbol.path).rpartition(".")[2])
    yield from (path for path in near if f".{symbol.name}".encode() in program.files[path])


CHECKS: dict[Kind, Callable[[Program, Program, Symbol], Iterator[str]]] = {
    Kind.FRAMES: _frames,
    Kind.TRUTH: _truth,
    Kind.RELEASE: _release,
    Kind.UNSEEN: _unseen,
    Kind.STEADY: _steady,
    Kind.METHOD: _method,
    Kind.LIFETIME: _lifetime,
    Kind.GOES_ON: _goes_on,
    Kind.FORMAT: _format,
}
"""`IDENTITY` has none here: the machine refuses where the function itself could observe it."""
