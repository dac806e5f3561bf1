"""A brief as text, cut to a budget. What matters most comes first, and the rest is what fits."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence

from forge.agents.agent import AgentFailed, Turn
from forge.brief import Brief
from forge.document import Document, Excerpt, functions_in, indent_of
from forge.lines import logical_lines
from ouroboros.records import Counterexample, Unit
from ouroboros.records.contest import Attempt
from ouroboros.records.spec import DebtKind, FunctionSpec
from ouroboros.redact import redact
from ouroboros.report.markdown import fenced
from ouroboros.syntax import source

AIMS = {
    "simplify": "Rewrite {unit} so that it is simpler: fewer lines, branches and levels.",
    "flatten": "Rewrite {unit} with less nesting: use guard clauses, tables and named helpers.",
    "clean-room": "Write the body of {unit} afresh, as simply as you can, from its tests and spec.",
}
TERMS = """\
Behaviour must stay exactly the same for every input: results and their types, exceptions and \
their messages, and the order of side effects. Keep the signature, decorators, docstring, \
comments, type hints, asserts and the spelling of literals. No code golf. Write for Python \
{python}, in lines of at most {width} characters. New helpers are private and well named."""
BEYOND_THE_FILE = """\
You may add a private module beside it, and change the sources that import it or that it imports. \
Each function is judged with the helpers that it needs, and is kept or dropped by itself."""
OTHER_FILES = "Give any other file whole, after a line `File: PATH` or in the tool's `files`."
PLANS = {
    DebtKind.REPEAT: "These passages are the same. Keep one, in a helper that the others call.",
    DebtKind.NEAR_REPEAT: "These passages differ only in variables or literals. Merge them, if "
    "one helper with a parameter or two would read better.",
    DebtKind.UNUSED: "Nothing uses this. Remove it, with what only it needs.",
    DebtKind.ONLY_TESTED: "Only {detail} names this. Leave it, as you may not edit tests.",
    DebtKind.UNUSED_PARAMETER: "This function never reads `{detail}`. Remove that parameter here "
    "and in its callers, if working out the argument has no effect.",
    DebtKind.SEVERAL_JOBS: "These groups make no use of each other: {detail}. If it helps, move "
    "one to a private module, and import its public names here.",
}
REPAIR = """
## What is left to do
The other parts of the last rewrite are kept. Rewrite those below so that they behave as before, \
and leave as they are the lines that nothing reaches.
"""
MOST_ATTEMPTS = 3  # the latest ones: older failures would crowd out the tests
MOST_REJECTED_PARTS = 20  # a module's parts are judged together, and each needs its repair
MOST_OF_A_KIND = 5  # of tests, callers, faults or lines: more would repeat the point
LONGEST_PART = 2500  # characters, so that no one test or diff fills the brief


def for_command(brief: Brief, turn: Turn) -> str:
    whole = turn.settings.scope == "module" or not brief.unit.qualname
    lane = "anything in that file" if whole else "only that function, and add helpers beside it"
    beyond = "Change no other file." if brief.unit.qualname else BEYOND_THE_FILE
    task = f"Edit {brief.unit.path} in place. Change {lane}, and no test. {beyond}"
    code = _section("The code", brief.code)
    # It can open the file itself.
    return _fitted(
        brief, turn, task, code if len(code) < turn.settings.brief_characters / 2 else ""
    )


def for_model(brief: Brief, turn: Turn) -> str:
    what = "function, with any new helpers" if brief.unit.qualname else "module"
    task = f"Answer with the whole {what}, in one fenced Python block or by calling the tool."
    task += "" if brief.unit.qualname else f" {BEYOND_THE_FILE} {OTHER_FILES}"
    clean = turn.settings.brief == "clean-room"
    text = _fitted(brief, turn, task, _section("The code", _stub(brief) if clean else brief.code))
    if len(text) > turn.settings.brief_characters:
        raise AgentFailed(f"the unit needs {len(text)} characters, more than `brief_characters`")
    return text


def _fitted(brief: Brief, turn: Turn, task: str, code: str) -> str:
    style, agent = turn.critic.style, turn.settings
    terms = TERMS.format(python=".".join(map(str, style.python)), width=style.width)
    aim = AIMS.get(agent.brief) or f"{AIMS['simplify']}\n{turn.skills.briefs[agent.brief]}"
    text = f"{aim.replace('{unit}', f'`{brief.unit}`')}\n{terms}\n{task}\n{code}"
    for part in _context(brief, turn):
        if len(text) + len(part) <= agent.brief_characters:
            text += part
    return text


def _context(brief: Brief, turn: Turn) -> Iterator[str]:
    clean = turn.settings.brief == "clean-room"
    if brief.attempts and not brief.unit.qualname:
        yield REPAIR
    for attempt in reversed(_told(brief)):
        title = ", ".join(["An attempt that failed", *attempt.candidate.parts.values()])
        yield f"\n## {title}\n{redact(_why(attempt), LONGEST_PART)}\n"
        if not clean and attempt.candidate.diff:
            yield _fenced(redact(attempt.candidate.diff, LONGEST_PART), "diff")
        elif attempt.candidate.agent == turn.settings.name:
            yield _fenced(_written(attempt))
    yield from () if brief.unit.qualname else _plan(brief)
    function = brief.spec.function(brief.unit)
    if function:
        yield _facts(function)
    yield _recalled(brief)
    if turn.settings.models and not brief.unit.qualname:  # a command can open them itself
        yield from _importers(brief, turn)
    families = dict.fromkeys(test.partition("[")[0] for test in brief.tests)
    tests = (Unit.parse(test) for test in families)
    related = (hotspot.related for hotspot in brief.spec.hotspots if hotspot.unit == brief.unit)
    kinds = {
        "A test": [test.but(qualname=test.qualname.replace("::", ".")) for test in tests],
        "A caller": [Unit.parse(caller) for caller in function.callers] if function else [],
        "Related code": list(next(related, ())),
    }
    # One of each kind in turn, so that a small budget still gets some of each.
    shown = {brief.unit}
    for rank in range(MOST_OF_A_KIND):
        for title, units in kinds.items():
            if rank < len(units) and units[rank] not in shown:
                shown.add(units[rank])
                yield _quoted(turn, title, units[rank])


def _plan(brief: Brief) -> Iterator[str]:
    """What Mirror found between the module's functions, with who calls them and what they do."""
    for number, debt in enumerate(brief.debt[:MOST_OF_A_KIND], 1):
        task = PLANS[debt.kind].format(detail=debt.detail)
        lines = [f"\n## Plan, step {number}\n{task}\n"]
        for place in debt.places[: 2 * MOST_OF_A_KIND]:
            span = " (lines {} to {})".format(*place.lines) if place.unit.qualname else ""
            lines.append(f"- {place.unit}{span}\n")
            if function := brief.spec.function(place.unit):
                facts = {
                    "Called by": function.callers[:MOST_OF_A_KIND],
                    "Raises": function.raises,
                    "Effects": [str(effect.kind) for effect in function.effects],
                }
                lines += (
                    f"  {title}: {', '.join(told)}\n" for title, told in facts.items() if told
                )
        yield redact("".join(lines), LONGEST_PART)


