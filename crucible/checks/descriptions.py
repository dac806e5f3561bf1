"""Who may read a docstring or an annotation while the program runs."""

import ast
from collections.abc import Iterator

from crucible.change.code import Code, Definition
from crucible.change.obligations import Change, Kind, Obligation
from crucible.change.outline import PLAIN_DECORATORS
from crucible.change.syntax import as_black_reads, dotted
from crucible.change.users import is_passed_on

READERS = {
    Kind.DOCSTRING: ("__doc__", "getdoc"),
    Kind.ANNOTATION: (
        "__annotations__",
        "get_type_hints",
        "get_annotations",
        "signature(",
        "fields(",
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
    if obligation.kind is Kind.DOCSTRING:
        return [*map(as_black_reads, old)] != [*map(as_black_reads, new)]
    return bool(old != new)


def reader_of(change: Change, obligation: Obligation) -> str | None:
    code, path, name = change.old, obligation.path, obligation.qualname
    outline, function = code.outline(path), code.definitions(path).get(name)
    if obligation.kind is Kind.DOCSTRING:
        if any(
            f"{name.rpartition('.')[2]}.__doc__".lstrip(".").encode() in code.files[p]
            for p in code.paths_with("__doc__")
        ):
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
    node = function.node if function else outline.classes.get(name)
    for wrapper in _wrappers(node) if node else ():
        if not _is_indifferent(code, path, wrapper, obligation.kind):
            return f"`{ast.unparse(wrapper)}`"
    if function and obligation.kind is Kind.ANNOTATION and is_passed_on(code, function):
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
            words = {word.rstrip("("), f".{word.rstrip('(')}"}
            yield from (each for each in code.definitions(path).values() if each.mentions & words)


def _examples(docstrings: list[str]) -> set[str]:
    paragraphs = (part for text in docstrings for part in as_black_reads(text).split("\n\n"))
    return {part[part.index(">>>") :] for part in paragraphs if ">>>" in part}


def _wrappers(root: ast.AST) -> Iterator[ast.expr]:
    """The decorators and bases that are given it, or what it defines."""
    for node in [root] if isinstance(root, ast.ClassDef) else ast.walk(root):
        yield from getattr(node, "decorator_list", ())
        if isinstance(node, ast.ClassDef):
            yield from (*node.bases, *(keyword.value for keyword in node.keywords))


def _is_indifferent(code: Code, path: str, wrapper: ast.expr, kind: Kind) -> bool:
    while isinstance(wrapper, ast.Call | ast.Subscript):
        wrapper = wrapper.func if isinstance(wrapper, ast.Call) else wrapper.value
    text, origin = ast.unparse(wrapper), dotted(wrapper, code.outline(path).origins)
    if origin and not code.is_ours(origin):
        is_standard = origin.startswith(("dataclasses.", "typing.", "enum.", "functools."))
        return origin.startswith(INDIFFERENT) or (kind is Kind.DOCSTRING and is_standard)
    if found := code.class_named(text.rpartition(".")[2]):
        bases = (each for each in _wrappers(found[1]) if ast.unparse(each) != text)
        return all(_is_indifferent(code, found[0], base, kind) for base in bases)
    # The target's own decorators are among the readers, if they read. `app.route` is a library's.
    return "." not in text or text in PLAIN_DECORATORS or text.endswith((".setter", ".deleter"))
