"""The readable view of a spec: an overview, and for a large target a page for each package."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

from mirror.architecture import STANDARD_LIBRARY
from mirror.markdown import code, codes
from mirror.sections import section
from ouroboros.records.spec import Architecture, Debt, Gap, GapKind, ModuleSpec, Spec
from ouroboros.report.markdown import prose, table

OVERVIEW = "SPEC.md"
PAGES = "spec"
SIGNATURE = "<!-- Written by `ouroboros mirror`. -->"
ADVICE = (
    "Generated from the source. Text of your own is kept only between a line `<!-- notes -->` "
    "and a line `<!-- /notes -->`, under any heading."
)
MEASURED = ("<!-- measured -->", "<!-- /measured -->")
"""Around what can change while the design does not. `--check` passes over it."""
ONE_PAGE_LINES = 500  # a longer spec is easier to read as a page for each package
MOST_ARROWS = 40  # more would make the diagram unreadable
MOST_SHOWN = 10  # rows in a table of the overview; spec.json has them all


def render(spec: Spec) -> dict[str, str]:
    """The text of each page, by its path."""
    gaps = defaultdict[str, list[Gap]](list)
    for gap in spec.gaps:
        gaps[gap.path].append(gap)
    packages = defaultdict[str, list[str]](list)
    with_code = {module.package for module in spec.modules if module.functions or module.classes}
    for module in sorted(spec.modules, key=lambda module: module.name):
        if paragraphs := section(module, gaps[module.path]):
            packages[_page_of(module.package, with_code)] += paragraphs
    everything = [paragraph for paragraphs in packages.values() for paragraph in paragraphs]
    overview = list(_overview(spec))
    if len(packages) < 2 or sum(each.count("\n") + 2 for each in everything) <= ONE_PAGE_LINES:
        return {OVERVIEW: _page([*overview, "## Modules", *everything])}
    purposes = {module.name: prose(module.summary) for module in spec.modules}
    rows = [
        (f"[{code(name)}]({PAGES}/{quote(name)}.md)", purposes.get(name, ""))
        for name in sorted(packages)
    ]
    pages = {OVERVIEW: _page([*overview, "## Packages", table(("package", "purpose"), rows)])}
    for name, paragraphs in packages.items():
        heading = [f"# Package {code(name)}", f"Part of [the specification](../{OVERVIEW})."]
        pages[f"{PAGES}/{name}.md"] = _page([*heading, *paragraphs])
    return pages


def _page_of(package: str, with_code: set[str]) -> str:
    """A package that holds only data shares its parent's page."""
    while package not in with_code and "." in package:
        package = package.rpartition(".")[0]
    return package or "top-level"


def _page(paragraphs: Sequence[str]) -> str:
    return "\n\n".join([SIGNATURE, *paragraphs]) + "\n"


def _overview(spec: Spec) -> Iterator[str]:
    yield from ("# Specification", ADVICE, "## Architecture")
    yield from _architecture(spec.architecture, spec.modules)
    if spec.state:
        yield "## Shared state"
        yield _state(spec)
    if counts := Counter(gap.kind for gap in spec.gaps if gap.basis == "read"):
        yield "## Gaps"
        listed = "; ".join(f"{kind}: {counts[kind]}" for kind in GapKind if counts[kind])
        yield f"{listed.capitalize()}. Each module's section shows its own."
    if spec.skipped:
        yield "## Not read"
        # The parser's wording and its line number belong to one interpreter and one edit.
        reasons = ((path, why.partition(":")[0]) for path, why in spec.skipped.items())
        yield "\n".join(f"- {code(path)} {prose(why)}." for path, why in reasons)
    yield from ("## Hotspots", MEASURED[0])
    yield from _observed(spec) if spec.suite_was_run else _intricate(spec)
    if spec.debt:
        yield "Debt that lies between functions, with the lines that could be saved:"
        yield _debt(spec.debt)
    yield MEASURED[1]


def _debt(debt: Sequence[Debt]) -> str:
    rows = [
        (
            f"{each.kind}: {prose(each.detail)}" if each.detail else each.kind,
            codes([*dict.fromkeys(str(place.unit) for place in each.places)], 3),
            each.saving or "",
        )
        for each in debt[:MOST_SHOWN]
    ]
    more = "\n\nThese are the largest; spec.json has all." if debt[MOST_SHOWN:] else ""
    return table(("what", "where", "lines"), rows) + more


