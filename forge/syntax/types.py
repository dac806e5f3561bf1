"""The builtin type of an expression, where hints and literals settle it.

The types that tests happened to pass are not knowledge: no test passes a `sqlite3.Row`.
"""

import ast
from collections.abc import Callable

BUILTINS = ("bool", "int", "float", "str", "bytes", "list", "tuple", "set", "dict")
RESULTS = {
    **{name: name for name in BUILTINS},
    **dict.fromkeys(("isinstance", "issubclass", "hasattr", "callable", "any", "all"), "bool"),
    "len": "int",
    "ord": "int",
    "repr": "str",
    "chr": "str",
    "sorted": "list",
}
STRING_METHODS = {
    **dict.fromkeys(("lower", "upper", "strip", "lstrip", "rstrip", "replace", "join"), "str"),
    **dict.fromkeys(("startswith", "endswith", "isdigit", "isalpha", "isspace"), "bool"),
    **dict.fromkeys(("isalnum", "isupper", "islower"), "bool"),
    "format": "str",
    "split": "list",
    "splitlines": "list",
    "find": "int",
    "count": "int",
}
DISPLAYS = {
    ast.List: "list",
    ast.ListComp: "list",
    ast.Set: "set",
    ast.SetComp: "set",
    ast.Dict: "dict",
    ast.DictComp: "dict",
    ast.Tuple: "tuple",
    ast.JoinedStr: "str",
}
ALWAYS_BOOLEAN = (ast.Is, ast.IsNot, ast.In, ast.NotIn)
CLOSED_OVER_INTEGERS = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)


def hinted(hint: ast.expr | None) -> str | None:
    match hint:
        case ast.Name(name) | ast.Subscript(ast.Name(name)) if name in BUILTINS:
            return name
        case ast.Subscript(ast.Name("List" | "Dict" | "Set" | "Tuple" as name)):
            return name.lower()
    return None


def infer(
    node: ast.AST, of_name: Callable[[str], str | None], is_builtin: Callable[[str], bool]
) -> str | None:
    def common(*nodes: ast.AST) -> str | None:
        types = {infer(part, of_name, is_builtin) for part in nodes}
        return types.pop() if len(types) == 1 else None

    match node:
        case ast.Constant(value) if type(value).__name__ in BUILTINS:
            return type(value).__name__
        case ast.Name(name):
            return of_name(name)
        case ast.UnaryOp(ast.Not()):
            return "bool"
        case ast.UnaryOp(ast.USub(), operand) if common(operand) in ("int", "float"):
            return common(operand)
        case ast.BoolOp(_, values):
            return common(*values)
        case ast.IfExp(_, then, otherwise):
            return common(then, otherwise)
        case ast.Compare(left, operators, others):
            always = all(isinstance(operator, ALWAYS_BOOLEAN) for operator in operators)
            # NumPy's floats pass for `float`, and comparing them gives no `bool`.
            plain = {None, "float"}.isdisjoint(map(common, (left, *others)))
            return "bool" if always or plain else None
        case ast.BinOp(left, operator, right) if isinstance(operator, CLOSED_OVER_INTEGERS):
            return found if (found := common(left, right)) in ("int", "float", "str") else None
        case ast.Call(ast.Name(name)) if is_builtin(name):
            return RESULTS.get(name)
        case ast.Call(ast.Attribute(receiver, method)) if common(receiver) == "str":
            return STRING_METHODS.get(method)
    return DISPLAYS.get(type(node))


def holds_plain_values(hint: ast.expr | None) -> bool:
    """Whether a hint names its items, and no type but the builtin ones."""
    if not isinstance(hint, ast.Subscript):
        return False
    named = {node.id for node in ast.walk(hint) if isinstance(node, ast.Name)}
    return named <= {*BUILTINS, "List", "Tuple", "Literal", "Optional", "Union"}
