"""The names at the top of modules and classes that mean something else in the challenger."""

import ast
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from crucible.change.code import Code, Definition
from ouroboros.syntax.names import dotted, mentions
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.trees import running

Name = tuple[str, str]
"""A path, and a qualname in it."""
# Calling into these gives the same on every machine, and changes nothing else.
PURE = (
    *("re.", "collections.", "itertools.", "operator.", "functools.", "math.", "string.", "enum."),
    *("decimal.Decimal", "fractions.", "typing", "types.", "dataclasses.", "textwrap.", "struct."),
    *("datetime.time", "datetime.date(", "datetime.datetime(", "logging.getLogger", "abc."),
    *("contextlib.", "threading.Lock", "threading.RLock", "pathlib.P", "codecs.lookup", "copy."),
)
# Even reading these depends on the machine or the moment.
VOLATILE = ("os.", "sys.", "platform.", "time.", "locale.", "sysconfig.")
STEADY = ("os.path.", "os.PathLike", "sys.maxsize", "sys.float_info")
LOOKING_AT_FILES = {
    *("absolute", "cwd", "exists", "expanduser", "glob", "home", "is_dir", "is_file", "iterdir"),
    *("mkdir", "open", "read_bytes", "read_text", "resolve", "rglob", "stat", "write_text"),
}
ACTING_BUILTINS = {"print", "open", "exec", "eval", "setattr", "delattr", "input", "__import__"}
STANDARD = {name.lstrip("_") for name in sys.stdlib_module_names}
AS_GOOD_AS_STANDARD = ("sysconfigdata", "typing_extensions")
# Importing one of these does something, although it is in the standard library.
ACTING = {"readline", "rlcompleter", "antigravity", "this", "site"}
# A value that calls more functions than this at import is taken to depend on all.
MAX_FOLLOWED = 300


def rebound_in(old: Code, new: Code, paths: Iterable[str]) -> set[Name]:
    """Those whose own statement changed, or that `import *` gives in one version only."""
    outlines = ((path, old.outline(path).bindings, new.outline(path).bindings) for path in paths)
    own = {(path, n) for path, a, b in outlines for n in {*a, *b} if _given(a, n) != _given(b, n)}
    starring = {path for code in (old, new) for path in code.paths_with("import *")}
    return own | {(path, name) for path in starring for name in _restarred(old, new, path)}


def _restarred(old: Code, new: Code, path: str) -> Iterator[str]:
    def given(code: Code) -> set[str]:
        ours = (code.paths[star] for star in code.namespace(path)["stars"] if star in code.paths)
        return set().union(*map(code.offered, ours))

    names = given(old) ^ given(new)
    for code in (old, new) if names else ():
        names &= mentions(code.module(path)) - {*code.namespace(path)["defined"]}
    return (name for name in names if old.meanings(path, name) != new.meanings(path, name))


def _given(bindings: Mapping[str, list[str]], name: str) -> list[str]:
    """A bare annotation binds nothing. If it makes a field, the class's own statement differs."""
    return [each for each in bindings.get(name, ()) if each]


def with_dependants(code: Code, names: Iterable[Name], same: Collection[Name] = ()) -> set[Name]:
    """These, and all that import them or are computed from them, but for those in `same`."""
    found = [name for name in sorted(names) if name not in same]
    for path, qualname in found:
        for other in readers_at_import(code, path, qualname):
            if other not in found and other not in same and other[1]:
                found.append(other)
    return set(found)


def readers_at_import(code: Code, path: str, qualname: str) -> Iterator[Name]:
    """The bindings that use a name. The other top-level statements of a file go by `""`."""
    owner, _, name = qualname.rpartition(".")
    origin = f"{code.layout.module_name(path)}.{qualname}"
    for other in {path: None, **dict.fromkeys(code.paths_with(name))}:
        outline, words = code.outline(other), set()
        if other == path:
            words = {name, f".{name}"} if owner else {name}
        elif owner or any(f"{origin}.".startswith(f"{each}.") for each in outline.origins.values()):
            words = {f".{name}"}
        if other != path and f"{origin.rpartition('.')[0]}.*" == outline.origins.get("*"):
            words.add(name)
        for alias in (alias for alias, there in outline.origins.items() if there == origin):
            words.add(alias)
            if alias in outline.bindings:
                yield other, alias
        for reader, read in outline.reads.items():
            # The body of another class does not see a member by its bare name.
            is_blind = owner and reader and reader.rpartition(".")[0] != owner
            if read & (words - {name} if is_blind else words):
                yield other, reader


