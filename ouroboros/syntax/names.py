"""Which names a piece of code binds, and which it mentions.

`Scope` follows Python's own rules of scope, as `symtable` does. `Mentions` holds every way in which
code can spell a name, and each caller takes the ways that matter to it. `lookups` finds the places
where a name is not spelt at all, but put together as the program runs.
"""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import all_statements, running, walk

N = TypeVar("N")
Callee = FunctionNode | ast.Lambda
Closure = Callee | ast.GeneratorExp
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp
IMPORTS = (ast.Import, ast.ImportFrom)
# By the name of the node's class, as older interpreters lack some of them.
BINDING_FIELDS = {
    **dict.fromkeys(("FunctionDef", "AsyncFunctionDef", "ClassDef"), "name"),
    **dict.fromkeys(("ExceptHandler", "MatchAs", "MatchStar"), "name"),
    **dict.fromkeys(("TypeVar", "ParamSpec", "TypeVarTuple"), "name"),
    "MatchMapping": "rest",
    "arg": "arg",
}
UPPER_CASE = "[^a-z]*"
ANYTHING = ".*"
"""The pattern for a computed name of which no part is known."""
FIELD = re.compile(r"%(?:\(.*?\))?[^a-zA-Z]*[a-zA-Z]|\{.*?\}")
BY_NAME = ("getattr", "hasattr", "setattr", "delattr")
WHOLESALE = ("globals", "eval", "exec", "vars", "dir", "getmembers", "__dict__")
"""These give access to every name of a module or an object."""


def bound_by(node: object) -> str | None:
    """The name that this very node binds or deletes."""
    if type(node) is ast.Name:
        return None if type(getattr(node, "ctx", None)) in (ast.Load, type(None)) else node.id
    if type(node) is ast.alias:
        return node.asname or node.name.partition(".")[0]
    field = BINDING_FIELDS.get(type(node).__name__)
    return getattr(node, field) if field else None


def bound_anywhere(root: ast.AST) -> Counter[str]:
    """How often each name is bound, in this scope and in all the scopes inside it."""
    return Counter(filter(None, map(bound_by, walk(root))))


def bindings_in(node: ast.AST) -> Counter[str]:
    """How often a module or a class binds each name, or a statement does where it stands."""
    is_scope = isinstance(node, ast.Module | ast.ClassDef)
    return Scope(node if is_scope else ast.Expression(node)).bound  # type: ignore[arg-type]


