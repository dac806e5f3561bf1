"""Taking a function out of a commit that changes other things beside it.

The prover wants two modules that differ only in the bodies of functions. Docstrings, annotations
and the declarations that the function does not name have obligations of their own, so they are left
out of both.
"""

import ast
import copy
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

from ouroboros.syntax.names import IMPORTS, Mentions, bindings_in, parameters
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.source import functions as functions_in
from ouroboros.syntax.trees import IDLE, all_statements, copied, dump, header_only, is_docstring


def without_the_unrelated(
    old: ast.Module, new: ast.Module, names: Collection[str]
) -> tuple[ast.Module, ast.Module]:
    """`names` are those of the function and its changed helpers, and all that these mention."""
    ours, theirs = _undescribed(old), _undescribed(new)
    names = _with_what_shapes_them({*names}, ours, theirs)
    return _related(ours, theirs, names), _related(theirs, ours, names)


def _with_what_shapes_them(names: set[str], *modules: ast.Module) -> set[str]:
    """What their variables and classes are made from, and all that may fill a hoisted table."""
    declarations = [(node, _bound(node)) for each in modules for node in _declarations(each)]
    before, after = (
        {name for n in _declarations(each) if isinstance(n, ast.Assign) for name in _bound(n)}
        for each in modules
    )
    hoisted = names & (before ^ after)
    for node, bound in declarations if hoisted else ():
        if hoisted & Mentions.of(node).names:
            names |= bound
    waiting = [each for each in declarations if not isinstance(each[0], FunctionNode)]
    while reached := [each for each in waiting if each[1] & names]:
        waiting = [each for each in waiting if each not in reached]
        for node, _ in reached:
            parts = _declarations(node) if isinstance(node, ast.ClassDef) else [node]
            names |= Mentions.of(*(n for n in parts if not isinstance(n, FunctionNode))).names
    return names


def _bound(node: ast.stmt) -> set[str]:
    return {*bindings_in(ast.Module([header_only(node)], []))}  # type: ignore[list-item]


def with_parameters(module: ast.Module, qualname: str, names: Mapping[str, str]) -> ast.Module:
    """With other `names` for some of a function's parameters, which nothing inside it binds."""
    renamed: ast.Module = copied(module)
    function = functions_in(renamed)[qualname].node
    for parameter in parameters(function):
        parameter.arg = names.get(parameter.arg, parameter.arg)
    for node in (each for statement in function.body for each in ast.walk(statement)):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return renamed


@lru_cache(maxsize=8)
def _undescribed(module: ast.Module) -> ast.Module:
    bare: ast.Module = copied(module)
    functions = [each for each in all_statements(bare) if isinstance(each, FunctionNode)]
    inner = {node for each in functions for node in all_statements(each) if node is not each}
    for function in functions:
        given = (each for each in ast.walk(function.args) if isinstance(each, ast.arg))
        for holder, field in ((function, "returns"), *((each, "annotation") for each in given)):
            if function not in inner or hasattr(getattr(holder, field), IDLE):
                setattr(holder, field, None)
        if function not in inner and is_docstring(function.body[0]):
            function.body[0] = ast.copy_location(ast.Pass(), function.body[0])
    return bare


def _related(holder: Any, other: Any, names: Collection[str]) -> Any:
    theirs = [*_declarations(other)]
    shared, classes = {*map(_key, theirs)}, {c.name: c for c in theirs if type(c) is ast.ClassDef}
    kept = copy.copy(holder)
    kept.body = []
    for node in _declarations(holder):
        bound = _bound(node)
        if isinstance(node, ast.ClassDef) and node.name in classes:
            kept.body.append(_related(node, classes[node.name], names))
        elif _key(node) in shared or not bound or "*" in bound or not bound.isdisjoint(names):
            kept.body.append(node)
    return kept


def _declarations(holder: Any) -> Iterator[ast.stmt]:
    """An import of several names is taken apart."""
    for node in holder.body:
        match node:
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                for alias in aliases:
                    single = copy.copy(node)
                    single.names = [alias]
                    yield single
            case ast.AnnAssign(target, _, value):
                yield from [ast.copy_location(ast.Assign([target], value), node)] if value else []
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.If(
                ast.Name("TYPE_CHECKING") | ast.Attribute(_, "TYPE_CHECKING"), body, []
            ) if all(isinstance(each, IMPORTS) for each in body):
                pass
            case _:
                yield node


def _key(node: ast.stmt) -> str:
    return dump(header_only(node) if isinstance(node, FunctionNode) else node)
