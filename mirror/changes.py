"""The changes of interface and effects between two specs."""

from collections.abc import Iterator, Mapping

from ouroboros.records import Record
from ouroboros.records.spec import Effect, ModuleSpec, Spec
from ouroboros.syntax.effects import Kind

Aspects = Mapping[str, str]


class SpecChange(Record):
    name: str
    """Dotted, from the top package."""
    aspect: str
    """`added`, `removed`, or what differs, such as `signature`."""
    before: str = ""
    after: str = ""

    def __str__(self) -> str:
        if self.aspect in ("added", "removed"):
            return f"{self.name}{self.before or self.after}: {self.aspect}"
        return f"{self.name}: {self.aspect}: {self.before or 'none'} => {self.after or 'none'}"


def changes(before: Spec, after: Spec) -> list[SpecChange]:
    """A file that either side could not read is left out: its names were not removed."""
    unread = {*before.skipped, *after.skipped}
    old, new = (
        dict(each for m in spec.modules if m.path not in unread for each in _interface(m))
        for spec in (before, after)
    )
    return [each for name in sorted({*old, *new}) for each in _changes_of(name, old, new)]


def _changes_of(
    name: str, old: Mapping[str, Aspects], new: Mapping[str, Aspects]
) -> Iterator[SpecChange]:
    was, now = old.get(name, {}), new.get(name, {})
    if name not in new:
        yield SpecChange(name=name, aspect="removed", before=was.get("signature", ""))
        return
    if name not in old:
        yield SpecChange(name=name, aspect="added", after=now.get("signature", ""))
        now = {"effects": now.get("effects", "")}
    for aspect in sorted({*was, *now}):
        before, after = was.get(aspect, ""), now.get(aspect, "")
        if before != after:
            yield SpecChange(name=name, aspect=aspect, before=before, after=after)


def _interface(module: ModuleSpec) -> Iterator[tuple[str, Aspects]]:
    for name in (*module.constants, *module.exports):
        yield f"{module.name}.{name}", {}
    yield f"{module.name} (module)", {"effects": _kinds(module.effects)}
    for each in module.classes:
        if each.public:
            aspects = {"bases": ", ".join(each.bases), "attributes": ", ".join(each.attributes)}
            yield f"{module.name}.{each.qualname}", aspects
    for function in module.functions:
        if function.public:
            aspects = {
                "signature": function.signature,
                "async": "yes" if function.asynchronous else "no",
                "decorators": ", ".join(function.decorators),
                "raises": ", ".join(function.raises),
                "effects": _kinds(function.effects),
            }
            yield f"{module.name}.{function.unit.qualname}", aspects


def _kinds(effects: tuple[Effect, ...]) -> str:
    return ", ".join(
        f"{e.kind} ({e.cause})" if e.kind == Kind.ARGUMENTS else e.kind for e in effects
    )