def _told(brief: Brief) -> Sequence[Attempt]:
    return brief.attempts[-(MOST_ATTEMPTS if brief.unit.qualname else MOST_REJECTED_PARTS) :]


def _importers(brief: Brief, turn: Turn) -> Iterator[str]:
    """The other files that are in the plan or call its private functions, and so may change."""
    own = (f for f in brief.spec.functions() if f.unit.path == brief.unit.path and not f.public)
    paths = {Unit.parse(caller).path for function in own for caller in function.callers}
    planned = (path for debt in brief.debt[:MOST_OF_A_KIND] for path in debt.paths)
    others = dict.fromkeys((*planned, *sorted(paths)))
    for path in [each for each in others if each != brief.unit.path][:MOST_OF_A_KIND]:
        code = Document(turn.target.clone.read(turn.incumbent, path) or b"").text
        if turn.target.layout.is_source(path) and redact(code, None) == code:
            yield _section(f"A file that may change with it: {path}", code)


def _facts(function: FunctionSpec) -> str:
    types = (function.argument_types or {}).items()
    facts = {
        "The tests pass it": [f"{name}: {' or '.join(kinds)}" for name, kinds in types],
        "It raises": function.raises,
        "Its effects": [str(effect) for effect in function.effects],
        "It calls": function.calls,
        "It relies on": function.invariants,
    }
    lines = [f"- {title}: {'; '.join(items)}\n" for title, items in facts.items() if items]
    return f"\n## Its spec\n{redact(''.join(lines), LONGEST_PART)}" if lines else ""


