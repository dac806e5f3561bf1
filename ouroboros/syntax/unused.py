"""Private definitions that nothing can reach. In doubt, one is used.

The caller shows that no other file spells the name. What is left to rule out here is every way to
reach a definition without spelling it: a name that is put together, a listing of a module or a
class, a decorator or a base class that registers it, and a library that calls it by convention.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from ouroboros.syntax import source
from ouroboros.syntax.names import ANYTHING, Lookup, Mentions, is_special, last_name, lookups
from ouroboros.syntax.names import parameters as parameters_of
from ouroboros.syntax.outline import PLAIN_DECORATORS
from ouroboros.syntax.program import Program, Symbol
from ouroboros.syntax.reflection import noticing
from ouroboros.syntax.trees import is_docstring, walk

Definition = source.FunctionNode | ast.ClassDef | ast.Assign | ast.AnnAssign
# Libraries look for these on any object, as they do on a named tuple.
CONVENTIONS = {"_asdict", "_replace", "_make", "_fields", "_field_defaults", "_get_current_object"}
KEPT_ON_PURPOSE = re.compile(
    rb"deprecat|compat|legacy|noqa|pylint:|pyright:|no cover|vulture|unused|subclass|overrid|debug",
    re.IGNORECASE,
)
IDLE_BASES = ("builtins.", "abc.ABC", "typing.Generic", "typing.NamedTuple", "typing.TypedDict")
IDLE_CALLS = {"compile", "dataclass", "dict", "field", "frozenset", "list", "object", "set"}
IDLE_CALLS |= {"tuple", "TypeVar", "namedtuple", *PLAIN_DECORATORS}
BEGINS_A_NAME = re.compile(rb"""["']_\w*(?:[%{]|["']\s*\+)""")
LOOKUP_WORDS = ("attr(", "globals", "eval(", "exec(", "vars(", "dir(", "getmembers", "__dict__")


def private_definitions(module: ast.Module) -> Iterator[tuple[str, Definition]]:
    """The functions, classes and constants at its top, and the methods of its classes."""
    for node in module.body:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield from [(name, node)] if _is_private(name) else ()
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), value=ast.expr()):
                yield from [(name, node)] if _is_private(name) else ()
        for member in node.body if isinstance(node, ast.ClassDef) else ():
            if isinstance(member, source.FunctionNode) and _is_private(member.name):
                yield f"{name}.{member.name}", member


def _is_private(name: str) -> bool:
    is_word = bool(name.strip("_"))
    return source.is_private(name) and is_word and not (is_special(name) or name in CONVENTIONS)


def is_unused(program: Program, symbol: Symbol) -> bool:
    """`symbol` is one of `private_definitions`."""
    node = dict(private_definitions(program.module(symbol.path))).get(symbol.qualname)
    if node is None or _is_spelt_again(program, symbol) or _is_kept(program, symbol.path, node):
        return False
    kind = symbol if isinstance(node, ast.ClassDef) else symbol.owner
    family = program.family(kind) if kind.qualname else []
    if _acts(node) or any(_may_be_called_back(program, each) for each in family):
        return False
    if kind == symbol and family[1:] and any(program.paths_with("__subclasses__")):
        return False
    return not (_may_be_computed(program, symbol, family) or any(noticing(program, symbol)))


def _is_spelt_again(program: Program, symbol: Symbol) -> bool:
    start = "" if symbol.name.startswith("__") else r"\b"  # a mangled name ends in it
    word = re.compile(rf"{start}{re.escape(symbol.name)}\b".encode())
    times = sum(len(word.findall(program.files[path])) for path in program.paths_with(symbol.name))
    return times != 1


def _is_kept(program: Program, path: str, node: Definition) -> bool:
    """Whether it is there for outsiders: its author says so, or it is another thing's old name."""
    lines = program.files[path].splitlines()
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
    while first and lines[first - 1].lstrip().startswith(b"#"):
        first -= 1
    is_alias = isinstance(getattr(node, "value", None), ast.Name | ast.Attribute)
    return is_alias or any(map(KEPT_ON_PURPOSE.search, lines[first : node.end_lineno]))


