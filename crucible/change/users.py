"""Who can use a name. Every answer errs towards more."""

import ast
import re
from collections.abc import Iterator
from itertools import chain

from crucible.change.classes import forwarder
from crucible.change.code import Code, Definition
from crucible.change.toplevel import readers_at_import
from ouroboros.syntax.names import (
    call_shape,
    dotted,
    is_special,
    last_name,
    parameters,
    spelling,
)
from ouroboros.syntax.outline import PLAIN_DECORATORS
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import FunctionNode, is_private

ONLY_CALL_IT = {"filter", "groupby", "map", "max", "min", "reduce", "sort", "sorted", "sub"}
PROBING = {"hasattr", "getattr", "suppress", ".suppress"}


def users_of(code: Code, path: str, qualname: str) -> Iterator[Definition]:
    owner, _, name = qualname.rpartition(".")
    is_unbound = not owner and qualname not in code.namespace(path)["defined"]
    if is_unbound or code.outline(path).is_import(qualname):
        # Other files have their own `os` or `Path`. One that takes it from here has changed too.
        module, imported = code.layout.module_name(path), code.outline(path).origins.get(name)
        for user in code.users(path, name):
            origins = code.outline(user.path).origins.values()
            is_spelt_out = {f".{name}", f".{module.rpartition('.')[2]}"} <= user.mentions
            sees_it = f"{module}.{name}" in origins
            sees_it |= f".{name}" in user.mentions and module in origins
            sees_it |= is_spelt_out and any(module.startswith(f"{each}.") for each in origins)
            has_its_own = code.outline(user.path).origins.get(name, "") == imported
            has_stars = bool(code.namespace(user.path)["stars"])
            sees_it |= name in user.mentions and has_stars and not has_its_own
            if name in user.mentions if user.path == path else sees_it:
                yield user
        return
    if owner and name in ("__init__", "__new__"):
        yield from users_of(code, path, owner)
        subclasses = (each for each in code.users(path, name) if "super" in each.mentions)
        yield from (each for each in subclasses if owner.encode() in code.files[each.path])
        return
    for user in code.users(path, name):
        may_mean = _may_mean_a_member if owner else _may_mean_a_global
        if may_mean(code, user, Symbol(path, qualname)):
            yield user


def _may_mean_a_member(code: Code, user: Definition, member: Symbol) -> bool:
    """`self.name` does not, in an unrelated class that has such a member of its own."""
    if f".{member.name}" not in user.mentions:
        return member.name in user.in_header
    kind, words = Symbol(*user.key).owner, user.words
    holders = [each.value for each in words.every(ast.Attribute) if each.attr == member.name]
    is_on_itself = all(is_receiver(code, user, each) for each in holders)
    if member.name in {*words.attributes_quoted, *user.in_header} or not is_on_itself:
        return True
    return not code.provider(kind, member.name) or member.owner in code.family(kind)


def is_receiver(code: Code, method: Definition, node: ast.expr) -> bool:
    """Whether it is the method's own `self` or `cls`, and no other class borrows the method."""
    names = [each.arg for each in method.words.every(ast.arg)]
    first = [each.arg for each in parameters(method.node)][:1]
    is_first = [spelling(node)] == first and first[0] in ("self", "cls")
    is_own = bool(method.function.classes) and is_first and names.count(first[0]) == 1
    return is_own and not any(code.paths_with(method.key[1].partition("#")[0]))


def was_missing(code: Code, member: Symbol) -> bool:
    """Whether asking this version's class for the member is sure to fail."""
    family, name = code.family(member.owner), member.name
    if not family or code.is_set(name) or forwarder(code, member.owner):
        return False
    is_found = any(code.provider(kind, name) or code.has_foreign_base(kind) for kind in family)
    return not (is_found or any(w.may_bind(name) for k in family for w in code.attributes(k)))


def may_notice(code: Code, user: Definition, member: Symbol) -> bool:
    """That it `was_missing`. Only its class's methods can, and code that is ready for a failure."""
    is_own = Symbol(*user.key).owner in code.family(member.owner)
    has_handler = any(user.words.every(kind) for kind in (ast.Try, ast.TryStar))
    return is_own or has_handler or not user.mentions.isdisjoint(PROBING)