def _recalled(brief: Brief) -> str:
    told = {attempt.candidate.id for attempt in _told(brief)}
    lines = [
        f"{lesson.unit}: {lesson.hypothesis}: {lesson.cause} {_shown_by(lesson.counterexample)}"
        for lesson in brief.recall.lessons
        if lesson.candidate not in told
    ]
    if faults := Counter(brief.recall.faults).most_common(MOST_OF_A_KIND):
        lines.append(f"The commonest faults: {', '.join(f'{name} ({n})' for name, n in faults)}")
    text = "".join(f"- {redact(line.strip())}\n" for line in lines)
    return f"\n## Why earlier rewrites were rejected\n{text}" if lines else ""


def _shown_by(example: Counterexample | None) -> str:
    if example is None:
        return ""
    wanted = f"the {example.aspect} must be {example.incumbent}"
    return f"For `{example.call}` {wanted}, but was {example.challenger}."


def _why(attempt: Attempt) -> str:
    lines = [attempt.reason]
    for finding in attempt.judgement.functions if attempt.judgement else ():
        if example := finding.counterexample:
            lines.append(_shown_by(example))
        for version in ("challenger", "incumbent"):
            rows = [line for line in finding.unexercised if line.startswith(version)]
            lines += [f"Nothing reaches {line}" for line in rows[:MOST_OF_A_KIND]]
    return "\n".join(lines)


def _written(attempt: Attempt) -> str:
    """An attempt's own code, without the old code that its diff would show."""
    unit = attempt.candidate.unit
    return _code_of(attempt.candidate.edits.get(unit.path), unit.qualname)


def _quoted(turn: Turn, title: str, unit: Unit) -> str:
    code = _code_of(turn.target.clone.read(turn.incumbent, unit.path), unit.qualname)
    return _section(f"{title}: {unit}", redact(code, LONGEST_PART)) if code else ""


def _code_of(data: bytes | None, qualname: str) -> str:
    try:
        return Excerpt.of(Document(data or b"").text, qualname).body
    except (source.Unreadable, KeyError):
        return ""


def _stub(brief: Brief) -> str:
    """The decorators, the signature and the docstring."""
    if not brief.unit.qualname:
        raise AgentFailed("a clean-room brief is for one function, not a module")
    text = brief.document.text
    function = functions_in(text)[brief.unit.qualname]
    lines = logical_lines(text)
    start = next(i for i, line in enumerate(lines) if line.last >= function.node.lineno)
    head = lines[start + (ast.get_docstring(function.node) is not None)]
    if function.node.body[-1].lineno <= head.last:
        raise AgentFailed("the function has no body to leave out")
    shown = "".join(source.lines_of(text)[function.first_line - 1 : head.last])
    return f"{shown}{indent_of(lines[start + 1].text)}...\n"


def _section(title: str, code: str) -> str:
    return f"\n## {title}\n{_fenced(code)}"


def _fenced(code: str, language: str = "python") -> str:
    return f"{fenced(code, language)}\n" if code else ""
