"""Lowering, fourth part: calls, closures, and the helpers that only one version has.

Such a helper is inlined: its arguments become slots of the caller's stack, and its `return` a jump.
So an extracted function gives the same events as the code that it came from. Making a closure is
an event, and the bodies of the two closures are then proved alike in their turn.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from crucible.proof.assumptions import Assumption, Kind
from crucible.proof.library import Library
from crucible.proof.limits import Refused
from crucible.proof.module import words_in
from crucible.proof.opcodes import Op
from crucible.proof.program import Label, Region
from crucible.proof.values import OBJECT
from crucible.proof.variables import ProofSubject
from ouroboros.syntax.names import (
    Closure,
    Mentions,
    annotations,
    bindings_in,
    defaults,
    inner_parts,
    is_mangled,
    parameters,
)
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import walk

CLASS_METHODS = ("__new__", "__init_subclass__", "__class_getitem__")
"""Their first parameter is the class, without a decorator."""
DEEPEST_HELPERS = 6
"""Also what ends the inlining of a helper that calls itself."""


@dataclass(frozen=True)
class ClosureCode:
    """The code of a closure. Two are equal if their headers are: their bodies need a proof."""

    header: tuple[object, ...]
    subject: ProofSubject | None = field(compare=False)


class Calls(Library):
    def body(self, statements: Sequence[ast.stmt]) -> None:
        """Of a function: it ends by returning."""
        raise NotImplementedError

    def call(self, node: ast.Call, variable: str) -> None:
        function, arguments = node.func, [*node.args, *(each.value for each in node.keywords)]
        keywords = tuple(each.arg for each in node.keywords)
        starred = None in keywords or any(isinstance(each, ast.Starred) for each in node.args)
        if self.known_call(node, variable) or (not starred and self._inlined(node)):
            return
        if getattr(function, "attr", "") == "query" and "@" in ast.dump(node):
            raise Refused("a data frame's query may read variables")
        self.value(function)
        if starred:
            self.one_by_one(arguments, (len(arguments), keywords))
        else:
            self.values(*arguments)
        self.perform(Op.CALL_WITH_STARS if starred else Op.CALL, 1 + len(arguments), keywords)

    def closure(self, node: Closure) -> None:
        depth, free = self.depth, sorted(self.module.names_in(node).free)
        if self.scope.function is not self.root.function and not self._may_move(node, free):
            raise Refused("a helper makes a closure")
        if isinstance(node, ast.GeneratorExp):
            if any(words_in(each) & self.outline.extra_names for each in inner_parts(node)):
                raise Refused("a generator expression uses what only one version has")
            self.iterate(node.generators[0].iter, bool(node.generators[0].is_async))
            loops = tuple((loop.is_async, len(loop.ifs)) for loop in node.generators)
            header: object = loops, tuple(map(ast.dump, inner_parts(node)))
        else:
            self.values(*defaults(node))
            if not self.module.postpones_annotations:
                self.values(*annotations(node))
            header = ast.dump(node.args)
        homes = [(name, home) for name in free if (home := self.home_of(name))]
        for name, home in homes:
            self.copy(home.slots[name])
        shared = tuple((name, name in home.cells) for name, home in homes)
        outer = tuple(name for name in free if self.is_outer(name))
        subject = None
        if not isinstance(node, ast.GeneratorExp):
            subject = replace(self.subject, node=node, outer=frozenset((*dict(shared), *outer)))
        code = ClosureCode((type(node), header, shared, outer, self.scope.nesting), subject)
        self.perform(Op.MAKE_CLOSURE, self.depth - depth, code, (OBJECT,), raises=False)

    def _may_move(self, node: Closure, free: Sequence[str]) -> bool:
        """Whether a helper's closure means what it would in the caller. A `def` shows its home."""
        shares_a_cell = any(name in home.cells for name in free if (home := self.home_of(name)))
        is_mangling = any(map(is_mangled, Mentions.of(node).identifiers))
        is_bound_to_class = is_mangling or not {"super", "__class__"}.isdisjoint(free)
        hides = not self.outer.isdisjoint(free)
        return not (isinstance(node, FunctionNode) or shares_a_cell or is_bound_to_class or hides)

    def _inlined(self, node: ast.Call) -> bool:
        match node.func:
            case ast.Name(name) if name in self.outline.extra_names and self.is_global(name):
                helper = self.extra(name)
                if not isinstance(helper, ast.FunctionDef) or helper.decorator_list:
                    raise Refused(f"{name} is not a plain function")
                self._inline(helper, node.args, node.keywords, "")
            case ast.Attribute(ast.Name() as receiver, name) if name in self.outline.extra_names:
                helper = self._method(receiver.id, name)
                qualname = ".".join((*self.subject.holder.classes, name))
                self.assumptions.add(Assumption(Kind.METHOD, qualname))
                given = [] if _decorators(helper) == ["staticmethod"] else [receiver]
                self._inline(helper, [*given, *node.args], node.keywords, self.scope.owner)
            case _:
                return False
        return True

    def _method(self, receiver: str, name: str) -> ast.FunctionDef:
        """The new method that `self.name` is sure to find, unless a subclass overrides it."""
        caller, holder = self.scope.function, self.module.class_of(self.subject.holder)
        home = self.home_of(receiver)
        if self.subject.tier and holder and caller in holder.body and _is_plain(holder):
            assert isinstance(caller, FunctionNode)
            first = [each.arg for each in (*caller.args.posonlyargs, *caller.args.args)][:1]
            steady = home and not home.parent and receiver not in home.cells
            is_self = steady and first == [receiver] and self.scope.names.bound[receiver] == 1
            kind = ["classmethod"] if caller.name in CLASS_METHODS else _decorators(caller)
            methods = (each for each in holder.body if self.outline.extras.get(each) == name)
            helper = next(methods, None)
            alone = bindings_in(holder)[name] == 1 and self._is_never_assigned(name)
            if is_self and alone and isinstance(helper, ast.FunctionDef):
                own = [] if kind == ["property"] else kind
                if own in ([], ["classmethod"]) and _decorators(helper) in (own, ["staticmethod"]):
                    return helper
        raise Refused(f"{receiver}.{name} may not be the new method")

    def _is_never_assigned(self, name: str) -> bool:
        """Neither overridden in this module, nor hidden by an attribute."""
        uses = (n for n in walk(self.module.tree) if getattr(n, "attr", None) == name)
        defined = [f for f in self.module.functions.values() if f.node.name == name]
        return len(defined) == 1 and all(isinstance(getattr(n, "ctx", 0), ast.Load) for n in uses)

    def _inline(
        self,
        helper: ast.FunctionDef,
        arguments: Sequence[ast.expr],
        keywords: Sequence[ast.keyword],
        owner: str,
    ) -> None:
        given = _matched(helper, arguments, keywords)
        if self.region.frames >= DEEPEST_HELPERS:
            raise Refused("helpers are nested too deeply")
        if self.module.type_parameters_around(helper) & self.module.names_in(helper).used:
            raise Refused(f"{helper.name} uses a type parameter")
        base, caller, end = self.depth, self.scope, Label(self.depth + 1)
        self.values(*given.values())
        waiting = [*given]
        for parameter in parameters(helper):
            self.lift(base + waiting.index(parameter.arg))
            waiting.remove(parameter.arg)
        region = Region(self.region.handler, self.region.handling, frames=self.region.frames + 1)
        with self.within(region):
            self.scope = replace(self.enter(helper, owner), end=end)
            names = self.scope.names
            # Before Python 3.11 the caller keeps each argument alive too, and from then on not.
            passing = (n for n, v in given.items() if not isinstance(v, ast.Name | ast.Constant))
            if names.yields or any(names.bound[name] > 1 for name in passing):
                raise Refused(f"{helper.name} yields, or lets go of an argument")
            self.body(helper.body)
        self.scope = caller
        self.place(end)


