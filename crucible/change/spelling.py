"""One spelling for what Python lets people write in two ways.

Both versions are read through this before anything is compared, so that modernising code is no
change at all. Each rewriting here gives the same behaviour on every Python that the project
supports, and keeps the lines where they are:

- a branch for a Python that is no longer supported is left out;
- `super(Class, self)` is `super()`;
- `cast(Type, value)` is its value;
- `"{} items".format(count)` is an f-string.
"""

import ast
import builtins
import operator
import re
import string
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ouroboros.syntax.names import Scope, bindings_in, bound_anywhere, dotted, spelling
from ouroboros.syntax.outline import outline_of
from ouroboros.syntax.source import FunctionNode

MAY_BE_RESPELT = re.compile(rb"""version_info|super\(\s*\w|cast\(|["')]\s*\.format\(""")
BINDING = (ast.Import, ast.ImportFrom, ast.Assign, ast.ClassDef)
NEWEST = (3, 99, 0)
ORDERINGS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}


@dataclass(frozen=True)
class Spelling:
    oldest: tuple[int, int] = (3, 0)
    """The first Python that the challenger supports."""

    def __call__(self, module: ast.Module, content: bytes) -> None:
        if MAY_BE_RESPELT.search(content):
            _Respeller(module, self.oldest).visit(module)


class _Respeller(ast.NodeTransformer):
    def __init__(self, module: ast.Module, oldest: tuple[int, int]) -> None:
        self.module, self.oldest = module, oldest
        self.outline = outline_of(module)
        self.around: list[Any] = []
        """The scopes that hold the present node."""

    @cached_property
    def bound(self) -> Counter[str]:
        return bound_anywhere(self.module)

    def generic_visit(self, node: Any) -> Any:
        is_scope = hasattr(node, "generators") or isinstance(
            node, FunctionNode | ast.Lambda | ast.ClassDef
        )
        filled = [name for name in ("body", "finalbody") if getattr(node, name, None)]
        self.around += [node] if is_scope else []
        super().generic_visit(node)
        self.around = self.around[:-1] if is_scope else self.around
        for name in (each for each in filled if not getattr(node, each)):
            setattr(node, name, [ast.copy_location(ast.Pass(), node)])
        return node

    def visit_If(self, node: ast.If) -> Any:
        holds = self._on_every_python(node.test)
        kept, dead = (node.body, node.orelse) if holds else (node.orelse, node.body)
        if holds is None or self._shapes_its_function(dead):
            return self.generic_visit(node)
        return super().generic_visit(ast.Module(kept, [])).body  # type: ignore[attr-defined]

    def _shapes_its_function(self, dead: list[ast.stmt]) -> bool:
        """Code that never runs still makes a generator, or a name local or shared."""
        if not any(isinstance(each, FunctionNode) for each in self.around):
            return False
        scope, function = Scope(ast.Module(dead, [])), Scope(self.around[-1])
        is_only_there = any(function.bound[name] == n for name, n in scope.bound.items())
        return scope.yields or is_only_there or len(self.around) > 2 or bool(scope.globals)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        holds = self._on_every_python(node.test)
        dead = ast.Expr(node.orelse if holds else node.body)
        if holds is None or self._shapes_its_function([dead]):
            return self.generic_visit(node)
        return self.visit(node.body if holds else node.orelse)

    def _on_every_python(self, test: ast.expr) -> bool | None:
        """What a condition gives, if that is the same on all that are supported."""
        match test:
            case ast.Name(name) if name in self.outline.values and name.isupper():
                value = self.outline.values[name]
                is_a_flag = isinstance(value, ast.Compare) and self.bound[name] == 1
                return self._on_every_python(value) if is_a_flag else None
            case ast.UnaryOp(ast.Not(), operand):
                return None if (holds := self._on_every_python(operand)) is None else not holds
            case ast.BoolOp(kind, [first, *_]):
                decides = isinstance(kind, ast.Or)
                return decides if self._on_every_python(first) is decides else None
            case ast.Compare(version, [how], [ast.Tuple() | ast.Constant() as limit]):
                return self._compared(version, how, limit)
        return None

    def _compared(self, version: ast.expr, how: ast.cmpop, limit: ast.expr) -> bool | None:
        """An ordering is the same in between if it is at both ends."""
        whole = dotted(getattr(version, "value", version), self.outline.origins)
        if "sys.version_info" not in (whole, dotted(version, self.outline.origins)):
            return None
        part = ast.unparse(version).rpartition("version_info")[2]
        ends = [(*each, "final") for each in ((*self.oldest, 0), NEWEST)]
        try:
            wanted = ast.literal_eval(limit)
            if part in ("[0]", ".major") and isinstance(how, ast.Eq):
                return bool(wanted == NEWEST[0])
            given: Any = {"": ends, "[:2]": [e[:2] for e in ends], "[0]": [3], ".major": [3]}
            answers = {ORDERINGS[type(how)](each, wanted) for each in given[part]}
        except (KeyError, TypeError, ValueError):
            return None
        return answers.pop() if len(answers) == 1 else None

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Name("super"), [ast.Name(kind), ast.Name(own)], []):
                node.args = [] if self._are_implied(kind, own) else node.args
            case ast.Call(ast.Attribute(ast.Constant(str(form)), "format")):
                return _f_string(form, node) or node
            case ast.Call(function, [kind, value], []) if not isinstance(value, ast.Starred):
                if dotted(function, self.outline.origins) == "typing.cast" and self._exists(kind):
                    return value
        return node

    def _are_implied(self, kind: str, own: str) -> bool:
        """A decorator may put another class under that name."""
        match self.around:
            case [ast.ClassDef(name, decorator_list=[]), ast.FunctionDef() as method]:
                first = [each.arg for each in (*method.args.posonlyargs, *method.args.args)][:1]
                is_steady = self.bound[kind] == Scope(method).bound[own] == 1
                return name == kind and first == [own] and is_steady
        return False

    def _exists(self, kind: ast.expr) -> bool:
        """Whether a type is sure to be there at run time, and not only for checkers."""
        names = (each.id for each in ast.walk(kind) if isinstance(each, ast.Name))
        is_plain = not any(map(_may_fail, ast.walk(kind)))
        earlier = (each for each in self.module.body if (each.end_lineno or 0) < kind.lineno)
        known = bindings_in(ast.Module([s for s in earlier if isinstance(s, BINDING)], []))
        return is_plain and all(
            self.bound[name] == 1 if name in known else name in self._builtins for name in names
        )

    @cached_property
    def _builtins(self) -> set[str]:
        return vars(builtins).keys() - self.bound