def _acts(node: ast.stmt) -> bool:
    """Whether defining it runs code that may do more than that."""
    decorators = getattr(node, "decorator_list", ())
    if any(last_name(getattr(each, "func", each)) not in IDLE_CALLS for each in decorators):
        return True
    if isinstance(node, ast.ClassDef):
        return any(map(_acts, node.body))
    running = walk(node.args if isinstance(node, source.FunctionNode) else node, (ast.Lambda,))
    calls = (each for each in running if isinstance(each, ast.Call))
    is_definition = isinstance(node, Definition | ast.Pass) or is_docstring(node)
    return not is_definition or any(last_name(call.func) not in IDLE_CALLS for call in calls)


def _may_be_called_back(program: Program, kind: Symbol) -> bool:
    """Whether code that we have not read is given the class."""
    node = program.classes(kind.path)[kind.qualname]
    wrappers = {last_name(getattr(each, "func", each)) for each in node.decorator_list}
    foreign = (base for base in program.bases(kind) if not program.is_class(base))
    return bool(
        node.keywords
        or wrappers - {"dataclass"}
        or "__init_subclass__" in program.members(kind)
        or len(program.bases(kind)) < len(node.bases)
        or any(not base.qualname.startswith(IDLE_BASES) for base in foreign)
    )


def _may_be_computed(program: Program, symbol: Symbol, family: Sequence[Symbol]) -> bool:
    near = {symbol.path, *(each.path for each in family)}
    holder = program.dotted_name(symbol.owner).rpartition(".")[2]
    # Parsing every file would cost too much. A far one must name the holder, or begin a name.
    names_it = re.compile(
        rb"[(\[][\w.\"']*\b%b\b|\b%b(?: as |\.__dict__)" % ((holder.encode(),) * 2)
    )
    for path in {path for word in LOOKUP_WORDS for path in program.paths_with(word)}:
        text = program.files[path]
        if (
            path in near
            or BEGINS_A_NAME.search(text)
            or (holder.encode() in text and names_it.search(text))
        ):
            found = lookups(program.module(path))
            reaching = (_may_reach(program, path, each, symbol, path in near) for each in found)
            if program.unreadable(path) or any(reaching):
                return True
    halves = _halves(symbol.name)
    return any(half.search(text) for half in halves for text in program.files.values())


def _may_reach(program: Program, path: str, lookup: Lookup, symbol: Symbol, is_near: bool) -> bool:
    if lookup.pattern != ANYTHING:
        return lookup.may_reach(symbol.name)
    if lookup.holder is None:
        return path == symbol.path
    if symbol.owner in program.holders(path, lookup.holder):
        return True
    is_own = last_name(getattr(lookup.holder, "func", lookup.holder)) in ("self", "cls", "type")
    return is_near and is_own and bool(symbol.owner.qualname) and lookup.tool != "__dict__"


def _halves(name: str) -> Iterator[re.Pattern[bytes]]:
    """For strings that it could be put together from, such as `"_on_"` and `f"{kind}_hook"`."""
    for gap in re.finditer(r"(?<=[^_])_", name):
        start, end = (re.escape(each).encode() for each in (name[: gap.start()], name[gap.end() :]))
        yield re.compile(rb"""%b(?:_["']|_?%%|_?\{|["']\s*\+)""" % start)
        # The literal comes first, as a search for that is quick.
        yield re.compile(rb"""_%b["'](?:(?<=\}_%b.)|(?<=%%s_%b.)|(?<=\+ ._%b.))""" % ((end,) * 4))


def unused_parameters(module: ast.Module) -> Iterator[tuple[str, str]]:
    """Each private function that its file only calls, with a parameter that it never reads."""
    functions = [each for each in source.functions(module).values() if _is_private(each.node.name)]
    idle = [(each, name) for each in functions for name in _unread(each)]
    if not idle:
        return
    words = Mentions.of(module)
    called = {call.func for call in words.every(ast.Call)}
    uses = (*words.every(ast.Name), *words.every(ast.Attribute))
    handed_on = {last_name(each) for each in uses if each not in called} | words.strings
    defined = [each.node.name for each in functions]
    for function, parameter in idle:
        if function.node.name not in handed_on and defined.count(function.node.name) == 1:
            yield function.qualname, parameter


def _unread(function: source.Function) -> list[str]:
    node = function.node
    body = [each for each in node.body if not is_docstring(each)]
    if node.decorator_list or all(isinstance(each, ast.Pass | ast.Raise) for each in body):
        return []
    given = [each.arg for each in parameters_of(node)][bool(function.classes) :]
    read = Mentions.of(*body).names if given else set()
    return [] if "locals" in read else [n for n in given if n not in read and n[0] != "_"]
