"""Reading the calls that a person, a skeptic or a docstring offers, written in Python.

Both versions run them, so they can add evidence. They may not look at the code itself, which would
fake a difference, or at anything private. Such a statement is refused, and so is each later one
that needs a name which it binds. The rest of its block still runs.
"""

import ast
import doctest
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from crucible.change.code import Code, Definition
from ouroboros.syntax import source
from ouroboros.syntax.names import (
    IMPORTS,
    bindings_in,
    bound_anywhere,
    dotted,
    imported,
    last_name,
    mentions,
)

# Whoever offers inputs must not be able to use up the time of a verdict.
MAX_CHARACTERS, MAX_CALLS = 200_000, 300
FENCED = re.compile(r"^```[a-z]*[ \t\r]*\n(.*?)^```", re.DOTALL | re.MULTILINE)
DEFINITIONS = (*IMPORTS, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
INTROSPECTIVE_MODULES = {
    *("ast", "builtins", "ctypes", "dis", "gc", "importlib", "inspect", "linecache", "marshal"),
    *("pdb", "pkgutil", "pydoc", "runpy", "trace", "traceback", "tracemalloc"),
}
INTROSPECTIVE_WORDS = {
    *("compile", "delattr", "dir", "eval", "exec", "getattr", "globals", "hasattr", "help", "id"),
    *("locals", "setattr", "vars", ".gi_code", ".gi_frame", ".cr_frame", ".tb_frame"),
}
HARMLESS_OF_SYS = {
    *("argv", "stdin", "stdout", "stderr", "exit", "maxsize", "float_info", "version_info"),
    *("getrecursionlimit", "setrecursionlimit"),
}
HARMLESS_DUNDERS = {
    *("__name__", "__class__", "__init__", "__enter__", "__exit__", "__aenter__", "__aexit__"),
    *("__anext__", "__cause__", "__context__", "__suppress_context__"),
}
NOT_PYTHON = "it is not Python"
TOO_MANY = f"it is past the first {MAX_CALLS} calls, or {MAX_CHARACTERS:,} characters"
PRIVATE, INTROSPECTIVE = "it uses a private name", "it looks at the code itself, or patches it"
ONLY_NEW = "it uses a name that only the new version has"


@dataclass(frozen=True, eq=False)
class Statement:
    node: ast.stmt
    line: int
    """In the whole text. 0 for an import that the text left out."""
    text: str
    refusal: str = ""

    @property
    def is_a_call(self) -> bool:
        """Whether running it may run some of the target's code. If not it is only set-up."""
        if isinstance(self.node, DEFINITIONS):
            return False
        if isinstance(self.node, ast.Assign | ast.AnnAssign | ast.Expr):
            return _may_run_code(self.node)
        return True

    @property
    def is_set_up(self) -> bool:
        """Whether it is there for the sake of later calls, even if it makes one itself."""
        return isinstance(self.node, (*DEFINITIONS, ast.Assign, ast.AnnAssign, ast.AugAssign))


Block = list[Statement]


def read_offer(text: str, code: Code, path: str, only_new: Collection[str] = ()) -> list[Block]:
    """Each fenced block stands alone. The names of the module at `path` need no import."""
    fenced = [(text.count("\n", 0, m.start(1)), m[1], m.end()) for m in FENCED.finditer(text)]
    blocks, calls = [], 0
    for above, part, end in fenced or [(0, text, len(text))]:
        if end > MAX_CHARACTERS:
            blocks.append(_refused_whole(part, above + 1, TOO_MANY))
            continue
        try:
            body = [*_flattened(source.parse(part).body, code)]
        except source.Unreadable:
            blocks.append(_refused_whole(part, above + 1, NOT_PYTHON))
            continue
        block = _Reader(code, only_new, [*_missing_imports(code, path, body), *body]).read(above)
        for at, each in enumerate(block):
            calls += each.is_a_call
            if calls > MAX_CALLS:
                block[at] = Statement(each.node, each.line, each.text, TOO_MANY)
        blocks.append(block)
    return blocks


def examples_in(definition: Definition) -> str:
    """The `>>>` lines of its docstring."""
    try:
        examples = doctest.DocTestParser().get_examples(ast.get_docstring(definition.node) or "")
    except ValueError:
        return ""
    return "".join(example.source for example in examples)


def _refused_whole(text: str, line: int, why: str) -> Block:
    return [Statement(ast.Expr(ast.Name("text")), line, text.strip(), why)]


def _may_run_code(node: ast.Assign | ast.AnnAssign | ast.Expr) -> bool:
    literals = ast.Constant | ast.List | ast.Tuple | ast.Dict | ast.Set | ast.expr_context
    is_literal = all(isinstance(each, literals) for each in ast.walk(node.value or ast.Load()))
    stores = (each for each in ast.walk(node) if isinstance(each, ast.Attribute | ast.Subscript))
    return not is_literal or any(isinstance(each.ctx, ast.Store) for each in stores)


def _flattened(body: list[ast.stmt], code: Code) -> Iterator[ast.stmt]:
    """So that each can stand in a function, as it does in a test."""
    used = {name for node in body for name in mentions(node)}
    for node in body:
        match node:
            case ast.If(test) if ast.unparse(test) == "__name__ == '__main__'":
                yield from node.body
            case ast.ImportFrom("__future__"):
                pass
            case ast.ImportFrom(str(module), [ast.alias("*")]) if module in code.paths:
                if names := sorted(used & _names_of(code, code.paths[module])):
                    yield ast.ImportFrom(module, [*map(ast.alias, names)], 0, lineno=node.lineno)
            case _:
                yield node


def _missing_imports(code: Code, path: str, body: list[ast.stmt]) -> list[ast.stmt]:
    free = {name for node in body for name in mentions(node)}
    free -= {name for node in body for name in bindings_in(node)}
    module = code.layout.module_name(path)
    names = sorted(free & _names_of(code, path))
    return [ast.ImportFrom(module, [ast.alias(name)], 0, lineno=0) for name in names]


def _names_of(code: Code, path: str) -> set[str]:
    return {*code.outline(path).bindings, *code.definitions(path)}


class _Reader:
    def __init__(self, code: Code, only_new: Collection[str], body: list[ast.stmt]) -> None:
        self.code, self.only_new, self.body = code, only_new, body
        nodes = [node for statement in body for node in ast.walk(statement)]
        self.origins = {name: origin for node in nodes for name, origin in _imported(node)}
        self.own = {name for node in body for name in bound_anywhere(node)} - {*self.origins}
        """The names that the block binds, other than by importing them."""
        self.reads_files = any(last_name(n) in ("open", "read_text", "read_bytes") for n in nodes)
        self.refused: dict[str, str] = {}
        """The names that it may not use, each with the cause."""

    def read(self, above: int) -> Block:
        """`above` is the number of lines in the text before the block."""
        block = []
        for node in self.body:
            for part in _one_import_each(node):
                why = self._refusal(part)
                for name in bindings_in(part):
                    self.refused[name] = why
                line = node.lineno and above + node.lineno
                block.append(Statement(part, line, ast.unparse(part), why))
        return block

    def _refusal(self, statement: ast.stmt) -> str:
        nodes = [*ast.walk(statement)]
        try:
            compile(ast.unparse(statement), "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
        except SyntaxError:
            return NOT_PYTHON
        words = mentions(statement) - self.own
        origins = [origin for node in nodes for _, origin in imported(node)]
        names = {word.lstrip(".") for word in words - _own_attributes(nodes)}
        names.update(part for origin in origins for part in origin.split("."))
        if any(name.startswith("_") for name in names - HARMLESS_DUNDERS):
            return PRIVATE
        if any(map(self._is_private, origins)):
            return PRIVATE
        if self._is_introspective(nodes, words - _harmless_lookups(nodes), origins):
            return INTROSPECTIVE
        if names & {*self.only_new}:
            return ONLY_NEW
        used = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
        return next(filter(None, map(self.refused.get, used)), "")

    def _is_private(self, origin: str) -> bool:
        module, _, name = origin.rpartition(".")
        return module in self.code.paths and self.code.is_private(self.code.paths[module], name)

    def _is_introspective(
        self, nodes: list[ast.AST], words: Collection[str], origins: list[str]
    ) -> bool:
        foreign = [each for each in origins if not self.code.is_ours(each)]
        if {each.partition(".")[0] for each in foreign} & INTROSPECTIVE_MODULES:
            return True
        texts = (str(each.value) for each in nodes if isinstance(each, ast.Constant))
        if self.reads_files and any(text.endswith((".py", ".pyc")) for text in texts):
            return True
        owners = {each.value for each in nodes if isinstance(each, ast.Attribute)}
        whole = (each for each in nodes if isinstance(each, ast.expr) and each not in owners)
        reached = filter(None, (dotted(each, self.origins) for each in whole))
        return (
            not INTROSPECTIVE_WORDS.isdisjoint({*words} - {*self.origins})
            or any(map(_is_off_limits, reached))
            or any(map(self._is_patch, nodes))
        )

    def _is_patch(self, node: ast.AST) -> bool:
        """Whether it replaces code. Setting an option is what any caller may do."""
        if not isinstance(node, ast.Attribute) or isinstance(node.ctx, ast.Load):
            return False
        code, owner, name = self.code, dotted(node.value, self.origins), node.attr
        if not owner or name.isupper():
            return False
        if not code.is_ours(owner):
            return owner != "sys"
        if path := code.paths.get(owner):
            outline = code.outline(path)
            return name in {*code.definitions(path), *outline.classes, *outline.origins}
        kind = owner.rpartition(".")[2]
        found = code.class_named(kind)
        return bool(found and f"{kind}.{name}" in code.definitions(found[0]))


def _imported(node: ast.AST) -> Iterator[tuple[str, str]]:
    """What each name stands for: `import os.path` binds `os` itself."""
    for name, origin in imported(node):
        is_package = isinstance(node, ast.Import) and origin.startswith(f"{name}.")
        yield name, name if is_package else origin


def _one_import_each(node: ast.stmt) -> list[ast.stmt]:
    """So that one name that is refused or missing does not take the others with it."""
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [each], node.level) for each in node.names]
    return [ast.Import([each]) for each in node.names] if isinstance(node, ast.Import) else [node]


def _is_off_limits(name: str) -> bool:
    top, _, rest = name.partition(".")
    if top == "sys":
        return rest.partition(".")[0] not in HARMLESS_OF_SYS
    is_patch = top in ("unittest", "mock") and "patch" in rest.split(".")
    return is_patch or name == "operator.attrgetter"


def _harmless_lookups(nodes: list[ast.AST]) -> set[str]:
    """`getattr` and `hasattr`, if each use of them spells a public name."""
    spelt = set()
    for node in nodes:
        match node:
            case ast.Call(ast.Name() as tool, [_, ast.Constant(str(name)), *_]):
                if not name.startswith("_"):
                    spelt.add(tool)
    loose = {each.id for each in nodes if isinstance(each, ast.Name) and each not in spelt}
    return {"getattr", "hasattr"} - loose


def _own_attributes(nodes: list[ast.AST]) -> set[str]:
    """Those of a class that the offer defines, which it reaches through `self` or `super()`."""
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    outer = {each.attr for each in attributes if ast.unparse(each.value) not in ("self", "super()")}
    return {f".{each.attr}" for each in attributes if each.attr not in outer}
