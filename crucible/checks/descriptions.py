"""Who may read a docstring or an annotation while the program runs."""

import ast
import builtins
from collections.abc import Iterator

from crucible.change import classes
from crucible.change.code import Code, Definition
from crucible.change.obligations import Change, Obligation, ObligationKind
from crucible.change.users import is_passed_on
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import as_black_reads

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
# These make nothing of the docstring or the annotations of what they are given.
INDIFFERENT = (
    *("functools.cache", "functools.lru_cache", "functools.wraps", "functools.total_ordering"),
    *("contextlib.", "abc.", "typing.overload", "typing.final", "typing.override"),
    *("typing.Generic", "typing.Protocol", "collections.abc."),
)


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
    for there, wrapper in _wrappers(code, path, name):
        if not _is_indifferent(code, there, wrapper, obligation.kind):
            return f"`{ast.unparse(wrapper)}`"
    if function and is_passed_on(code, function, beyond_builtins=True):
        return "whoever it is handed to"
    reader = next(readers(change, obligation), None)
    return f"`{reader.name}`" if reader else None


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
            yield from (d for d in found if name != "signature" or not _wants_only_names(code, d))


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
    name = classes.full_name(code, path, wrapper)
    if (
        name in vars(builtins)
        or name.startswith(INDIFFERENT)
        or name.endswith((".setter", ".deleter"))
    ):
        return True
    if name.startswith(("dataclasses.", "typing.", "enum.", "functools.")):
        return kind is ObligationKind.DOCSTRING
    there, qualname = code.resolve(path, classes.head(wrapper)) or ("", "")
    own = code.definitions(there).get(qualname)
    return own is not None and not _hands_on(own.node)


def _hands_on(decorator: FunctionNode) -> bool:
    """Whether it gives the function to someone else. If it reads it itself, it is a reader."""
    nodes = [*ast.walk(decorator)]
    taking = (node.args.args for node in nodes if isinstance(node, FunctionNode))
    taken = {given[0].arg for given in taking if len(given) == 1}
    calls = (n for n in nodes if isinstance(n, ast.Call) and "wrap" not in ast.unparse(n.func))
    return any(ast.unparse(argument) in taken for call in calls for argument in call.args)
