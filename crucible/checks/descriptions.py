"""Who may read a docstring or an annotation while the program runs."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator

from crucible.change import classes
from crucible.change.code import Code, Definition
from crucible.change.handing import is_own, libraries_given
from crucible.change.obligations import Change, Obligation, ObligationKind
from crucible.change.toplevel import is_pure
from crucible.change.users import is_passed_on
from ouroboros.syntax.names import Mentions, last_name
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import all_statements, as_black_reads

READERS = {
    ObligationKind.DOCSTRING: ("__doc__", "getdoc"),
    ObligationKind.ANNOTATION: (
        "__annotations__",
        "get_type_hints",
        "get_annotations",
        "signature(",
        "dataclasses.fields",
        " fields(",
    ),
}
# These find functions by their names, and take their docstrings for grammar or help.
READING_LIBRARIES = {"ply", "cmd", "cmd2", "fire", "sly", "spark_parser"}
# These read what reaches them, by whatever way.
INSPECTING = {
    ObligationKind.DOCSTRING: """
        argh click cyclopts defopt docstring_parser fastapi fastmcp flask_restx langchain
        langchain_core mcp pydantic pydantic_ai rest_framework typer
    """,
    ObligationKind.ANNOTATION: """
        argh beartype cattrs cattr cyclopts dacite dagster defopt dependency_injector
        dataclasses_json fastapi fastmcp injector jsonargparse langchain langchain_core litestar
        marshmallow_dataclass mashumaro mcp msgspec ninja omegaconf prefect pydantic pydantic_ai
        sqlalchemy strawberry typeguard typer tyro functools.singledispatch
    """,
}
INERT = ("property", "staticmethod", "classmethod", "functools.", "contextlib.", "abc.")
SHAPING_A_DATACLASS = re.compile(r"ClassVar|InitVar|KW_ONLY")


def matters(obligation: Obligation) -> bool:
    """Whether it says something else, as opposed to being laid out or spelt in another way."""
    old, new = obligation.detail
    if obligation.kind is ObligationKind.DOCSTRING:
        return [*map(as_black_reads, old)] != [*map(as_black_reads, new)]
    return bool(old != new)


def reader_of(change: Change, obligation: Obligation) -> str | None:
    code, path, name = change.old, obligation.path, obligation.qualname
    outline, function = code.outline(path), code.definitions(path).get(name)
    if obligation.kind is ObligationKind.DOCSTRING:
        spelling = f"{(name or code.layout.module_name(path)).rpartition('.')[2]}.__doc__"
        if any(code.paths_with(spelling)) or (not name and path in code.paths_with("__doc__")):
            return "the code that names its `__doc__`"
        if not matters(obligation):
            return None
        old, new = (_examples(texts) for texts in obligation.detail)
        if not old <= new:
            return "doctest"
        if libraries := READING_LIBRARIES & {o.partition(".")[0] for o in outline.origins.values()}:
            return f"`{min(libraries)}`"
    elif not matters(obligation):
        return None
    elif not function and _shaping(obligation.detail[0]) != _shaping(obligation.detail[1]):
        return "`dataclass`"
    for there, wrapper in _wrappers(code, path, name):
        if not _is_indifferent(code, there, wrapper, obligation.kind):
            return f"`{ast.unparse(wrapper)}`"
    for library in libraries_given(code, Symbol(path, name.partition("#")[0])) if name else ():
        return f"`{library}`, which is handed it,"
    inspecting = _library_among(code, INSPECTING[obligation.kind].split())
    if inspecting and name and _may_travel(code, path, name):
        return f"`{inspecting}`"
    reader = next(readers(change, obligation), None)
    return f"`{reader.name}`" if reader else None


def _shaping(hints: list[str]) -> list[list[str]]:
    return [*map(SHAPING_A_DATACLASS.findall, hints)]


def _may_travel(code: Code, path: str, name: str) -> bool:
    """Whether other code gets hold of it, or of a function that it makes."""
    if not (function := code.definitions(path).get(name)):
        return any(classes.wrappers(code, code.family(Symbol(path, name))))
    inner = (each for each in all_statements(function.node) if each is not function.node)
    is_decorated = any(not each.startswith(INERT) for each in function.decorators)
    makes_one = any(isinstance(each, FunctionNode) for each in inner)
    return is_decorated or makes_one or is_passed_on(code, function, beyond_builtins=True)


def readers(change: Change, obligation: Obligation) -> Iterator[Definition]:
    """The target's functions that read such things, if they can get hold of this one."""
    code, function = change.old, change.old.definitions(obligation.path).get(obligation.qualname)
    travels = (
        not function
        or function.function.classes
        or function.decorators
        or is_passed_on(code, function)
    )
    for word in READERS[obligation.kind]:
        for path in (p for p in code.paths_with(word) if travels or p == obligation.path):
            name = word.strip(" (").rpartition(".")[2]
            words = set() if word.startswith(" ") else {f".{name}"}
            words |= set() if _is_only_a_word(code, obligation, path, name) else {name}
            found = (each for each in code.definitions(path).values() if each.mentions & words)
            found = (each for each in found if name != "__doc__" or not _only_copies(each))
            yield from (d for d in found if name != "signature" or not _wants_only_names(code, d))