def impurity(code: Code, path: str, qualname: str, value: ast.AST | None = None) -> str | None:
    """What in a binding, or in a `value`, may act, or give another value on another machine."""
    pending = [Symbol(path, qualname)]
    for there, name in pending:
        outline, function = code.outline(there), code.definitions(there).get(name)
        if name in outline.assigned and name not in outline.nodes:
            return name  # it is set under an `if` or a `try`
        roots: Sequence[ast.AST] = [function.node] if function else outline.nodes.get(name, [])
        roots = [value] if value and not name else roots
        nodes = [n for root in roots if not isinstance(root, ast.ClassDef) for n in running(root)]
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        for node in (each for each in nodes if isinstance(each, ast.expr)):
            if _is_impure(code, node, outline.origins) or _registers(code, there, node):
                return ast.unparse(node)
            if (found := code.resolve(there, node)) and found.qualname:
                runs = [found, found.member("__init__")] if node in called else []
                read = [found] if found.qualname not in code.definitions(found.path) else []
                pending += (each for each in dict.fromkeys(runs + read) if each not in pending)
    return None


def may_act(module: str) -> bool:
    """Whether importing it may do more than define its names, for all that its name tells."""
    top = module.lstrip("_").partition(".")[0]
    return top in ACTING or not (top in STANDARD or top.startswith(AS_GOOD_AS_STANDARD))


def is_pure(name: str) -> bool:
    return f"{name}(".startswith(PURE)


def called_at_import(code: Code, path: str, qualname: str) -> set[Definition] | None:
    """The functions that may run while a value is made. None if they are too many to follow."""
    outline = code.outline(path)
    nodes = (node for root in outline.nodes.get(qualname, ()) for node in running(root))
    words = [word for node in nodes if isinstance(node, ast.Call) for word in mentions(node.func)]
    if qualname in outline.reads.get("", ()):  # a loop or the like fills it
        words += outline.reads[""]
    found: set[Definition] = set()
    for word in words:
        name = word.lstrip(".")
        for other in code.paths_defining(name):
            for each in code.definitions(other).values():
                makes = each.function.classes[-1:] == (name,) and each.node.name.endswith("init__")
                if each not in found and (each.node.name == name or makes):
                    found.add(each)
                    words += (more for more in each.mentions if more not in words)
        if len(found) > MAX_FOLLOWED:
            return None
    return found


def _registers(code: Code, path: str, node: ast.AST) -> bool:
    """With an abstract class or a generic function, whose tables no value shows."""
    match node:
        case ast.Call(ast.Attribute(holder, "register")) if found := code.resolve(path, holder):
            is_a_variable = found.qualname in code.outline(found.path).assigned
            is_own = any("register" in code.members(each) for each in code.lineage(found))
            return bool(found.qualname) and not (is_a_variable or is_own)
        case ast.Call(ast.Attribute(holder, "register")):
            return bool(dotted(holder, code.outline(path).origins))
    return False


def _is_impure(code: Code, node: ast.AST, origins: dict[str, str]) -> bool:
    is_call = isinstance(node, ast.Call)
    subject = getattr(node, "func", node)
    if not isinstance(subject, ast.Name | ast.Attribute):
        return False
    if is_call and isinstance(subject, ast.Attribute) and subject.attr in LOOKING_AT_FILES:
        return True
    name = dotted(subject, origins)
    if name is None or code.is_ours(name):
        return is_call and ast.unparse(subject) in ACTING_BUILTINS
    if name.partition(".")[0] not in sys.stdlib_module_names and not is_pure(name):
        return is_call or isinstance(subject, ast.Attribute)
    volatile = name.startswith(VOLATILE) and not f"{name}.".startswith(STEADY)
    return volatile or (is_call and not is_pure(name))