def _architecture(architecture: Architecture, modules: Sequence[ModuleSpec]) -> Iterator[str]:
    yield from _diagram(architecture.parts)
    if len(architecture.layers) > 1:
        yield "Layers, from the top down. None imports from one above it."
        layers = enumerate(architecture.layers, 1)
        yield "\n".join(f"{number}. {codes(layer, 30)}" for number, layer in layers)
    if architecture.cycles:
        yield "Modules that import each other as they load:"
        yield "\n".join(f"- {codes(cycle, 6)}" for cycle in architecture.cycles)
    outside = {name for module in modules for name in module.outside_imports} - STANDARD_LIBRARY
    if outside := {name for name in outside if not name.startswith("_")}:
        yield f"Beyond the standard library it imports {codes(sorted(outside), 40)}."
    if unknown := sorted({name for module in modules for name in module.unknown_imports}):
        yield f"Imports that lead to no source: {codes(unknown)}."


def _diagram(parts: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
    arrows = _without_shortcuts(parts)
    kept = sorted(sorted(arrows, key=lambda arrow: -parts[arrow[0]][arrow[1]])[:MOST_ARROWS])
    shown = parts if len(parts) <= MOST_ARROWS else sorted({part for a in kept for part in a})
    ids = {part: f"n{number}" for number, part in enumerate(shown)}
    labels = {part: "".join(c if c.isalnum() or c in "._-" else " " for c in part) for part in ids}
    lines = [f'    {ids[part]}["{labels[part].replace("__", "#95;#95;")}"]' for part in ids]
    lines += [f"    {ids[importer]} --> {ids[imported]}" for importer, imported in kept]
    yield "\n".join(["```mermaid", "flowchart TD", *lines, "```"])
    if arrows:
        some = " Only the heaviest are drawn." if len(kept) < len(arrows) else ""
        yield f"An arrow is an import. One that a path of two others implies is left out.{some}"


def _without_shortcuts(parts: Mapping[str, Mapping[str, int]]) -> list[tuple[str, str]]:
    def implied(importer: str, imported: str) -> bool:
        # Not by way of a cycle, whose arrows would each excuse the others.
        steps = (via for via in parts[importer] if importer not in parts[via])
        return any(imported in parts[via] and via not in parts[imported] for via in steps)

    return [(a, b) for a, imported in parts.items() for b in imported if not implied(a, b)]


def _state(spec: Spec) -> str:
    name_of = {module.path: module.name for module in spec.modules}

    def modules(units: Sequence[str]) -> list[str]:
        return sorted({name_of[unit.partition("::")[0]] for unit in units})

    rows = [(each.name, modules(each.writers), modules(each.readers)) for each in spec.state]
    widest = sorted(rows, key=lambda row: -len({*row[1], *row[2]}))[:MOST_SHOWN]
    cells = (
        (code(name), codes(writers, 3), codes(readers, 3)) for name, writers, readers in widest
    )
    more = "\n\nThese are the most widely used; spec.json has all." if rows[MOST_SHOWN:] else ""
    return table(("variable", "changed in", "read in"), cells) + more


def _intricate(spec: Spec) -> Iterator[str]:
    """Without churn, so that the same source always gives the same page."""
    ranked = sorted(
        spec.hotspots,
        key=lambda h: (-h.complexity * (1 + math.log1p(h.blast_radius) / 4), str(h.unit)),
    )
    if not ranked:
        yield "No function has branches or more than a few lines."
        return
    yield "The most complex and most used functions. `--with-tests` adds what the suite shows."
    top = enumerate(ranked[:MOST_SHOWN], 1)
    yield "\n".join(f"{number}. {code(str(hotspot.unit))}" for number, hotspot in top)


def _observed(spec: Spec) -> Iterator[str]:
    heads = ("function", "complexity", "commits", "blast radius", "covering tests")
    rows = [
        (code(str(each.unit)), round(each.complexity), each.churn, each.blast_radius, len(f.tests))
        for each in spec.hotspots[:MOST_SHOWN]
        if (f := spec.function(each.unit))
    ]
    yield table(heads, rows) if rows else "No tested function has room to be simpler."
    if untested := [f"{g.path}::{g.name}" for g in spec.gaps if g.kind == GapKind.UNTESTED]:
        yield f"Public functions that no test was seen to enter: {codes(untested, 20)}."
