"""Letting the base's tests follow a private name that moved or went.

The base's tests still judge. For the challenger only the way in which they reach such a name is
rewritten, and never what they expect. A test that needs one that is gone is set aside.
"""

import ast
import contextlib
import re
from collections.abc import Mapping
from typing import Any

from crucible.change.code import Code
from crucible.change.matching import Matching
from ouroboros.records import Baseline, Parity
from ouroboros.syntax import source
from ouroboros.syntax.names import IMPORTS, Mentions, call_shape, last_name, spelling
from ouroboros.syntax.program import Program, Symbol
from ouroboros.syntax.trees import dump

LOOKING_UP = re.compile(r"\b(Attribute|Import|ModuleNotFound|Name|Type)Error\b")
# How each way to replace an attribute is told that it need not exist.
NEED_NOT_EXIST = {"setattr": ("raising", False), "patch": ("create", True)}
NEED_NOT_EXIST["object"] = NEED_NOT_EXIST["patch"]


def departed(matching: Matching) -> list[Symbol]:
    """The private definitions that their old names no longer lead to."""
    private = (each for each in matching.gone if matching.old.is_private(*each))
    return [each for each in private if not matching.is_at_old_place(each)]


def followed(matching: Matching, tests: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files that had to be rewritten."""
    left, edits = departed(matching), {}
    modules = matching.old.files.keys() - matching.new.files.keys()
    words = {each.name for each in left} | {_last_part(matching.old, each) for each in modules}
    for path, text in tests.items():
        if any(word.encode() in text for word in words):
            with contextlib.suppress(source.Unreadable):
                tree = source.tree_of(source.decode(text), "exec")
                before = dump(tree)
                if dump(_Follower(matching, left, path, text).visit(tree)) != before:
                    edits[path] = ast.unparse(tree).encode()
    return edits


def excused(
    matching: Matching, tests: Mapping[str, bytes], parity: Parity, baseline: Baseline
) -> tuple[Parity, Baseline]:
    """Without the tests that fail only as they name something private that is not as it was."""
    gone = {each.name for each in departed(matching) if each not in matching.became}
    names = {name for name in gone if not _is_spelt(matching.new, name)} | _reshaped(matching)
    names |= {each.name for each in departed(matching) if each in matching.became}
    aside = {}
    for test, what in parity.regressions.items():
        text = tests.get(test.partition("::")[0], b"") if "::" in test else b""
        named = names & {*re.findall(r"\w+", what)}
        if named and LOOKING_UP.search(what) and (used := sorted(named & _words_of(test, text))):
            aside[test] = f"it uses the private `{used[0]}`, which is gone or is called otherwise"
    if not aside:
        return parity, baseline

    def rest(group: Any) -> tuple[str, ...]:
        return tuple(test for test in group if test not in aside)

    regressions = {test: parity.regressions[test] for test in rest(parity.regressions)}
    return parity.but(
        regressions=regressions, set_aside={**parity.set_aside, **aside}
    ), baseline.but(
        passing=rest(baseline.passing),
        set_aside={**baseline.set_aside, **aside},
        covering={unit: rest(group) for unit, group in baseline.covering.items()},
    )


def _reshaped(matching: Matching) -> set[str]:
    """The private functions that take other arguments now."""
    old, new = matching.old, matching.new
    return {
        each.node.name
        for path in matching.paths
        for name, each in old.definitions(path).items()
        if each.private and (now := new.definitions(path).get(name))
        if call_shape(each.node) != call_shape(now.node)
    }


def _words_of(test: str, text: bytes) -> set[str]:
    """All that its file spells, but for the imports and the other tests."""
    own = test.partition("[")[0].rpartition("::")[2]
    nodes: list[ast.AST] = []
    with contextlib.suppress(source.Unreadable):
        nodes.append(source.tree_of(source.decode(text), "exec"))
    for node in nodes:
        name = node.name if isinstance(node, source.FunctionNode) else ""
        if name == own or not (name.startswith("test") or isinstance(node, IMPORTS)):
            nodes += ast.iter_child_nodes(node)
    words = Mentions(nodes)
    return words.identifiers | {word for each in words.strings for word in re.findall(r"\w+", each)}


def _is_spelt(code: Code, name: str) -> bool:
    return any(code.spells(path, name) for path in code.paths_with(name))


def _last_part(code: Code, path: str) -> str:
    return code.module_name(path).rpartition(".")[2]


class _Follower(ast.NodeTransformer):
    def __init__(self, matching: Matching, left: list[Symbol], path: str, text: bytes) -> None:
        self.matching, self.left, self.path = matching, left, path
        self.program = Program({**matching.old.files, path: text}, matching.old.module_name)
        self.gone = {each.name for each in left if each not in matching.became}

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        """One name at a time. One that is gone fails only the tests that use it."""
        found: list[ast.stmt] = []
        for alias in node.names:
            name = alias.asname or alias.name
            meant = next(iter(self.program.candidates(self.path, name)), None)
            if meant and (home := self._home_of(meant)):
                module, own = home
                taken = [ast.alias(own or module, name)]
                found.append(ast.ImportFrom(module, taken, 0) if own else ast.Import(taken))
            else:
                found.append(ast.ImportFrom(node.module, [alias], node.level))
                if meant in self.left:
                    found[-1] = ast.Pass()
        kept = [alias for each in found for alias in getattr(each, "names", ())]
        return [node] if kept == node.names else found

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        meant = self.program.resolve(self.path, node)
        if meant and meant.name == node.attr and meant.qualname and (home := self._home_of(meant)):
            module = ast.parse(f"__import__({home[0]!r}, fromlist=['_'])", mode="eval").body
            return ast.Attribute(module, home[1], node.ctx)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        option, value = NEED_NOT_EXIST.get(last_name(node.func), ("", None))
        if not option or spelling(node.func) == "setattr":
            return node
        for text in (each for each in node.args[:2] if isinstance(each, ast.Constant)):
            module, _, name = str(text.value).rpartition(".")
            if home := self._home_of(Symbol(self.program.paths.get(module, ""), name)):
                text.value = ".".join(home)
            elif name in self.gone and all(each.arg != option for each in node.keywords):
                node.keywords.append(ast.keyword(option, ast.Constant(value)))
        return node

    def _home_of(self, symbol: Symbol) -> tuple[str, str] | None:
        """The module and the name under which it is found now, if that is another place."""
        matching, name = self.matching, self.matching.new.module_name
        if symbol.path and not symbol.qualname and symbol.path not in matching.new.files:
            pairs = matching.became.items()
            homes = {new.path for old, new in pairs if old.path == symbol.path}
            return (name(homes.pop()), "") if len(homes) == 1 else None
        if symbol in self.left and symbol in matching.became and not symbol.owner.qualname:
            return name(matching.now(symbol).path), matching.now(symbol).qualname
        return None