def _may_mean_a_global(code: Code, user: Definition, symbol: Symbol) -> bool:
    """Neither `self.warn` nor `warnings.warn` is the project's function `warn`."""
    name, origins, words = symbol.name, code.outline(user.path).origins, user.words
    holders = [each.value for each in words.every(ast.Attribute) if each.attr == name]
    others = (
        spelling(each) == "self" or ((origin := dotted(each, origins)) and not code.is_ours(origin))
        for each in holders
    )
    aliases = {name, *(alias for alias, there in origins.items() if there.endswith(f".{name}"))}
    is_spelt = aliases & {*words.names, *words.imported, *words.attributes_quoted}
    return bool(is_spelt) or not (holders and all(others))


def hidden_user(code: Code, path: str, qualname: str) -> str | None:
    """Who may use a private name in a way that no mention in a function shows."""
    name = qualname.rpartition(".")[2]
    if not is_special(name) and (file := code.named_in(path, name)):
        return f"{file}, which spells out its name,"
    return computed_user(code, path, qualname)


def computed_user(code: Code, path: str, qualname: str) -> str | None:
    name = qualname.rpartition(".")[2]
    if is_special(name):
        return "Python or a library"
    return computing(code.computing(path, name)) or _beginning(code, name)


def _beginning(code: Code, name: str) -> str | None:
    """A string such as `"_on_"` may become a private name in more ways than can be listed."""
    starts = [
        name[: gap.end()] for gap in re.finditer(r"(?<=[^_])_(?=.)", name) if is_private(name)
    ]
    files = (p for each in starts for p in code.paths_with(each) if each in code.outline(p).strings)
    return next((f"{file}, which spells the start of its name," for file in files), None)


def computing(users: Iterator[Definition]) -> str | None:
    return next((f"`{each.name}`, which computes a name," for each in users), None)


def is_only_called(code: Code, definition: Definition) -> bool:
    """Whether every use of a private function is a call, in plain sight in another function."""
    (path, qualname), name = definition.key, definition.node.name
    if {*definition.decorators} - PLAIN_DECORATORS or hidden_user(code, path, qualname):
        return False
    if definition.function.classes and not is_private(name):
        return False  # whoever is handed the object can call it
    readers = readers_at_import(code, path, qualname)
    at_import = any(not code.outline(there).is_import(reader) for there, reader in readers)
    in_a_header = any(each.in_header & {name, f".{name}"} for each in code.users(path, name))
    return not (at_import or in_a_header or is_passed_on(code, definition))


def renamed_parameters(
    codes: tuple[Code, Code], old: Definition, new: Definition
) -> list[tuple[str, str]]:
    """Each old name with the new one, if its calls are as they were, and none spells them."""
    both = zip(parameters(old.node), parameters(new.node), strict=False)
    pairs = [(was.arg, now.arg) for was, now in both if was.arg != now.arg]
    if not (pairs and old.private) or call_shape(old.node, True) != call_shape(new.node, True):
        return []
    names = {None, *chain(*pairs)}
    for code, function in zip(codes, (old, new), strict=True):
        users = (each.words for each in users_of(code, *function.key))
        keywords = {each.arg for words in users for each in words.every(ast.keyword)}
        if keywords & names or not is_only_called(code, function):
            return []
    return pairs


def keyword_forwarder(code: Code, old: Definition, new: Definition) -> Definition | None:
    """A user whose own callers may name a parameter that a private function no longer has."""
    before, after = (
        {each.arg for each in (*f.node.args.args, *f.node.args.kwonlyargs)} for f in (old, new)
    )
    for user in users_of(code, *old.key) if old.private and before - after else ():
        own = user.node.args.kwarg and user.node.args.kwarg.arg
        for call in user.words.every(ast.Call):
            spread = [spelling(each.value) for each in call.keywords if not each.arg]
            if last_name(call.func) in (old.node.name, *old.function.classes) and own in spread:
                return user
    return None


def is_passed_on(code: Code, definition: Definition, beyond_builtins: bool = False) -> bool:
    """Whether the function itself is put in a table, or handed to someone."""
    (path, qualname), name = definition.key, definition.node.name
    holders = [each.node for each in code.users(path, name)]
    outlines = (code.outline(there) for there, _ in readers_at_import(code, path, qualname))
    top = (
        node for each in outlines for node in each.module.body if not isinstance(node, FunctionNode)
    )
    for nodes in ([*ast.walk(holder)] for holder in (*holders, *top)):
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        called = {call.func for call in calls}
        for call in calls if beyond_builtins else ():
            if ast.unparse(call.func).rpartition(".")[2] in ONLY_CALL_IT:
                called.update((*call.args, *(each.value for each in call.keywords)))
        uses = (n for n in nodes if name in (getattr(n, "id", None), getattr(n, "attr", None)))
        if "property" not in definition.decorators and not called.issuperset(uses):
            return True
    return False
