"""Calls that a person, a skeptic or a docstring offers, written in Python.

Both versions run them, so they can add evidence. They may not look at the code itself, which would
fake a difference, or at anything private.
"""

import ast
import doctest
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from crucible.change.code import Code, Definition
from crucible.inputs.cases import Case, Step
from crucible.inputs.strategies import OFFERED
from crucible.inputs.subjects import Subject
from ouroboros.syntax import source
from ouroboros.syntax.names import IMPORTS, imported, mentions

# Whoever offers inputs must not be able to use up the time of a verdict.
MAX_CHARACTERS, MAX_CALLS = 200_000, 300
FENCED = re.compile(r"^```[a-z]*\s*?\n(.*?)^```", re.DOTALL | re.MULTILINE)
INTROSPECTIVE_MODULES = {
    *("ast", "builtins", "ctypes", "dis", "gc", "importlib", "inspect", "linecache", "marshal"),
    *("pdb", "pkgutil", "pydoc", "runpy", "sys", "trace", "traceback", "tracemalloc", "unittest"),
}
INTROSPECTIVE_NAMES = {
    *("compile", "delattr", "dir", "eval", "exec", "getattr", "globals", "hasattr", "help", "id"),
    *(
        "locals",
        "setattr",
        "vars",
        ".attrgetter",
        ".gi_code",
        ".gi_frame",
        ".cr_frame",
        ".tb_frame",
    ),
}
NOT_PYTHON, TOO_MANY = "it is not Python", f"it is past the first {MAX_CALLS} calls"
PRIVATE, INTROSPECTIVE = "it uses a private name", "it looks at the code itself"
NO_CALL = "it does not call the target"


@dataclass
class OfferedCalls:
    cases: list[Case] = field(default_factory=list)
    refused: Counter[str] = field(default_factory=Counter)


def read_offer(text: str, code: Code, subject: Definition) -> OfferedCalls:
    """Each statement that is an expression is a call. The others are set-up for those after them.

    The public names of the subject's module need no import. Each fenced block stands alone.
    """
    offer = OfferedCalls()
    for block in FENCED.findall(text[:MAX_CHARACTERS]) or [text[:MAX_CHARACTERS]]:
        try:
            body = source.parse(block).body
        except source.Unreadable:
            offer.refused[NOT_PYTHON] += 1
            continue
        for at, node in enumerate(body):
            if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant):
                if len(offer.cases) + offer.refused.total() >= MAX_CALLS:
                    offer.refused[TOO_MANY] += 1
                    continue
                script = _with_imports(code, subject, _needed(body[:at], node))
                if why := _refusal(code, script):
                    offer.refused[why] += 1
                else:
                    written, step = ast.unparse(script), Step(Subject(subject), {})
                    offer.cases.append(
                        Case((step,), written=written, varied=True, guessed=True, strategy=OFFERED)
                    )
    return offer


def examples_in(definition: Definition) -> str:
    """The `>>>` lines of its docstring."""
    try:
        examples = doctest.DocTestParser().get_examples(ast.get_docstring(definition.node) or "")
    except ValueError:
        return ""
    return "".join(example.source for example in examples)


def _needed(before: list[ast.stmt], call: ast.Expr) -> list[ast.stmt]:
    """The call, and what came before it that bears on it: also earlier calls on the same object."""
    kept: list[ast.stmt] = [call]
    variables = {name for node in before if isinstance(node, ast.Assign) for name in _binds(node)}
    wanted = set(mentions(call))
    for node in reversed(before):
        if {*_binds(node)} & {*wanted, "*"} or mentions(node) & wanted & variables:
            kept.insert(0, node)
            wanted |= mentions(node)
    return kept


def _binds(node: ast.stmt) -> list[str]:
    if isinstance(node, source.FunctionNode | ast.ClassDef):
        return [node.name]
    stored = source.stored_names(node)
    return [*stored, *(name for name, _ in imported(node))]


def _with_imports(code: Code, subject: Definition, body: list[ast.stmt]) -> ast.Module:
    known = {*code.outline(subject.path).bindings, *code.definitions(subject.path)}
    free = {name for node in body for name in mentions(node)} - {
        n for node in body for n in _binds(node)
    }
    names = [ast.alias(name) for name in sorted(free & known)]
    return ast.Module([*[ast.ImportFrom(subject.module, names, 0)] * bool(names), *body], [])


def _refusal(code: Code, script: ast.Module) -> str | None:
    origins = {
        n: o for node in ast.walk(script) if isinstance(node, IMPORTS) for n, o in imported(node)
    }
    words = {
        *mentions(script),
        *(part for origin in origins.values() for part in origin.split(".")),
    }
    own = {f".{name}" for name in _own_attributes(script)}
    if any(word.lstrip(".").startswith("_") for word in words - own):
        return PRIVATE
    if any(_is_private(code, origin) for origin in origins.values()):
        return PRIVATE
    if words & (INTROSPECTIVE_NAMES | INTROSPECTIVE_MODULES) or _patches(script, origins):
        return INTROSPECTIVE
    if any(
        ".py" in str(n.value) for n in ast.walk(script) if isinstance(n, ast.Constant)
    ) and words & {"open", ".read_text", ".read_bytes"}:
        return INTROSPECTIVE
    return None if any(map(code.is_ours, origins.values())) else NO_CALL


def _own_attributes(script: ast.Module) -> Iterator[str]:
    """Those of a class that the offer defines, which it reaches through `self` or `super()`."""
    attributes = [node for node in ast.walk(script) if isinstance(node, ast.Attribute)]
    outer = {each.attr for each in attributes if ast.unparse(each.value) not in ("self", "super()")}
    return (each.attr for each in attributes if each.attr not in outer)


def _is_private(code: Code, origin: str) -> bool:
    module, _, name = origin.rpartition(".")
    return module in code.paths and code.is_private(code.paths[module], name)


def _patches(script: ast.Module, origins: dict[str, str]) -> bool:
    stores = (
        n
        for n in ast.walk(script)
        if isinstance(n, ast.Attribute) and not isinstance(n.ctx, ast.Load)
    )
    return any(ast.unparse(each).partition(".")[0] in origins for each in stores)
