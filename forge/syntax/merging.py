"""Turning a run of statements that a file repeats into one helper, and calls of it.

The run is found again in each of its functions. If not all of it can move, or the code gives it no
name, ever shorter stretches of it are tried. The helper takes what the run reads, and returns what
any of the functions needs afterwards.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import libcst as cst

from forge.document import WRAPPER, Excerpt, functions_in
from forge.parts.pieces import cut
from forge.syntax.blocks import body, with_body
from forge.syntax.extraction import (
    HelperSignature,
    extracted,
    interface_of,
    name_in_comment,
    name_of_values,
    owner_of,
)
from forge.syntax.nodes import Block, led_by, line, lines_above, statements, walk
from forge.syntax.scope import Surroundings
from forge.syntax.site import Site, sites_of
from forge.taste.style import Style
from ouroboros.records.spec import Span
from ouroboros.syntax import source
from ouroboros.syntax.assignments import always_sets
from ouroboros.syntax.names import Mentions, is_mangled
from ouroboros.syntax.repeats import LEAST_LINES
from ouroboros.syntax.trees import BLOCKS, all_statements, same

MOST_INPUTS, MOST_OUTPUTS = 4, 2  # a run that needs more is no job of its own
LONGEST_RUN = 30  # statements: the stretches to try grow with the square of it


@dataclass(frozen=True)
class Occurrence:
    qualname: str
    excerpt: Excerpt
    site: Site
    block: Block

    @property
    def holder(self) -> str:
        return self.qualname.rpartition(".")[0]


def merged(text: str, original: str, places: Sequence[Span], style: Style) -> str:
    """`places` are in `original`, which `text` was made from. Gives `text` if nothing can move."""
    run = _run_at(original, places[0])[:LONGEST_RUN]
    qualnames = [*dict.fromkeys(place.unit.qualname for place in places)]
    sites = {name: _sites(text, name, style) for name in qualnames}
    for stretch in _stretches(run):
        found = [each for name in qualnames for each in _occurrences(name, *sites[name], stretch)]
        if len(found) == len(places) and (plan := _plan(found)):
            call, helper, is_method = plan
            for occurrence in found:
                text = _with_call(text, occurrence.qualname, stretch, call, style)
            return _with_helper(text, helper, found, is_method, style)
    return text


def _run_at(text: str, place: Span) -> list[ast.stmt]:
    first, last = place.lines
    for parent in all_statements(functions_in(text)[place.unit.qualname].node):
        for block in (getattr(parent, field, ()) for field in BLOCKS):
            inside = (node for node in block if isinstance(node, ast.stmt))
            run = [
                node for node in inside if first <= node.lineno <= (node.end_lineno or 0) <= last
            ]
            if run and run[0].lineno == first:
                return run
    return []


def _stretches(run: Sequence[ast.stmt]) -> Iterator[Sequence[ast.stmt]]:
    """Longest first."""

    def lines(stretch: Sequence[ast.stmt]) -> int:
        return (stretch[-1].end_lineno or 0) - stretch[0].lineno + 1

    every = (run[start:stop] for stop in range(len(run) + 1) for start in range(stop))
    return (each for each in sorted(every, key=lines, reverse=True) if lines(each) >= LEAST_LINES)


def _sites(text: str, qualname: str, style: Style) -> tuple[Excerpt, list[Site]]:
    excerpt = Excerpt.of(text, qualname)
    try:
        module = cst.parse_module(excerpt.code)
        is_whole = module.code == excerpt.code  # LibCST loses some form feeds
        return excerpt, [*sites_of(module, Surroundings.of(text), style)] if is_whole else []
    except (cst.ParserSyntaxError, RecursionError):
        return excerpt, []


def _occurrences(
    qualname: str, excerpt: Excerpt, sites: Sequence[Site], stretch: Sequence[ast.stmt]
) -> Iterator[Occurrence]:
    for site in sites:
        block = [site.statement, *site.rest][: len(stretch)]
        if same(statements(block), [*stretch]):
            yield Occurrence(qualname, excerpt, site, block)


def _plan(found: Sequence[Occurrence]) -> tuple[str, cst.FunctionDef, bool] | None:
    """The statement that stands for the run, the helper, and whether that is a method."""
    first, owners = found[0], {owner_of(each.site) for each in found}
    interface = _shared_interface(found)
    if interface is None:
        return None
    words = Mentions(walk(first.block)).identifiers
    needs_class = any(map(is_mangled, words)) or not {"self", "cls"}.isdisjoint(interface.inputs)
    owner = owners.pop() if needs_class else ""
    if needs_class and (owners or not owner or any(e.holder != first.holder for e in found)):
        return None
    if len({*interface.inputs} - {owner}) > MOST_INPUTS or len(interface.outputs) > MOST_OUTPUTS:
        return None
    name = next(filter(None, _names(found, interface)), None)
    moved = extracted(name, first.block, interface, first.site, owner or "") if name else None
    if moved is None:
        return None
    call, helper = moved
    if _has_paragraphs(first.block):
        comments = [each for each in lines_above(first.block[0]) if each.comment]
        helper = with_body(helper, led_by(comments, body(helper)))
    return call, helper, needs_class


def _shared_interface(found: Sequence[Occurrence]) -> HelperSignature | None:
    interfaces = [*filter(None, (interface_of(each.block, each.site) for each in found))]
    if len(interfaces) < len(found) or len({frozenset(each.inputs) for each in interfaces}) > 1:
        return None
    inputs, block = interfaces[0].inputs, statements(found[0].block)
    outputs = [*dict.fromkeys(name for each in interfaces for name in each.outputs)]
    is_set = all(name in inputs or always_sets(block, name) for name in outputs)
    return replace(interfaces[0], outputs=outputs) if is_set else None


def _names(found: Sequence[Occurrence], interface: HelperSignature) -> Iterator[str | None]:
    """What the code itself calls the run, the most telling first."""
    block = statements(found[0].block)
    if interface.returns:
        shared = _shared_words([each.site.scope.function.name for each in found])
        is_whole = not any(statements(each.site.before)[1:] for each in found)
        yield f"_{'_'.join(shared)}" if len("".join(shared)) > 3 and is_whole else None
        result = getattr(block[-1], "value", None)
        yield name_of_values([result.id]) if isinstance(result, ast.Name) else None
        return
    if not _has_paragraphs(found[0].block):
        yield from (name_in_comment(each.block[0]) for each in found)
    if interface.outputs:
        yield name_of_values(interface.outputs) if _only_works_out(block, interface) else None
    elif all(isinstance(n, ast.If) and isinstance(n.body[-1], ast.Raise) for n in block):
        subject = name_of_values([n for n in interface.inputs if n not in ("self", "cls")][:3])
        yield subject and f"_check{subject}"
    else:
        written = sorted(name.lstrip("_") for name in Mentions.of(*block).attributes_written)
        yield (subject := name_of_values(written)) and f"_update{subject}"


def _only_works_out(block: Sequence[ast.stmt], interface: HelperSignature) -> bool:
    """Whether its outputs are what it is for, so that they may name it."""
    words = Mentions.of(*block)
    stores = any(isinstance(each.ctx, ast.Store) for each in words.every(ast.Subscript))
    acts = stores or words.attributes_written or any(isinstance(n, ast.Expr) for n in block)
    is_telling = max(map(len, interface.outputs)) > 4
    return is_telling and not acts and {*interface.outputs}.isdisjoint(interface.inputs)


def _shared_words(names: Sequence[str]) -> list[str]:
    first, *others = (re.findall(r"[^\W_]+", name) for name in names)
    return [word for word in first if all(word in other for other in others)]


def _with_call(
    text: str, qualname: str, stretch: Sequence[ast.stmt], call: str, style: Style
) -> str:
    found = next(_occurrences(qualname, *_sites(text, qualname, style), stretch))
    site, first = found.site, found.block[0]
    # A comment on the first of several paragraphs is not about the call.
    above = [each for each in lines_above(first) if not each.comment]
    keeps_comment = not _has_paragraphs(found.block)
    statement = line(call, first) if keeps_comment else line(call).with_changes(leading_lines=above)
    return found.excerpt.file_with(site.code_with([statement, *site.rest[len(stretch) - 1 :]]))


def _has_paragraphs(block: Block) -> bool:
    return any(lines_above(statement) for statement in block[1:])


def _with_helper(
    text: str, helper: cst.FunctionDef, found: Sequence[Occurrence], is_method: bool, style: Style
) -> str:
    """A function stands above its first user, so that it is there at import. A method follows."""
    code = cst.Module([helper], default_indent=style.indent).code
    functions = [functions_in(text)[each.qualname] for each in found]
    if is_method:
        last = max(functions, key=lambda function: function.last_line)
        excerpt = Excerpt.of(text, last.qualname)
        wrapper = cst.ClassDef(cst.Name("_"), cst.IndentedBlock([helper], indent=excerpt.indent))
        method = cst.Module([wrapper], default_indent=style.indent).code
        return excerpt.file_with(f"{excerpt.body.rstrip()}\n\n{method.removeprefix(WRAPPER)}")
    row, above = min(function.first_line for function in functions), ""
    for piece in cut(text).members:
        if (above + piece.gap + piece.text).count("\n") >= row:
            return f"{above}{piece.gap}{code}\n\n{text[len(above + piece.gap) :]}"
        above += piece.gap + piece.text
    raise source.Unreadable("has a function that no statement holds")