def _only_copies(reader: Definition) -> bool:
    """As a wrapper does, which takes over the docstring of what it wraps."""
    nodes = [*ast.walk(reader.node)]
    copies = (
        n for n in nodes if isinstance(n, ast.Assign) and last_name(n.targets[0]) == "__doc__"
    )
    copied = {each.value for each in copies}
    reads = (
        n
        for n in nodes
        if last_name(n) == "__doc__" and not isinstance(getattr(n, "ctx", None), ast.Store)
    )
    return "__doc__" not in Mentions(nodes).strings and copied.issuperset(reads)


def _is_only_a_word(code: Code, obligation: Obligation, path: str, name: str) -> bool:
    """On its own, `__doc__` is the docstring of that file, and any other reader is imported."""
    if name == "__doc__":
        return (obligation.path, obligation.qualname) != (path, "")
    return name not in code.outline(path).origins and "*" not in code.outline(path).origins


def _wants_only_names(code: Code, reader: Definition) -> bool:
    """Whether it takes a signature apart, in a project that never asks a part for its hint."""
    asks = any(any(code.paths_with(each)) for each in (".annotation", ".return_annotation"))
    return not asks and bool(reader.mentions & {".parameters", ".bind", ".bind_partial"})


def _examples(docstrings: list[str]) -> set[str]:
    paragraphs = (part for text in docstrings for part in as_black_reads(text).split("\n\n"))
    return {part[part.index(">>>") :] for part in paragraphs if ">>>" in part}


def _wrappers(code: Code, path: str, name: str) -> Iterator[tuple[str, ast.expr]]:
    """The decorators and bases that are given it, or what it defines. An heir's count too."""
    if function := code.definitions(path).get(name):
        for node in ast.walk(function.node):
            given = (*getattr(node, "decorator_list", ()), *getattr(node, "bases", ()))
            yield from ((path, each) for each in given)
    elif name:
        yield from classes.wrappers(code, code.family(Symbol(path, name)))


def _is_indifferent(code: Code, path: str, wrapper: ast.expr, kind: ObligationKind) -> bool:
    """If the project's own decorator reads it, that is among the `readers`."""
    name = classes.full_name(code, path, wrapper)
    if name.endswith((".setter", ".deleter")) or name in vars(builtins):
        return True
    return is_own(code, path, wrapper) or (kind is ObligationKind.DOCSTRING and is_pure(name))


def _library_among(code: Code, libraries: Collection[str]) -> str | None:
    for name in sorted(libraries):
        origins = (o for path in code.paths_with(name) for o in code.outline(path).origins.values())
        if any(f"{each}.".startswith(f"{name}.") for each in origins) and not code.is_ours(name):
            return name
    return None