class Scope:
    """The names of a module, class, function or comprehension.

    Dead code counts: a dead `yield` makes a generator, and a dead assignment a local. A list, set
    or dict comprehension inside it counts as its own code, but for the variables of its loops.
    """

    def __init__(self, node: ast.AST) -> None:
        self.node = node
        self.bound = Counter[str]()
        self.used: set[str] = set()
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.yields = False
        self._inner: list[tuple[ast.AST, set[str]]] = []
        if isinstance(node, Comprehension | ast.GeneratorExp):
            self._visit_all(inner_parts(node), set())
        else:
            if isinstance(node, Callee):
                self.bound.update(each.arg for each in parameters(node))
            body = node.body  # type: ignore[attr-defined]
            self._visit_all(body if isinstance(body, list) else [body], set())

    @cached_property
    def locals(self) -> list[str]:
        elsewhere = self.globals | self.nonlocals
        if isinstance(self.node, Comprehension | ast.GeneratorExp):
            return targets(self.node)  # `:=` binds in the scope around it
        return [name for name in self.bound if name not in elsewhere]

    @cached_property
    def captured(self) -> set[str]:
        """What the functions, classes and generators in it take from around them."""
        return {name for node, hidden in self._inner for name in Scope(node).free - hidden}

    @property
    def free(self) -> set[str]:
        """What it takes from around it, unless it declares that `global`."""
        own = {*self.locals, *self.globals}
        # The functions in a class do not see its members.
        captured = self.captured if isinstance(self.node, ast.ClassDef) else self.captured - own
        found = captured | ({*self.used, *self.bound, *self.nonlocals} - own)
        return found - {*type_parameters(self.node)}

    def _visit_all(self, nodes: Iterable[ast.AST], hidden: set[str]) -> None:
        """`hidden` holds the variables of the comprehensions around them."""
        for node in nodes:
            self._visit(node, hidden)

    def _visit(self, node: ast.AST, hidden: set[str]) -> None:
        if isinstance(node, ast.Name):
            if node.id in hidden:
                return
            if bound_by(node):
                self.bound[node.id] += 1
            else:
                self.used.add(node.id)
        elif isinstance(node, Comprehension):
            self._visit(node.generators[0].iter, hidden)
            self._visit_all(inner_parts(node), hidden | {*targets(node)})
        elif isinstance(node, Closure | ast.ClassDef):
            self._visit_inner(node, hidden)
        elif isinstance(node, ast.Global):
            self.globals.update(node.names)
        elif isinstance(node, ast.Nonlocal):
            self.nonlocals.update(node.names)
        else:
            self.yields |= isinstance(node, ast.Yield | ast.YieldFrom)
            if hasattr(node, "type_params"):  # `type Pair[T] = ...`
                hidden = hidden | {*type_parameters(node)}
            if (name := bound_by(node)) and name not in hidden:
                self.bound[name] += 1
            self._visit_all(ast.iter_child_nodes(node), hidden)

    def _visit_inner(self, node: Closure | ast.ClassDef, hidden: set[str]) -> None:
        """Only its header runs in this scope."""
        generic = hidden | {*type_parameters(node)}
        if isinstance(node, ast.GeneratorExp):
            self._visit(node.generators[0].iter, hidden)
            inside = (each for part in inner_parts(node) for each in walk(part, (ast.Lambda,)))
            self.bound.update(each.target.id for each in inside if type(each) is ast.NamedExpr)
        elif isinstance(node, ast.ClassDef):
            self._visit_all((*node.bases, *node.keywords), generic)
        else:
            self._visit_all(defaults(node), hidden)
            self._visit_all(annotations(node), generic)
        if isinstance(node, FunctionNode | ast.ClassDef):
            self.bound[node.name] += 1
            self._visit_all(node.decorator_list, hidden)
        self._inner.append((node, hidden))


def parameters(node: Callee) -> list[ast.arg]:
    given = node.args
    every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [each for each in every if each]


def defaults(node: Callee) -> list[ast.expr]:
    return [each for each in (*node.args.defaults, *node.args.kw_defaults) if each]


def annotations(node: Callee) -> list[ast.expr]:
    every = (*(each.annotation for each in parameters(node)), getattr(node, "returns", None))
    return [each for each in every if each]


def type_parameters(node: ast.AST) -> list[str]:
    """The `T` of `def first[T]`. It lives in a scope of its own, around the definition."""
    return [each.name for each in getattr(node, "type_params", ())]


def call_shape(node: FunctionNode, by_place: bool = False) -> str:
    """Equal for two functions that are called in the same way, or at least `by_place`."""
    given = node.args
    placed = (*given.posonlyargs, *given.args) if by_place else ()
    names = ["" if each in placed else each.arg for each in parameters(node)]
    counts = len(given.posonlyargs), len(given.args), bool(given.vararg), len(given.kwonlyargs)
    values = (*given.defaults, *given.kw_defaults, None, *node.decorator_list)
    return repr((type(node).__name__, names, counts, [v and ast.unparse(v) for v in values]))


def targets(node: Comprehension | ast.GeneratorExp) -> list[str]:
    inside = (each for loop in node.generators for each in ast.walk(loop.target))
    return [*dict.fromkeys(filter(None, map(bound_by, inside)))]


def inner_parts(node: Comprehension | ast.GeneratorExp) -> Iterator[ast.expr]:
    """All but the first iterable, which belongs to the scope around it."""
    for index, loop in enumerate(node.generators):
        yield from (loop.iter,) if index else ()
        yield from (loop.target, *loop.ifs)
    yield from (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)


