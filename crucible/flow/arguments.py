"""The arguments of a call, and the parameters that they go to."""

import ast
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crucible.change.code import Definition
from crucible.flow.values import Box, Origin, Plain, Value, either
from crucible.inputs.subjects import Subject
from ouroboros.syntax.source import FunctionNode

ANY_OTHERS = "*"
"""Stands for the parameter of what is passed with a star, or goes to one."""
OWN = ((Origin("self"),), (Origin("type(self)"),))


class Arguments(NamedTuple):
    given: Sequence[Value] = ()
    named: Mapping[str, Value] = {}

    def received_by(self, callee: FunctionNode | ast.Lambda) -> dict[str, Value]:
        """What each of its parameters holds."""
        signature, rest = callee.args, self._bound(callee.args)
        starred = rest.pop(ANY_OTHERS, ())
        plain = (*signature.posonlyargs, *signature.args, *signature.kwonlyargs)
        has_star = signature.vararg or signature.kwarg
        found = {each.arg: rest.pop(each.arg, () if has_star else starred) for each in plain}
        if signature.vararg:
            found[signature.vararg.arg] = (Box(starred),)
        if signature.kwarg:
            found[signature.kwarg.arg] = (Box(either(starred, *rest.values()), keys=()),)
        return found

    def by_parameter(self, callee: Definition | None) -> dict[str, Value]:
        """Without what goes without saying: a method's own object, and a literal default."""
        if callee is None:
            return {**{f"argument {n}": v for n, v in enumerate(self.given, 1)}, **self.named}
        defaults = ((p.name, p.default) for p in Subject(callee).parameters.values())
        usual: dict[str, Value] = {
            name: (Plain.of(node),) for name, node in defaults if isinstance(node, ast.Constant)
        }
        bound = self._bound(callee.node.args)
        if callee.function.classes and self.given and self.given[0] in OWN:
            usual[next(iter(bound))] = self.given[0]
        return {name: value for name, value in bound.items() if value != usual.get(name)}

    def _bound(self, signature: ast.arguments) -> dict[str, Value]:
        names = [each.arg for each in (*signature.posonlyargs, *signature.args)]
        bound = dict(zip(names, self.given, strict=False)) | {**self.named}
        if extra := self.given[len(names) :]:
            bound[ANY_OTHERS] = either(bound.get(ANY_OTHERS, ()), *extra)
        return bound
