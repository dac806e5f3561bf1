"""All that one file says by itself, as plain data that can be cached by its content."""

import ast
import hashlib
import json
import marshal
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypedDict

from mirror.docstrings import documentation
from mirror.jobs import jobs_of
from mirror.promises import invariants, raised
from ouroboros import metrics
from ouroboros.syntax import source
from ouroboros.syntax.effects.block import absolute, chain_of
from ouroboros.syntax.effects.outline import ModuleOutline, outline
from ouroboros.syntax.repeats import Blocks, blocks_of
from ouroboros.syntax.trees import BLOCKS, classes_of, own_statements
from ouroboros.syntax.unused import private_definitions, unused_parameters

When = Literal["import", "call", "typing"]
TYPE_PARAMETERS = "__type_parameters__"
"""A decorator that stands for `[T]` in source that was lowered for our interpreter."""
PRIVATE_NAME = re.compile(r"\b_\w+")


class File(NamedTuple):
    path: str
    name: str
    code: bytes


class Facts(TypedDict):
    outline: ModuleOutline
    shape: str
    """A hash of the outline."""
    bodies: bytes
    """Marshalled, as they are large and are needed only when the module is linked."""
    documentation: dict[str, str]
    size: dict[str, int]
    functions: dict[str, dict[str, Any]]
    """By qualname, the fields of `FunctionSpec` that need no other file."""
    classes: dict[str, dict[str, Any]]
    imports: list[tuple[str, str, When]]
    """The module, the name taken from it if any, and when."""
    mentions: list[str]
    """The private names that it writes, even in a string. Twice if more than once."""
    private: dict[str, tuple[int, int]]
    """The first and last line of each private definition."""
    unused_parameters: list[tuple[str, str]]
    blocks: Blocks
    jobs: list[list[str]]


Reading = Facts | str
"""A file's facts, or why it was skipped."""


def facts_of(file: File, tree: ast.Module) -> Facts:
    """Sizes are left to `mirror.sizes`, which takes many files at once."""
    package = file.name if file.path.endswith("/__init__.py") else file.name.rpartition(".")[0]
    outlined, bodies = outline(tree, file.name, package)
    shape = json.dumps(outlined, sort_keys=True)
    written = Counter(PRIVATE_NAME.findall(file.code.decode(errors="replace")))
    functions = source.functions(tree)
    return Facts(
        outline=outlined,
        shape=hashlib.sha256(shape.encode()).hexdigest()[:16],
        bodies=marshal.dumps(bodies),
        documentation=documentation(tree),
        size={},
        functions={name: _function(each) for name, each in functions.items()},
        classes={name: _class(name, node) for name, node in classes_of(tree)},
        imports=list(_imports(tree, package, "import")),
        mentions=[*written, *(name for name, count in written.items() if count > 1)],
        private={name: (n.lineno, n.end_lineno or 0) for name, n in private_definitions(tree)},
        unused_parameters=list(unused_parameters(tree)),
        blocks=blocks_of(functions),
        jobs=jobs_of(tree, file.code),
    )


def _function(function: source.Function) -> dict[str, Any]:
    node = function.node
    decorators = [ast.unparse(decorator) for decorator in node.decorator_list]
    result = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    return {
        "signature": f"{_type_parameters(node)}({', '.join(_parameters(node.args))}){result}",
        "lines": (function.first_line, function.last_line),
        "asynchronous": isinstance(node, ast.AsyncFunctionDef),
        "decorators": tuple(each for each in decorators if not each.startswith(TYPE_PARAMETERS)),
        **documentation(node),
        "cyclomatic": metrics.cyclomatic(node),
        "raises": tuple(sorted(raised(node.body))),
        "invariants": tuple(invariants(node.body)),
    }


def _parameters(given: ast.arguments) -> Iterator[str]:
    positional = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    for count, pair in enumerate(zip(positional, defaults, strict=True), 1):
        yield _parameter(*pair)
        if count == len(given.posonlyargs):
            yield "/"
    if given.vararg or given.kwonlyargs:
        yield "*" + (_parameter(given.vararg) if given.vararg else "")
    yield from map(_parameter, given.kwonlyargs, given.kw_defaults)
    if given.kwarg:
        yield "**" + _parameter(given.kwarg)


def _parameter(parameter: ast.arg, default: ast.expr | None = None) -> str:
    typed = parameter.annotation
    text = f"{parameter.arg}: {ast.unparse(typed)}" if typed else parameter.arg
    return f"{text}{' = ' if typed else '='}{ast.unparse(default)}" if default else text


def _type_parameters(node: source.FunctionNode) -> str:
    for decorator in node.decorator_list:
        match decorator:
            case ast.Call(ast.Name(name), [ast.Constant(text)]) if name == TYPE_PARAMETERS:
                return str(text)
    native = ", ".join(map(ast.unparse, getattr(node, "type_params", ())))
    return f"[{native}]" if native else ""


def _class(qualname: str, node: ast.ClassDef) -> dict[str, Any]:
    attributes = []
    for statement in own_statements(node):
        match statement:
            case ast.AnnAssign(ast.Name(name), annotation) if name[0] != "_":
                attributes.append(f"{name}: {ast.unparse(annotation)}")
            case ast.Assign([ast.Name(name)]) if name[0] != "_":
                attributes.append(name)
    return {
        "qualname": qualname,
        "line": node.lineno,
        "bases": tuple(map(ast.unparse, node.bases)),
        **documentation(node),
        "attributes": tuple(dict.fromkeys(attributes)),
    }


def _imports(node: ast.AST, package: str, when: When) -> Iterator[tuple[str, str, When]]:
    if isinstance(node, ast.Import):
        yield from ((alias.name, "", when) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = absolute(node, package) or "." * node.level + (node.module or "")
        yield from ((module, alias.name, when) for alias in node.names)
    elif isinstance(node, source.FunctionNode) and when == "import":
        when = "call"
    typing = isinstance(node, ast.If) and chain_of(node.test)[-1] == "TYPE_CHECKING"
    for field in BLOCKS:
        for child in getattr(node, field, ()):
            yield from _imports(child, package, "typing" if typing and field == "body" else when)