def is_mangled(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def is_special(name: str) -> bool:
    """As `__len__` is, or `_missing_`: it is used by Python or a library, under that name."""
    return len(name) > 2 and name[0] == name[-1] == "_"


def source_module(node: ast.ImportFrom, package: Sequence[str] = ()) -> str:
    """The dotted name after `from`. `package` is where relative imports start."""
    start = package[: max(0, len(package) - node.level + 1)] if node.level else ()
    return ".".join(filter(None, (*start, node.module)))


def imported(node: ast.AST, package: Sequence[str] = ()) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with the dotted name of what it loads."""
    if isinstance(node, IMPORTS):
        start = source_module(node, package) if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            yield bound_by(alias) or "", f"{start}.{alias.name}".lstrip(".")


def imports_in(module: ast.Module, package: Sequence[str] = ()) -> Iterator[tuple[str, str]]:
    """Each name that an import binds anywhere in a file, with the dotted name it stands for."""
    for node in all_statements(module):
        for name, origin in imported(node, package):
            is_whole = isinstance(node, ast.Import) and origin.partition(".")[0] == name
            yield name, name if is_whole else origin


def dotted(node: ast.expr, origins: Mapping[str, str]) -> str | None:
    """Where a name such as `path.join` leads, if it begins with an import."""
    match node:
        case ast.Name(name):
            return origins.get(name)
        case ast.Attribute(value, attribute) if owner := dotted(value, origins):
            return f"{owner}.{attribute}"
    return None


def spelling(node: ast.AST) -> str:
    """`os.path.join`, as it is written. Empty for what is no dotted name."""
    if isinstance(node, ast.Attribute):
        return (owner := spelling(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST) -> str:
    """`join` for both `join` and `os.path.join`. Empty for what is no name."""
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


class Mentions:
    """The words in some code, by the way in which they are used."""

    def __init__(self, nodes: Iterable[object]) -> None:
        self._nodes: dict[type, list[Any]] = defaultdict(list)
        for node in nodes:
            self._nodes[type(node)].append(node)

    @classmethod
    def of(cls, *roots: ast.AST) -> "Mentions":
        return cls(node for root in roots for node in walk(root))

    def every(self, kind: type[N]) -> list[N]:
        return self._nodes.get(kind, [])

    @cached_property
    def names(self) -> set[str]:
        return {node.id for node in self.every(ast.Name)}

    @cached_property
    def attributes(self) -> set[str]:
        return {node.attr for node in self.every(ast.Attribute)}

    @cached_property
    def attributes_written(self) -> set[str]:
        return {node.attr for node in self.every(ast.Attribute) if type(node.ctx) is not ast.Load}

    @cached_property
    def attributes_read(self) -> set[str]:
        updated = {node.target for node in self.every(ast.AugAssign)}
        attributes = self.every(ast.Attribute)
        return {node.attr for node in attributes if type(node.ctx) is ast.Load or node in updated}

    @cached_property
    def attributes_quoted(self) -> set[str]:
        """As in `getattr(order, "total")`."""
        calls = (c for c in self.every(ast.Call) if getattr(c.func, "id", "") in BY_NAME)
        given = (name for call in calls for name in call.args[1:2])
        return {str(name.value) for name in given if isinstance(name, ast.Constant)}

    @cached_property
    def imported(self) -> set[str]:
        """What its imports take, by the names that those have at home."""
        return {alias.name for alias in self.every(ast.alias)}

    @cached_property
    def strings(self) -> set[str]:
        return {node.value for node in self.every(ast.Constant) if type(node.value) is str}

    @cached_property
    def identifiers(self) -> set[str]:
        """All that it spells outside strings, keywords, aliases and declarations included."""
        renamed = (alias.asname for alias in self.every(ast.alias))
        keywords = (keyword.arg for keyword in self.every(ast.keyword))
        others = filter(None, (*renamed, *keywords, *self.every(str)))
        return {*self.names, *self.attributes, *self.imported, *others}


@lru_cache(maxsize=4096)
def mentions(node: ast.AST) -> frozenset[str]:
    """What the code names as it runs: variables as they are, and attributes with a dot in front."""
    found = Mentions(running(node))
    attributes = (f".{name}" for name in found.attributes | found.attributes_quoted)
    return frozenset((*found.names, *found.imported, *attributes))


@dataclass(frozen=True)
class Lookup:
    """A place where code may reach a name that it does not spell."""

    tool: str
    """One of `BY_NAME` or `WHOLESALE`."""
    holder: ast.expr | None
    """Whose names it reaches. None for those of the scope that it stands in."""
    pattern: str = ANYTHING
    """A regular expression for the names."""

    def may_reach(self, name: str) -> bool:
        return bool(re.fullmatch(self.pattern, name))


def lookups(root: ast.AST) -> Iterator[Lookup]:
    called = set[ast.expr]()
    for node in running(root):  # a call comes before its parts
        match node:
            case ast.Call(ast.Name(tool), [holder, name, *_]) if tool in BY_NAME:
                yield from _computed(tool, holder, name, root)
            case ast.Call(maker, [name, *_]) if last_name(maker) in ("attrgetter", "methodcaller"):
                yield from _computed("getattr", None, name, root)
            case ast.Call(
                ast.Attribute(ast.Call(ast.Name("globals") as tool), "update"), [], given
            ):
                called.add(tool)
                yield Lookup("globals", None, "|".join(each.arg or ANYTHING for each in given))
            case ast.Subscript(table, name) | ast.Call(ast.Attribute(table, "get"), [name, *_]):
                match table:
                    case ast.Call(ast.Name("globals") as tool):
                        called.add(tool)
                        yield Lookup("globals", None, pattern_of(name, root))
                    case ast.Call(ast.Name("vars"), [holder]) | ast.Attribute(holder, "__dict__"):
                        found = _computed("getattr", holder, name, root)
                        yield from (each for each in found if each.pattern != ANYTHING)
            case ast.Call(function, [holder, *_]) if _takes_a_holder(function):
                called.add(function)
                yield Lookup(last_name(function), holder)
            case ast.Call(ast.Name("vars" | "dir" as tool), []):
                yield Lookup(tool, None)
            case ast.Attribute(holder, "__dict__"):
                yield Lookup("__dict__", holder)
            case (
                ast.Name("globals" | "eval" | "exec" | "getmembers")
                | ast.Attribute(attr="getmembers")
            ) if node not in called:
                yield Lookup(last_name(node), None)


def _computed(tool: str, holder: ast.expr | None, name: ast.expr, root: ast.AST) -> list[Lookup]:
    if isinstance(name, ast.Constant):
        return []
    return [Lookup(tool, holder, re.sub(r"(?<!\\)(\.\*)+", ANYTHING, pattern_of(name, root)))]


def _takes_a_holder(function: ast.expr) -> bool:
    return last_name(function) == "getmembers" or getattr(function, "id", "") in ("vars", "dir")


def pattern_of(text: ast.expr, scope: ast.AST | None = None) -> str:
    """A regular expression for a string. Its variables are looked up in `scope`."""
    match text:
        case ast.Constant(str(part)):
            return re.escape(part)
        case ast.JoinedStr(parts):
            return "".join(map(pattern_of, parts))
        case ast.BinOp(left, ast.Add(), right):
            return pattern_of(left) + pattern_of(right)
        case ast.BinOp(ast.Constant(str(form)), ast.Mod()) | ast.Call(
            ast.Attribute(ast.Constant(str(form)), "format")
        ):
            return ANYTHING.join(map(re.escape, FIELD.split(form)))
        case ast.Call(ast.Attribute(_, "upper"), []):
            return UPPER_CASE
        case ast.Name(name) if scope:
            assignments = (each for each in ast.walk(scope) if isinstance(each, ast.Assign))
            given = [each.value for each in assignments if ast.unparse(each.targets[0]) == name]
            words = Mentions.of(scope)
            stored = [n for n in words.every(ast.Name) if n.id == name and type(n.ctx) is ast.Store]
            updated = {each.target for each in words.every(ast.AugAssign)}
            is_a_parameter = any(each.arg == name for each in words.every(ast.arg))
            is_single = len(given) == len({*stored} - updated) == 1 and not is_a_parameter
            rest = "" if updated.isdisjoint(stored) else ANYTHING
            return pattern_of(given[0]) + rest if is_single else ANYTHING
    return ANYTHING
