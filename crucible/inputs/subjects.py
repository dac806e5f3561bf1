"""How a function is called from outside."""

import ast
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from crucible.change.code import Definition


class CallStyle(Enum):
    FUNCTION = auto()
    """Also a static method."""
    CONSTRUCTOR = auto()
    METHOD = auto()
    CLASS_METHOD = auto()
    GETTER = auto()
    SETTER = auto()


@dataclass(frozen=True)
class Parameter:
    name: str
    hint: ast.expr | None
    default: ast.expr | None
    stars: str = ""
    keyword_only: bool = False

    @property
    def required(self) -> bool:
        return self.default is None and not self.stars


@dataclass(frozen=True)
class Subject:
    definition: Definition

    @cached_property
    def calling(self) -> CallStyle:
        decorators = {text.rpartition(".")[2] for text in self.definition.decorators}
        name = self.definition.node.name
        if (
            not self.definition.function.classes
            or "staticmethod" in decorators
            or name == "__new__"
        ):
            return CallStyle.FUNCTION
        if name == "__init__":
            return CallStyle.CONSTRUCTOR
        if decorators & {"property", "cached_property"}:
            return CallStyle.GETTER
        if "setter" in decorators:
            return CallStyle.SETTER
        return CallStyle.CLASS_METHOD if "classmethod" in decorators else CallStyle.METHOD

    @cached_property
    def receiver(self) -> str | None:
        """The name of `self` or `cls`, if the caller has to supply one."""
        takes = self.calling not in (CallStyle.FUNCTION, CallStyle.CONSTRUCTOR)
        return self._all[0].name if takes and self._all else None

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        own = self._all if self.calling is CallStyle.FUNCTION else self._all[1:]
        return {parameter.name: parameter for parameter in own}

    @cached_property
    def owner(self) -> str:
        """`module:qualname` of its class, or of the module alone."""
        return f"{self.definition.module}:{'.'.join(self.definition.function.classes)}"

    @cached_property
    def attribute(self) -> str:
        name, classes = self.definition.node.name, self.definition.function.classes
        mangled = classes and name.startswith("__") and not name.endswith("__")
        return f"_{classes[-1].lstrip('_')}{name}" if mangled else name

    @cached_property
    def _all(self) -> list[Parameter]:
        args = self.definition.node.args
        positional = [*args.posonlyargs, *args.args]
        defaults = [*[None] * (len(positional) - len(args.defaults)), *args.defaults]
        found = [
            Parameter(a.arg, a.annotation, d) for a, d in zip(positional, defaults, strict=True)
        ]
        if args.vararg:
            found.append(Parameter(args.vararg.arg, args.vararg.annotation, None, "*"))
        for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True):
            found.append(Parameter(arg.arg, arg.annotation, default, keyword_only=True))
        if args.kwarg:
            found.append(Parameter(args.kwarg.arg, args.kwarg.annotation, None, "**"))
        return found
