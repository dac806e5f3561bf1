"""Which functions a function may call, and how many frames below its own each call is made.

A name is followed through the `Program`, and `self.name` through the class's family. For any other
receiver the type is unknown, so it may be any method of that name in the file or the family, unless
Python's own types have one too. Only a call that is written is found, or one by a computed name.
"""

import ast
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from ouroboros.syntax.names import (
    ANYTHING,
    Closure,
    Comprehension,
    bound_anywhere,
    imported,
    inner_parts,
    spelling,
)
from ouroboros.syntax.program import Program, Symbol
from ouroboros.syntax.trees import all_statements, walk

INLINES_COMPREHENSIONS = (3, 12)
BUILTIN_METHODS = {name for kind in (str, list, dict, set, io.StringIO) for name in dir(kind)}
CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
MOST_FOLLOWED = 300
"""Functions that are looked into in search of a cycle. A real recursion is far shorter."""


class Call(NamedTuple):
    caller: Symbol
    node: ast.Call
    depth: int
    """The frames between the caller's own and this call: closures and comprehensions."""
    callees: list[Symbol]


def calls_in(program: Program, function: Symbol) -> Iterator[Call]:
    node = program.functions(function.path)[function.qualname].node
    imports = {name for each in all_statements(node) for name, _ in imported(each)}
    variables = bound_anywhere(node).keys() - imports - {node.name}
    has_frame = Closure | Comprehension if program.python < INLINES_COMPREHENSIONS else Closure
    pending: list[tuple[ast.AST, int]] = [(statement, 0) for statement in node.body]
    for each, depth in pending:
        if isinstance(each, ast.Call):
            is_variable = spelling(each.func).partition(".")[0] in variables
            named = [] if is_variable else callees_named(program, function.path, each.func)
            yield Call(function, each, depth, named or _methods(program, function, each.func))
        if isinstance(each, Comprehension | ast.GeneratorExp):
            pending.append((each.generators[0].iter, depth))
            parts: Iterator[ast.AST] = inner_parts(each)
        else:
            parts = ast.iter_child_nodes(each)
        pending += ((part, depth + 1 if isinstance(each, has_frame) else depth) for part in parts)


def callees_named(program: Program, path: str, name: ast.expr) -> list[Symbol]:
    """The functions that calling a global name runs. Those outside the project count too."""
    meant = [value for each in program.candidates(path, name) for value in program.values(each)]
    classes = filter(program.is_class, meant)
    meant += [each for kind in classes for n in CONSTRUCTORS for each in program.attribute(kind, n)]
    return [each for each in meant if not each.path or is_function(program, each)]


def is_function(program: Program, symbol: Symbol) -> bool:
    return symbol.qualname in program.functions(symbol.path)


def _methods(program: Program, caller: Symbol, called: ast.expr) -> list[Symbol]:
    match called:
        case ast.Attribute(ast.Name("self" | "cls"), name):
            classes = program.family(caller.owner)
        case ast.Attribute(ast.Call(ast.Name("super")), name):
            classes = program.lineage(caller.owner)[1:]
        case ast.Attribute(_, name) if name in dir(re.Pattern) and name != caller.name:
            return []
        case ast.Attribute(_, name) if name not in BUILTIN_METHODS:
            near = (Symbol(caller.path, each) for each in program.classes(caller.path))
            classes = [*dict.fromkeys((*near, *program.family(caller.owner)))]
        case _:
            return []
    return [each.member(name) for each in classes if is_function(program, each.member(name))]


def leads_to(program: Program, start: Symbol, goal: Symbol) -> bool:
    """Whether a call of one function may come to call another, or is that."""
    found = [start] if is_function(program, start) else []
    for function in found:
        if function == goal:
            return True
        if len(found) < MOST_FOLLOWED:
            written = (callee for call in calls_in(program, function) for callee in call.callees)
            more = dict.fromkeys((*written, *_dispatched(program, function)))
            found += [each for each in more if each.path and each not in found]
    return False


def _dispatched(program: Program, function: Symbol) -> Iterator[Symbol]:
    """What it reaches as a visitor does, or through a table of functions or a property."""
    family = program.family(function.owner)
    members = [kind.member(name) for kind in family for name in program.members(kind)]
    patterns = [each for each in program.lookups(function) if each.pattern != ANYTHING]
    words = program.mentions(function)
    for member in (each for each in members if is_function(program, each)):
        decorators = program.functions(member.path)[member.qualname].node.decorator_list
        is_read = f".{member.name}" in words and "property" in map(spelling, decorators)
        if is_read or any(each.may_reach(member.name) for each in patterns):
            yield member
    tables = program.outline(function.path).values
    for table in (tables[word] for word in sorted(words) if word in tables):
        for name in (each for each in walk(table) if isinstance(each, ast.Name)):
            yield from callees_named(program, function.path, name)