def _decorators(node: FunctionNode) -> list[str]:
    return [ast.unparse(each) for each in node.decorator_list]


def _is_plain(holder: ast.ClassDef) -> bool:
    """Whether nothing in sight changes how its methods are found."""
    decorators = {ast.unparse(each).partition("(")[0] for each in holder.decorator_list}
    plain = decorators <= {"dataclass", "dataclasses.dataclass"} and not holder.keywords
    return plain and "__getattribute__" not in bindings_in(holder)


def _matched(
    helper: ast.FunctionDef, arguments: Sequence[ast.expr], keywords: Sequence[ast.keyword]
) -> dict[str, ast.expr]:
    """The value of each parameter, in the order in which they are evaluated."""
    signature = helper.args
    by_place = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    by_name = [each.arg for each in (*signature.args, *signature.kwonlyargs)]
    given = dict(zip(by_place, arguments, strict=False))
    given |= {each.arg: each.value for each in keywords if each.arg and each.arg in by_name}
    fits = len(given) == len(arguments) + len(keywords)
    usual = dict(zip(reversed(by_place), reversed(signature.defaults), strict=False))
    named = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    usual |= {each.arg: default for each, default in named if default}
    given |= {name: default for name, default in usual.items() if name not in given}
    if not fits or len(given) != len(parameters(helper)):
        raise Refused(f"the arguments of {helper.name} are not plain")
    return given
