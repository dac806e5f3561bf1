"""What is known about a function's names. Where in doubt, nothing is."""

import ast
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from forge.syntax.types import hinted, infer
from ouroboros.syntax import source
from ouroboros.syntax.names import Mentions, bound_anywhere, bound_by, last_name, type_parameters

NESTED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
INTROSPECTION = {"locals", "vars", "eval", "exec", "dir", "_getframe", "currentframe"}
MAY_GIVE_SUBCLASSES = ("str", "repr", "bytes")
CONSUMERS = {"any", "all", "sum", "min", "max", "sorted", "list", "tuple", "set", "dict", "join"}


@dataclass(frozen=True)
class Surroundings:
    """The module around a function."""

    bound: frozenset[str]
    """Every name that is bound anywhere in it, and `*` after a star import."""
    words: frozenset[str]
    shared: frozenset[str]
    """The names that several of its functions bind."""
    rebound: frozenset[str]
    """Those that a function declares `global` or `nonlocal`."""
    methods: frozenset[str]
    """Those of undecorated methods that nothing assigns to."""
    aliases: Mapping[str, ast.expr]
    """Type aliases, and whatever else looks like one."""
    type_parameters: frozenset[str]
    """Those of all its functions and classes. A helper does not see them."""
    has_room_above: bool = False
    """Whether a constant may stand just above the function: no comment is there."""

    @staticmethod
    @functools.lru_cache(maxsize=8)
    def of(text: str) -> "Surroundings":
        module = source.shared_tree(text)
        functions = source.functions(module).values()
        binders = Counter(name for each in functions for name in bound_anywhere(each.node))
        shared = frozenset(name for name, count in binders.items() if count > 1)
        nodes = list(ast.walk(module))
        declared = (node for node in nodes if isinstance(node, ast.Global | ast.Nonlocal))
        assigned = Mentions(nodes).attributes_written
        methods = [f.node for f in functions if f.classes]
        decorated = {node.name for node in methods if node.decorator_list}
        return Surroundings(
            bound=frozenset(bound_anywhere(module)),
            words=frozenset(re.findall(r"\w+", text)),
            shared=shared,
            rebound=frozenset(name for node in declared for name in node.names),
            methods=frozenset(node.name for node in methods) - decorated - assigned,
            type_parameters=frozenset(name for node in nodes for name in type_parameters(node)),
            aliases={
                name: node.value
                for node in module.body
                if isinstance(node, ast.Assign) and isinstance(node.value, ast.Subscript)
                if (name := bound_by(node.targets[0]))
            },
        )


