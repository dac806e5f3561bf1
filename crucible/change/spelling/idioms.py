"""Reading an older idiom as the newer one."""

import ast
import string
from typing import Any

from crucible.change.spelling.respeller import Respeller
from ouroboros.syntax.names import Scope, spelling
from ouroboros.syntax.trees import copied

NOW_BUILTIN = {
    "io.open": "open",
    **dict.fromkeys(("builtins.IOError", "builtins.EnvironmentError", "os.error"), "OSError"),
    **dict.fromkeys(("socket.error", "select.error"), "OSError"),
}
READING = {f"builtins.{name}" for name in ("len", "str", "repr", "type")}
AWKWARD_IN_A_FIELD = (ast.JoinedStr, ast.Starred, ast.Yield, ast.Await, ast.NamedExpr, ast.Lambda)


class Idioms(Respeller):
    words = (
        rb"\(object\)|super\(\s*\w|\.format\(|range\(0,|str\([\'\"]"
        rb"|io\.open|(IO|Environment)Error|\.error\b(?!\()"
    )

    def visit_Name(self, node: ast.Name | ast.Attribute) -> Any:
        may_be_old = spelling(node).endswith(("open", "Error", ".error"))
        name = NOW_BUILTIN.get(self.file.origin(node)) if may_be_old else None
        is_builtin = name and self.file.origin(ast.Name(name)) == f"builtins.{name}"
        if name and is_builtin and isinstance(node.ctx, ast.Load):
            return ast.copy_location(ast.Name(name, node.ctx), node)
        return self.generic_visit(node)

    visit_Attribute = visit_Name

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        if [*map(spelling, node.bases)] == ["object"] and self.file.origin(
            node.bases[0]
        ) == "builtins.object":
            node.bases = []
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Name("super"), [ast.Name(kind), ast.Name(own)], []):
                node.args = [] if self._are_implied(kind, own) else node.args
            case ast.Call(ast.Name("range") as name, [ast.Constant(0) as start, stop], []):
                is_plain = type(start.value) is int and not isinstance(stop, ast.Starred)
                node.args = (
                    [stop] if is_plain and self.file.origin(name) == "builtins.range" else node.args
                )
            case ast.Call(ast.Name("str") as name, [ast.Constant(str()) as text], []):
                return text if self.file.origin(name) == "builtins.str" else node
            case ast.Call(ast.Attribute(ast.Constant(str(form)), "format")):
                given = [*node.args, *(each.value for each in node.keywords)]
                # An f-string has formatted one field before it evaluates the next.
                if all(map(_fits_a_field, given)) and all(map(self._only_reads, given[1:])):
                    return _f_string(form, node) or node
        return node

    def _are_implied(self, kind: str, own: str) -> bool:
        """A decorator may put another class under that name."""
        match self.around:
            case [ast.ClassDef(name, decorator_list=[]), ast.FunctionDef() as method]:
                first = [each.arg for each in (*method.args.posonlyargs, *method.args.args)][:1]
                is_steady = self.file.bound[kind] == Scope(method).bound[own] == 1
                return name == kind and first == [own] and is_steady
        return False

    def _only_reads(self, value: ast.expr) -> bool:
        calls = (each for each in ast.walk(value) if isinstance(each, ast.Call))
        has_loop = any(isinstance(each, ast.comprehension) for each in ast.walk(value))
        return not has_loop and all(self.file.origin(each.func) in READING for each in calls)


def _fits_a_field(value: ast.expr) -> bool:
    """Before Python 3.12, a field cannot hold every text."""
    has_escapes = "\\" in (text := ast.unparse(value)) or '"' in text
    return not has_escapes and not any(isinstance(n, AWKWARD_IN_A_FIELD) for n in ast.walk(value))


def _f_string(form: str, call: ast.Call) -> ast.JoinedStr | None:
    """Only where each argument is used."""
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
            if "{" in (specifier or "") or not value:
                return None
            how = ast.JoinedStr([ast.Constant(specifier)]) if specifier else None
            flag = ord(conversion) if conversion else -1
            parts.append(ast.copy_location(ast.FormattedValue(copied(value), flag, how), value))
    names = [name for _, name, _, _ in pieces if name is not None]
    is_mixed = "" in names and any(map(str.isdecimal, names))  # which `format` refuses
    # Only a variable can be read twice, and only a dotted name out of turn.
    is_in_turn = used == [*given] or ({*used} == {*given} and all(map(spelling, given.values())))
    is_read_twice = any(used.count(k) > 1 and type(v) is not ast.Name for k, v in given.items())
    if (
        not is_in_turn
        or is_read_twice
        or is_mixed
        or any(each[3] not in (None, *"rsa") for each in pieces)
    ):
        return None
    return ast.fix_missing_locations(ast.copy_location(ast.JoinedStr(parts), call))
