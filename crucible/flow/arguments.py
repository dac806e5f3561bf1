"""The arguments of a call, and the parameters that they go to."""

import ast
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crucible.change.code import Definition
from crucible.flow.origins import OWN_CLASS
from crucible.flow.values import Box, Origin, Plain, Value, either
from ouroboros.syntax.source import FunctionNode

ANY_OTHERS = "*"
"""Stands for the parameter of what is passed with a star, or goes to one."""
OWN = ((Origin("self"),), (Origin(OWN_CLASS),))


class Arguments(NamedTuple):
    given: Sequence[Value] = ()
    named: Mapping[str, Value] = {}

    def received_by(self, callee: FunctionNode | ast.Lambda) -> dict[str, Value]:
        """What each of its parameters holds."""
        signature, rest = callee.args, self._bound(callee.args)
        starred = rest.pop(ANY_OTHERS, ())
        plain = (*signature.posonlyargs, *signature.args, *signature.kwonlyargs)
        has_star = signature.vararg or signature.kwarg
        usual = {} if starred else _literal_defaults(signature)
        found = {
            each.arg: rest.pop(each.arg, usual.get(each.arg, () if has_star else starred))
            for each in plain
        }
        if signature.vararg:
            found[signature.vararg.arg] = (Box(starred),)
        if signature.kwarg:
            found[signature.kwarg.arg] = (Box(either(starred, *rest.values()), keys=()),)
        return found

    def by_parameter(self, callee: Definition | None) -> dict[str, Value]:
        """Without what goes without saying: a method's own object, and a literal default."""
        if callee is None:
            return {**{f"argument {n}": v for n, v in enumerate(self.given, 1)}, **self.named}
        usual, bound = _literal_defaults(callee.node.args), self._bound(callee.node.args)
        if callee.function.classes and self.given and self.given[0] in OWN:
            usual[next(iter(bound))] = self.given[0]
        return {name: value for name, value in bound.items() if value != usual.get(name)}

    def _bound(self, signature: ast.arguments) -> dict[str, Value]:
        names = [each.arg for each in (*signature.posonlyargs, *signature.args)]
        bound = dict(zip(names, self.given, strict=False)) | {**self.named}
        if extra := self.given[len(names) :]:
            bound[ANY_OTHERS] = either(bound.get(ANY_OTHERS, ()), *extra)
        return bound


def _literal_defaults(signature: ast.arguments) -> dict[str, Value]:
    positional = (*signature.posonlyargs, *signature.args)
    pairs = (
        *zip(positional[::-1], signature.defaults[::-1], strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    )
    return {each.arg: (Plain.of(node),) for each, node in pairs if isinstance(node, ast.Constant)}