def _may_fail(part: ast.AST) -> bool:
    """A module may lack an attribute, and many classes take a subscript only for checkers."""
    if isinstance(part, ast.Subscript):
        return spelling(part.value) not in ("list", "dict", "set", "frozenset", "tuple", "type")
    return isinstance(part, ast.Call | ast.BinOp | ast.Attribute)


def _fits_a_field(value: ast.expr, is_first: bool) -> bool:
    """Before Python 3.12, a field cannot hold every text."""
    awkward = (ast.Constant, ast.JoinedStr, ast.Starred)
    is_plain = not any(isinstance(each, awkward) for each in ast.walk(value))
    return bool(spelling(value)) or (is_first and is_plain)


def _f_string(form: str, call: ast.Call) -> ast.JoinedStr | None:
    """Only where each argument is used once and in order, and none can change an earlier one."""
    given: dict[object, ast.expr] = dict(enumerate(call.args))
    given |= {each.arg: each.value for each in call.keywords}
    parts: list[ast.expr] = []
    used: list[object] = []
    try:
        pieces = [*string.Formatter().parse(form)]
    except ValueError:
        return None
    for text, name, specifier, conversion in pieces:
        if text and parts and isinstance(parts[-1], ast.Constant):
            text = f"{parts.pop().value}{text}"  # type: ignore[attr-defined]
        parts += [ast.Constant(text)] if text else []
        if name is not None:
            used.append(int(name) if name.isdecimal() else name or len(used))
            value = given.get(used[-1])
            if "{" in (specifier or "") or not (value and _fits_a_field(value, len(used) == 1)):
                return None
            how = ast.JoinedStr([ast.Constant(specifier)]) if specifier else None
            flag = ord(conversion) if conversion else -1
            parts.append(ast.copy_location(ast.FormattedValue(value, flag, how), value))
    names = [name for _, name, _, _ in pieces if name is not None]
    is_mixed = "" in names and any(map(str.isdecimal, names))  # which `format` refuses
    if used != [*given] or is_mixed or any(each[3] not in (None, *"rsa") for each in pieces):
        return None
    return ast.fix_missing_locations(ast.copy_location(ast.JoinedStr(parts), call))
