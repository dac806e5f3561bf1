"""Where names, attributes, members and results come from, and what their hints say."""

import ast
import builtins
from collections.abc import Iterable, Mapping

from crucible.change.code import Code, Definition
from crucible.change.hints import Hint, HintReader
from crucible.change.tracing import PLAIN_METHODS
from crucible.flow.values import LONGEST, Origin, Source, Value
from ouroboros.syntax.program import Symbol

OWN_CLASS = "type(self)"
SUPER = "super()"


class Origins:
    def __init__(self, code: Code, renamed: Mapping[str, str]) -> None:
        """`renamed` gives the other version's word for a function, a class or an attribute."""
        self.code, self.renamed = code, renamed
        self._hints = HintReader(code)

    def word(self, name: str) -> str:
        return self.renamed.get(name, name)

    def hinted(
        self,
        text: str,
        source: Source,
        path: str,
        hint: ast.expr | None,
        holder: Origin | None = None,
    ) -> Origin:
        if path:
            self._hints.read_aliases(path)
        hints = (*self._hints.options(hint),)
        return Origin(text[:LONGEST], source, hints, None, self._class_in(hints, path), holder)

    def receiver(self, method: Definition) -> Origin:
        kind = Symbol(method.path, ".".join(method.function.classes))
        is_class = "classmethod" in method.decorators or method.node.name == "__new__"
        return Origin(OWN_CLASS if is_class else "self", kind=kind)

    def class_of(self, value: Origin) -> Origin:
        return Origin(f"type({value.text})", kind=value.kind)

    def named(self, path: str, name: str) -> Origin:
        """A global, or a dotted name that begins with a module."""
        symbol = next(iter(self.code.candidates(path, name)), None)
        if symbol is None:
            source = Source.LIBRARY if hasattr(builtins, name) else Source.PROJECT
            return Origin(name, source, symbol=Symbol("", name))
        return self._of_symbol(symbol)

    def attribute(self, holder: Origin, name: str) -> Origin:
        symbol = holder.symbol
        if name == "__class__":
            return self.class_of(holder)
        if symbol and holder.source is Source.LIBRARY:
            return self._of_symbol(symbol.member(name))
        if symbol and symbol.path and not symbol.qualname:
            found = self.code.follow([symbol], [name])
            return self._of_symbol(found[0] if found else symbol.member(name))
        source = Source.LIBRARY if holder.source is Source.LIBRARY else Source.PROJECT
        text = f"{'self' if holder.text == OWN_CLASS else holder.text}.{self.word(name)}"
        return self.hinted(text, source, *self._declared(holder.kind, name), holder)

    def member(self, holder: Origin, is_key: bool = False) -> Origin:
        given = next((each.arguments for each in holder.hints if each.arguments), ())
        inner = [each for each in given if not isinstance(each, ast.Constant) or each.value != ...]
        hint = inner[0 if is_key else -1] if inner else None
        is_text = bool(holder.hints) and all(each.name in ("str", "None") for each in holder.hints)
        hint = ast.Name("str") if is_text else hint
        return self.hinted(f"{holder.text}[*]", holder.source, "", hint, holder)

    def result(self, name: str, callees: tuple[Definition, ...], kind: Symbol | None) -> Origin:
        """`kind` is the class that was called, if one was."""
        if kind or len(callees) != 1:
            return Origin(f"{name}(...)", kind=kind)
        return self.hinted(f"{name}(...)", Source.PROJECT, callees[0].path, callees[0].node.returns)

    def callees(self, function: Origin) -> tuple[Definition, ...]:
        """The project's functions that a call may lead to. For a class, its constructor."""
        symbol, holder = function.symbol, function.holder
        if symbol and symbol.path and symbol.qualname in self.code.definitions(symbol.path):
            return (self.code.definitions(symbol.path)[symbol.qualname],)
        if kind := self.constructed(function):
            return self._methods(self.code.lineage(kind), "__init__")[:1]
        if not holder or function.is_member or holder.source is Source.LIBRARY:
            return ()
        names = [old for old, new in self.renamed.items() if new == function.name]
        name = next((n for n in names if self.code.paths_defining(n)), function.name)
        if holder.kind:
            lineage = self.code.lineage(holder.kind)
            if holder.text == SUPER or holder.symbol:
                return self._methods(lineage[holder.text == SUPER :], name)[:1]
            heirs = self.code.family(holder.kind)[len(lineage) :]
            return (*self._methods(lineage, name)[:1], *self._methods(heirs, name))
        if name in PLAIN_METHODS:
            return ()
        paths = sorted(self.code.paths_defining(name))
        return self._methods((Symbol(p, c) for p in paths for c in self.code.classes(p)), name)

    def getter(self, attribute: Origin) -> Definition | None:
        holder, name = attribute.holder, attribute.name
        lineage = self.code.lineage(holder.kind) if holder and holder.kind else []
        found = (self.code.definitions(c.path).get(f"{c.qualname}.{name}") for c in lineage)
        return next((each for each in found if each and _is_property(each)), None)

    def receiver_in(self, function: Origin, callee: Definition) -> Value | None:
        """What a call gives a method before its arguments, if anything."""
        if not callee.function.classes or "staticmethod" in callee.decorators:
            return None
        if not (holder := function.holder):  # a constructor
            return ()
        holder = Origin("self", kind=holder.kind) if holder.text == SUPER else holder
        if self.constructed(holder):
            return (holder,) if "classmethod" in callee.decorators else None
        return (self.class_of(holder) if "classmethod" in callee.decorators else holder,)

    def answer(self, callback: Origin) -> Origin:
        given = next((each.arguments for each in callback.hints if each.name == "Callable"), ())
        source = callback.source if callback.source is Source.LIBRARY else Source.CALLER
        return self.hinted(f"{callback.text}(...)", source, "", given[-1] if given else None)

    def constructed(self, function: Origin) -> Symbol | None:
        """The project's class that it is."""
        is_class = function.text == OWN_CLASS or function.symbol == function.kind
        return function.kind if is_class else None

    def _methods(self, classes: Iterable[Symbol], name: str) -> tuple[Definition, ...]:
        found = (self.code.definitions(c.path).get(f"{c.qualname}.{name}") for c in classes)
        return (*(each for each in found if each and not _is_property(each)),)

    def _of_symbol(self, symbol: Symbol) -> Origin:
        if not symbol.path:
            name = symbol.qualname.removeprefix("builtins.")
            return Origin(name, Source.LIBRARY, symbol=Symbol("", name))
        text = self.word(symbol.name) or self.code.dotted_name(symbol)
        return Origin(text, symbol=symbol, kind=symbol if self.code.is_class(symbol) else None)

    def _class_in(self, hints: tuple[Hint, ...], path: str) -> Symbol | None:
        names = [each.name for each in hints if each.name != "None"]
        if len(names) != 1:
            return None
        # Two files may each have a class of that name.
        if path and (own := self.code.resolve(path, names[0])) and self.code.is_class(own):
            return own
        found = self.code.class_named(names[0])
        return Symbol(found[0], found[1].name) if found else None

    def _declared(self, kind: Symbol | None, name: str) -> tuple[str, ast.expr | None]:
        """The hint of a field or a property, or of the parameter that a constructor keeps there."""
        for each in self.code.lineage(kind) if kind else ():
            definitions = self.code.definitions(each.path)
            if getter := definitions.get(f"{each.qualname}.{name}"):
                return each.path, getter.node.returns if _is_property(getter) else None
            init = definitions.get(f"{each.qualname}.__init__")
            inside = [*ast.walk(init.node)] if init else []
            given = {node.arg: node.annotation for node in inside if isinstance(node, ast.arg)}
            for node in (*self.code.classes(each.path)[each.qualname].body, *inside):
                match node:
                    case ast.AnnAssign(ast.Name(own) | ast.Attribute(_, own), hint) if own == name:
                        return each.path, hint
                    case ast.Assign([ast.Attribute(_, own)], ast.Name(value)) if own == name:
                        return each.path, given.get(value)
        return "", None


def _is_property(method: Definition) -> bool:
    return any(each.endswith(("property", ".setter", ".deleter")) for each in method.decorators)