class Scope:
    def __init__(
        self,
        function: source.FunctionNode,
        module: Surroundings,
        outer: "Scope | None" = None,
        trusts_hints: bool = True,
    ) -> None:
        self.trusts_hints = trusts_hints
        self.function = function
        self.module = module
        self.outer = outer
        self._nodes = [node for statement in function.body for node in ast.walk(statement)]
        self.uses = Counter(node.id for node in self._nodes if isinstance(node, ast.Name))
        self.parameters = {a.arg: a for a in ast.walk(function.args) if isinstance(a, ast.arg)}
        self._inferring: set[str] = set()

    @functools.cached_property
    def locals(self) -> set[str]:
        own = {name for node in own_nodes(self.function.body) if (name := bound_by(node))}
        return (own | self.parameters.keys()) - self.declared

    @functools.cached_property
    def declared(self) -> set[str]:
        found = (node for node in self._nodes if isinstance(node, ast.Global | ast.Nonlocal))
        return {name for node in found for name in node.names}

    @functools.cached_property
    def introspects(self) -> bool:
        calls = (node for node in self._nodes if isinstance(node, ast.Call))
        return any(
            last_name(call.func) in INTROSPECTION
            and not (last_name(call.func) in ("vars", "dir") and call.args)
            for call in calls
        )

    @functools.cached_property
    def captured(self) -> set[str]:
        """Names that code which runs later can read."""
        calls = (node for node in self._nodes if isinstance(node, ast.Call))
        consumed = {
            argument for c in calls if last_name(c.func) in CONSUMERS for argument in c.args
        }
        lazy = (n for n in self._nodes if isinstance(n, (*NESTED, ast.GeneratorExp)))
        closures = (n for n in lazy if not (n in consumed and isinstance(n, ast.GeneratorExp)))
        return {n.id for closure in closures for n in ast.walk(closure) if isinstance(n, ast.Name)}

    def is_private(self, name: str) -> bool:
        """A local variable that only this function's own statements can see."""
        return name in self.locals and name not in self.captured and not self.introspects

    def is_steady(self, name: str) -> bool:
        """Whether no call can give a name another value."""
        return name not in self.module.rebound

    def is_fixed(self, name: str) -> bool:
        """A parameter, here or of a function around this one, that is never assigned to."""
        if name in self.locals:
            return self._bindings[name] == [self.parameters.get(name)]
        return name not in self.declared and self.outer is not None and self.outer.is_fixed(name)

    def hint_of(self, node: ast.AST) -> ast.expr | None:
        """The hint of a parameter that is never assigned to, or of an item of such a list."""
        hint = None
        match node:
            case ast.Name(name) if name not in self.locals:
                hint = self.outer.hint_of(node) if self.outer else None
            case ast.Name(name) if self._bindings[name] == [parameter := self.parameters.get(name)]:
                regular = parameter and parameter not in self._irregular_parameters
                hint = parameter.annotation if parameter and regular else None
            case ast.Subscript(owner, ast.Constant() | ast.Name()):
                whole = self.hint_of(owner)
                if isinstance(whole, ast.Subscript) and hinted(whole) == "list":
                    hint = whole.slice
        return self.module.aliases.get(hint.id, hint) if isinstance(hint, ast.Name) else hint

    def always_holds(self, name: str, *kinds: type[ast.expr]) -> bool:
        """Whether a local variable is only ever assigned expressions of these kinds."""
        return name in self.locals and all(
            isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, kinds)
            for node in self._bindings[name]
        )

    def is_builtin(self, name: str) -> bool:
        return not self.module.bound & {name, "*"}

    def stays_in_its_loops(self, name: str) -> bool:
        """Whether every read of a loop variable is inside the one loop that set it."""
        return self.is_private(name) and not any(_leaks(s, name, False) for s in self.function.body)

    def type_of(self, node: ast.AST) -> str | None:
        """The builtin type that an expression is known to have, from hints and literals."""
        return infer(node, self._type_of_name, self._gives_its_type)

    @functools.cached_property
    def exact(self) -> "Scope":
        """The same scope, knowing only the types that cannot be a subclass's."""
        return Scope(self.function, self.module, trusts_hints=False)

    def _gives_its_type(self, name: str) -> bool:
        return self.is_builtin(name) and (self.trusts_hints or name not in MAY_GIVE_SUBCLASSES)

    def _type_of_name(self, name: str) -> str | None:
        if name not in self.locals:
            return self.outer._type_of_name(name) if self.outer and self.is_fixed(name) else None
        if name in self._inferring:
            return None
        self._inferring.add(name)
        try:
            types = {self._type_bound(node) for node in self._bindings[name]}
        finally:
            self._inferring.discard(name)
        return types.pop() if len(types) == 1 else None

    def _type_bound(self, node: ast.AST) -> str | None:
        match node:
            case ast.arg(_, hint) if node not in self._irregular_parameters:
                return hinted(hint) if self.trusts_hints else None
            case ast.Assign(value=value):
                return self.type_of(value)
            case ast.AnnAssign(annotation=hint) if self.trusts_hints:
                return hinted(hint)
            case ast.AnnAssign(value=given) if given:
                return self.type_of(given)
            case ast.AugAssign(op=ast.Add() | ast.Sub() | ast.Mult(), value=value):
                return self.type_of(value)
            case ast.For(iter=ast.Call(ast.Name("range"))) if self.is_builtin("range"):
                return "int"
        return None

    @functools.cached_property
    def _irregular_parameters(self) -> set[ast.arg | None]:
        """Those whose hint is not their type: `*args: int`, and `limit: int = None`."""
        args = self.function.args
        positional = reversed([*args.posonlyargs, *args.args])
        defaults = [
            *zip(positional, reversed(args.defaults), strict=False),
            *zip(args.kwonlyargs, args.kw_defaults, strict=True),
        ]
        optional = {a for a, d in defaults if isinstance(d, ast.Constant) and d.value is None}
        return {args.vararg, args.kwarg, *optional}

    @functools.cached_property
    def _bindings(self) -> dict[str, list[ast.AST]]:
        """The statement that binds a bare name, else the node that does."""
        owners: dict[ast.AST, ast.AST] = {}
        for node in self._nodes:
            if isinstance(node, ast.Assign):
                owners |= dict.fromkeys(node.targets, node)
            elif isinstance(node, ast.AnnAssign | ast.AugAssign | ast.For):
                owners[node.target] = node
        found = defaultdict(list)
        for node in (*self.parameters.values(), *self._nodes):
            if name := bound_by(node):
                found[name].append(owners.get(node, node))
        return found


def own_nodes(nodes: list[ast.stmt] | list[ast.AST]) -> Iterator[ast.AST]:
    """Like `ast.walk`, but not into scopes of their own."""
    for node in nodes:
        yield node
        if not isinstance(node, NESTED + COMPREHENSIONS):
            yield from own_nodes(list(ast.iter_child_nodes(node)))


def _leaks(node: ast.AST, name: str, inside: bool) -> bool:
    def binds(target: ast.AST) -> bool:
        return name in bound_anywhere(target)

    match node:
        case ast.For(target, iterable, body, orelse) if binds(target):
            outside = any(_leaks(part, name, False) for part in (iterable, *orelse))
            return inside or outside or any(_leaks(part, name, True) for part in body)
        case ast.Name(found, context):
            return found == name and not inside and not isinstance(context, ast.Store)
        case ast.AugAssign(ast.Name(found)) if found == name and not inside:
            return True
    if isinstance(node, COMPREHENSIONS) and binds(node.generators[0].target):
        return _leaks(node.generators[0].iter, name, inside)
    return any(_leaks(child, name, inside) for child in ast.iter_child_nodes(node))
