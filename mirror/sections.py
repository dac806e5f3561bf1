"""One module's section of SPEC.md: its purpose, interface, invariants, effects and gaps."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mirror.markdown import code, codes
from ouroboros.records.spec import ClassSpec, Effect, FunctionSpec, Gap, GapKind, ModuleSpec
from ouroboros.report.markdown import prose
from ouroboros.syntax.effects import Kind

MOST_INVARIANTS = 4  # for each function on a page; spec.json has them all


def section(module: ModuleSpec, gaps: Sequence[Gap]) -> list[str]:
    """Its paragraphs, or none if there is nothing to say."""
    offered = (("Re-exports", list(module.exports)), ("Constants", module.constants))
    paragraphs = [
        prose(module.summary),
        "\n".join(_interface(module)),
        *(f"{label}: {codes(names)}." for label, names in offered if names),
        _sentence("Effects", _kinds(e for f in module.functions for e in f.effects)),
        _sentence("On import", _effects(module.effects)),
        _sentence("Gaps", "; ".join(_gaps(gaps))),
    ]
    if not any(paragraphs):
        return []
    imports = _sentence("Imports", codes(module.imports))
    return [f"### {code(module.name)}", *filter(None, [*paragraphs, imports])]


def _interface(module: ModuleSpec) -> Iterator[str]:
    members = defaultdict[str, dict[str, FunctionSpec]](dict)
    for function in module.functions:
        owner, _, name = function.unit.qualname.partition("#")[0].rpartition(".")
        # Of overloads the last is the function. Of a property, the first is.
        accessor = _decorated(function, ".setter", ".deleter")
        if function.public and not accessor:
            members[owner][name] = function
    for name, function in members[""].items():
        yield from _function(name, function, "")
    for each in module.classes:
        if each.public:
            yield from _class(each, members[each.qualname])


def _class(owner: ClassSpec, methods: dict[str, FunctionSpec]) -> Iterator[str]:
    bases = f"({', '.join(owner.bases)})" if owner.bases else ""
    yield _item("", code(f"class {owner.qualname}{bases}"), prose(owner.summary))
    if owner.attributes:
        yield f"  - Attributes: {codes(owner.attributes)}."
    special = [
        name for name in methods if name.endswith("__") and name not in ("__init__", "__call__")
    ]
    for name, method in methods.items():
        if name not in special:
            yield from _function(name, method, "  ")
    if special:
        yield f"  - Supports {codes(special, 24)}."


def _function(name: str, function: FunctionSpec, indent: str) -> Iterator[str]:
    prefix = "async " if function.asynchronous else ""
    signature = function.signature
    if indent:
        signature = signature.replace("(self, ", "(", 1).replace("(self)", "()", 1)
    if _decorated(function, "property"):
        signature = signature.removeprefix("()").replace(" -> ", ": ", 1)
    line = _item(indent, code(prefix + name + signature, 400), prose(function.summary))
    if not (function.raises or function.effects or function.invariants):
        yield line
        return
    shown = [_invariant(each) for each in function.invariants[:MOST_INVARIANTS]]
    told = {"unknown", *(error for error, _ in shown)}
    if raises := [each for each in function.raises if each not in told]:
        line += f" *Raises* {codes(raises)}."
    if function.effects:
        line += f" *Effects:* {_effects(function.effects)}."
    yield line
    yield from (f"{indent}  - {sentence}" for _, sentence in shown)


def _decorated(function: FunctionSpec, *endings: str) -> bool:
    return any(d.endswith(endings) for d in function.decorators)


def _invariant(text: str) -> tuple[str, str]:
    """The exception that it names, and a sentence."""
    if text.startswith("asserts "):
        return "", f"Asserts {code(text.removeprefix('asserts '))}."
    outcome, _, condition = text.partition(" if ")
    verb, _, error = outcome.rpartition(" ")
    return error, f"{verb.capitalize()} {code(error)} if {code(condition)}."


def _item(indent: str, head: str, summary: str) -> str:
    return f"{indent}- {head}: {summary}" if summary else f"{indent}- {head}"


def _effects(effects: Iterable[Effect]) -> str:
    """Causes are left to spec.json: they change with the wording of the code, not its design."""
    return ", ".join(
        f"changes {codes(effect.cause.split(', '))}"
        if effect.kind == Kind.ARGUMENTS
        else effect.kind
        for effect in effects
    )


def _kinds(effects: Iterable[Effect]) -> str:
    return ", ".join(sorted({effect.kind for effect in effects} - {Kind.ARGUMENTS}))


def _gaps(gaps: Sequence[Gap]) -> Iterator[str]:
    """What is undocumented shows in the interface, and what is untested belongs to a run."""
    named = defaultdict[str, list[str]](list)
    for gap in gaps:
        if gap.kind not in (GapKind.UNDOCUMENTED, GapKind.UNTESTED):
            named[gap.detail].append(gap.name)
    yield from (f"{codes(names)} ({prose(detail)})" for detail, names in named.items())


def _sentence(label: str, text: str) -> str:
    return f"{label}: {text}." if text else ""
