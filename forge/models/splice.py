"""Putting a model's code where the unit was."""

import ast
from itertools import takewhile

import libcst as cst
from libcst import matchers

from forge.brief import Brief
from forge.document import WRAPPER, Excerpt, functions_in, indent_of
from forge.syntax.blocks import body
from forge.syntax.nodes import Block
from forge.taste.style import Style
from ouroboros.syntax import source


def spliced(brief: Brief, code: str, style: Style) -> str:
    """The new text of the file. Raises `source.Unreadable` if the code is not the unit."""
    code = code.replace("\r\n", "\n").strip("\n").rstrip() + "\n"
    if not brief.unit.qualname:
        if not functions_in(code):
            raise source.Unreadable("holds no function")
        return code
    text = brief.document.text
    excerpt, function = (
        Excerpt.of(text, brief.unit.qualname),
        functions_in(text)[brief.unit.qualname],
    )
    statements, beside = _statements(code, function)
    if not any(_is_unit(statement, function) for statement in statements):
        raise source.Unreadable(f"does not define {function.node.name}")
    # Models repeat the imports and the neighbours that they were shown.
    present = {
        ast.dump(node) for node in ast.walk(source.parse(text)) if isinstance(node, ast.stmt)
    }
    own: list[cst.BaseStatement] = []
    above: list[cst.BaseStatement] = []
    for statement in (*beside, *statements):
        (node, *_) = source.parse(_code([statement], "", style)).body
        if _is_unit(statement, function):
            own.append(statement)
        elif ast.dump(node) in present or not _is_definition(node):
            continue
        elif statement in statements and isinstance(node, source.FunctionNode):
            (own if not function.classes or _is_method(node) else above).append(statement)
        else:
            above.append(statement)
    own[0] = own[0].with_changes(leading_lines=())
    new = excerpt.above + _code(own, excerpt.indent, style) + excerpt.below
    return _with_definitions(new, function.first_line, above, style) if above else new


def _statements(code: str, function: source.Function) -> tuple[Block, Block]:
    """Those beside the unit in the answer, and those outside its class if that is shown too."""
    indented = bool(indent_of(code))
    source.parse(WRAPPER + code if indented else code)
    try:
        module = cst.parse_module(WRAPPER + code if indented else code)
    except (cst.ParserSyntaxError, RecursionError) as error:
        raise source.Unreadable("does not parse") from error
    for holder in module.body:
        if isinstance(holder, cst.ClassDef) and holder.name.value in ("_", *function.classes):
            return body(holder), [other for other in module.body if other is not holder]
    return module.body, []


def _is_unit(statement: cst.BaseStatement, function: source.Function) -> bool:
    return isinstance(statement, cst.FunctionDef) and statement.name.value == function.node.name


def _is_definition(node: ast.stmt) -> bool:
    """Examples of use are left out."""
    kinds = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    match node:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name.startswith("_") or name.isupper()
    return isinstance(node, kinds)


def _is_method(node: source.FunctionNode) -> bool:
    first = [argument.arg for argument in node.args.args[:1]]
    return first in (["self"], ["cls"]) or "staticmethod" in map(ast.unparse, node.decorator_list)


def _code(statements: Block, indent: str, style: Style) -> str:
    """LibCST indents it, as the inside of a string must not move."""
    if not indent:
        return cst.Module(statements, default_indent=style.indent).code  # type: ignore[arg-type]
    statements = [_with_bare_blank_lines(statement) for statement in statements]
    holder = cst.ClassDef(cst.Name("_"), cst.IndentedBlock(statements, indent=indent))
    return cst.Module([holder], default_indent=style.indent).code.removeprefix(WRAPPER)


def _with_bare_blank_lines(statement: cst.BaseStatement) -> cst.BaseStatement:
    blank = matchers.EmptyLine(comment=None)
    bare = matchers.replace(statement, blank, cst.EmptyLine(indent=False))
    return cst.ensure_type(bare, type(statement))


def _with_definitions(text: str, row: int, definitions: Block, style: Style) -> str:
    """Imports go after the file's own, and the rest above the function or class at `row`."""
    lines, module = source.lines_of(text), source.parse(text)
    codes = [_code([node.with_changes(leading_lines=())], "", style) for node in definitions]
    imports = [code for code in codes if code.startswith(("import ", "from "))]
    earlier = [node for node in module.body if (node.end_lineno or 0) < row]
    at = (earlier[-1].end_lineno or 0) if earlier else 0
    others = [code for code in codes if code not in imports]
    lines[at:at] = [f"\n\n{code}" if at else f"{code}\n\n" for code in others]
    heading = takewhile(lambda n: isinstance(n, ast.Import | ast.ImportFrom | ast.Expr), earlier)
    top = max((node.end_lineno or 0 for node in heading), default=0)
    lines[top:top] = imports if top or not imports else [*imports, "\n\n"]
    return "".join(lines)
