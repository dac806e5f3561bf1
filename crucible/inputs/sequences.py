"""Combinations that no test makes: pairs of options, orders of calls, and calls from a callback."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice, product

from crucible.change.code import Code
from crucible.change.configuration import attributes_set, options, setters
from crucible.inputs.cases import RECEIVER, Case, Step
from crucible.inputs.hard_values import HARD
from crucible.inputs.scripts import script_of
from crucible.inputs.subjects import CallStyle, Parameter, Subject
from crucible.inputs.variation.cases import CaseVariation, Start
from crucible.values.nodes import (
    Kind,
    Node,
    bare,
    field,
    fields,
    node_of,
    numbered,
    pair,
    replaced,
    text_of,
)

# These are tried in pairs, so their cost grows with the square.
VALUES_AN_OPTION = 2
STEPS_A_METHOD, RECEIVERS = 2, 3
# Calls in a row: enough to outlast a back-off, and the most that a counterexample may need.
LONG_RUN, LONGEST_RUN = 12, 130
# For a setting of which nothing is known.
GUESSES = (HARD[int].plain, HARD[float].plain, HARD[str].plain, *HARD[bool].common)
# So many of the code's keys may name a setting.
KEYS = 4
# What a callback may do to the collection that it is called from.
EDITS: dict[str, tuple[str, ...]] = {
    Kind.LIST: ("pop(0)", "clear()"),
    Kind.SET: ("clear()",),
    Kind.DICT: ("popitem()",),
}
PROTOCOLS = {"__repr__": "repr", "__str__": "str", "__iter__": "list", "__len__": "len"}


def option_pairs(variation: CaseVariation, start: Start) -> Iterator[Case]:
    case = start.case
    step = len(case.steps) - 1
    optional = (each for each in case.subject.parameters.values() if each.default)
    given = [[((step, p.name), value) for value in _values(variation, p)] for p in optional]
    yield from (case.with_slot(*choice) for choices in given for choice in choices)
    for first, second in combinations(given, 2):
        yield from (case.with_slot(*a).with_slot(*b) for a, b in product(first, second))


def orders(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """With each other call before it and after it, and with two of them before it."""
    case = start.case
    last = case.steps[-1]
    others = _neighbours(variation, last.subject)
    for other in others:
        yield case.with_steps(*case.steps[:-1], other, last)
        if not last.subject.definition.private:
            yield case.with_steps(*case.steps, other)
            yield case.with_steps(*case.steps, other, last)
    for name, node in last.arguments.items():  # a cache takes 1.0 for 1
        hint = last.subject.parameters[name].hint
        if (
            node.kind == Kind.INT
            and abs(node.data) < 2**53
            and (not hint or "float" in ast.unparse(hint))
        ):
            equal = Step(last.subject, {**last.arguments, name: node_of(float(node.data))})
            yield replace(case.with_steps(*case.steps, equal), guessed=True)
    if case.receiver:
        yield from (case.with_steps(a, b, last) for a, b in product(others, others))


def twice(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """The same call again shows state that is kept, and results that are shared."""
    yield start.case.with_steps(*start.case.steps, *start.case.steps)


def after_writers(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """After each method that sets what the changed code reads."""
    *earlier, last = start.case.steps
    read = {word for each in start.changed for word in each.mentions}
    for step in _writers(variation, last.subject, read) if read else ():
        yield start.case.with_steps(*earlier, step, last)


def questioned(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """With every question afterwards, for an object whose private state is not compared."""
    case, script = start.case, script_of(start.case)
    if classes := case.subject.definition.function.classes:
        result, _ = script.steps[-1]
        holder = script.watch[0] if case.receiver and script.watch else result
        yield replace(case, then=(*_questions(variation.code, classes[-1], holder),), varied=True)


def _read_by_one(start: Start) -> set[str]:
    """The words that only one version of the function under study mentions."""
    return {
        word
        for each in start.changed
        if each.old and each.new and each.definition is start.case.subject.definition
        for word in each.old.definition.mentions ^ each.new.definition.mentions
    }


def _writers(variation: CaseVariation, subject: Subject, read: set[str]) -> list[Step]:
    """Calls that set an attribute among these words. Those that few others can replace go first."""
    steps = _neighbours(variation, subject) if subject.receiver else []
    setting = [(step, attributes_set(step.subject.definition) & read) for step in steps]
    counts = Counter(name for _, names in setting for name in names)
    ranked = [(min(counts[name] for name in names), step) for step, names in setting if names]
    return [step for _, step in sorted(ranked, key=lambda each: each[0])]


def long_runs(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """One call so often that a count passes the code's numbers, and many calls in turn."""
    case = start.case
    last = case.steps[-1]
    limits = variation.clues.sizes(LONG_RUN // 2, LONGEST_RUN)
    for times in (LONG_RUN, *(min(2 * limit + 2, LONGEST_RUN) for limit in limits[-1:])):
        yield case.with_steps(*[last] * times)
        for other in _neighbours(variation, last.subject) if case.receiver else ():
            yield case.with_steps(*[other] * times, last)
    # Distinct arguments fill what equal ones would only overwrite.
    for times in (LONG_RUN, *limits[-2:]):
        yield case.with_steps(last, *(_numbered(last, n) for n in range(1, times)), last)
    for run in _recorded_runs(variation, case):
        yield case.with_steps(*run, last)


def with_options(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """After a caller has set an option of the object that only one version reads."""
    case, read = start.case, _read_by_one(start)
    if not case.receiver or (instance := bare(case.receiver)).kind != Kind.OBJECT:
        return
    path = () if instance is case.receiver else (0,)  # inside its label
    for name, value in options(variation.code, case.subject.definition, read).items():
        for other in (each for each in GUESSES if type(each) is type(value) and each != value):
            state = {**fields(instance), name: node_of(other)}
            edited = instance.having(*map(field, state, state.values()))
            yield case.with_slot(RECEIVER, replaced(case.receiver, path, edited))


def after_setters(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """After a call that changes a variable of the module that only one version reads."""
    case, read = start.case, _read_by_one(start)
    found = [] if case.receiver else setters(variation.code, case.subject.definition.path, read)
    keys = sorted(variation.clues.needed_keys | variation.clues.optional_keys)[:KEYS] or ["a"]
    for setter, key, guess in product(map(Subject, found), keys, GUESSES):
        step = Step(setter, dict(_setting(variation, setter, node_of(key), node_of(guess))))
        yield replace(case.with_steps(step, *case.steps), guessed=True)


def _setting(
    variation: CaseVariation, setter: Subject, key: Node, value: Node
) -> Iterator[tuple[str, Node]]:
    """Arguments for a call such as `set_limit(3)`, `put("limit", 3)` or `configure(limit=3)`."""
    named = [each for each in setter.parameters.values() if not each.stars]
    for each in setter.parameters.values():
        if each.stars == "**":
            yield each.name, Node(Kind.DICT, None, pair(key, value))
        elif not each.stars:
            guess = value if each is named[-1] else key
            yield each.name, variation.hints.invent(each.hint) or guess


def reentrant(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """With a callback that uses the object, or changes the collection, that it is called from."""
    case = start.case
    last = case.steps[-1]
    for name in _callbacks(last):
        for holder, node in last.arguments.items():
            for edit in EDITS.get(bare(node).kind, ()):
                yield case.with_slot(
                    (len(case.steps) - 1, name), Node(Kind.REENTRANT, [holder, edit])
                )
    actions = [*_actions(variation, last.subject)] if case.receiver else []
    for step in _neighbours(variation, last.subject):
        for name, action in product(_callbacks(step), actions):
            first = Step(step.subject, {**step.arguments, name: Node(Kind.REENTRANT, ["", action])})
            yield case.with_steps(first, step, last)


def follow_ups(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """With public calls afterwards, which may show what private state holds."""
    case = start.case
    if case.then:
        return
    for expression, kind in start.holders[:3]:
        for call in _questions(variation.code, kind.partition(":")[2], expression):
            yield replace(case, then=(call,), varied=True)
    if not case.written and not case.subject.definition.private:
        steps = (case.steps[-1], *_neighbours(variation, case.subject))
        yield from (case.with_steps(*case.steps, step) for step in steps)
        yield from (case.with_steps(*case.steps, *run) for run in _recorded_runs(variation, case))


def on_a_second_object(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """State that has moved to the class or the module shows in an object that is made later."""
    case = start.case
    run = next(_recorded_runs(variation, case), [])
    recorded = map(bare, variation.values.by_role[case.subject.owner].values())
    made = (variation.values.by_constructor(n) if n.kind == Kind.OBJECT else n for n in recorded)
    for receiver in islice((n for n in made if n and n.kind == Kind.CALL), RECEIVERS):
        for step in run:
            yield replace(case.with_steps(*run, step), receiver=receiver, renewed=True)


def _questions(code: Code, class_name: str, expression: str) -> Iterator[str]:
    """The public calls without arguments that an object of one of the target's classes takes."""
    names = [class_name.rpartition(".")[2]]
    for name in names:
        if found := code.class_named(name):
            bases = (ast.unparse(base).rpartition(".")[2] for base in found[1].bases)
            names += (base for base in bases if base not in names)
            for each in code.definitions(found[0]).values():
                subject, member = Subject(each), each.node.name
                if each.function.classes != (name,) or _required(subject):
                    continue
                if member in PROTOCOLS:
                    yield f"{PROTOCOLS[member]}({expression})"
                elif member[0] != "_" and subject.calling in (CallStyle.GETTER, CallStyle.METHOD):
                    call = "()" if subject.calling is CallStyle.METHOD else ""
                    yield f"{expression}.{member}{call}"


def _values(variation: CaseVariation, parameter: Parameter) -> list[Node]:
    default = parameter.default
    usual = (
        text_of(node_of(default.value))
        if isinstance(default, ast.Constant) and default.value is not ...
        else ""
    )
    tried = (variation.argument(parameter) for _ in range(4 * VALUES_AN_OPTION))
    found = {text_of(node): node for node in tried if node and text_of(node) != usual}
    return [*found.values()][:VALUES_AN_OPTION]


def _neighbours(variation: CaseVariation, subject: Subject) -> list[Step]:
    """A few calls of each function that a caller could use together with it."""
    found: dict[Subject, list[Step]] = {}
    siblings = variation.siblings(subject) if subject.receiver else []
    invented = filter(None, map(variation.invent_step, siblings))
    for step in (*variation.steps[subject.owner], *invented):
        if variation.may_precede(step.subject, subject):
            found.setdefault(step.subject, []).append(step)
    return [step for steps in found.values() for step in steps[:STEPS_A_METHOD]]


def _numbered(step: Step, number: int) -> Step:
    """With its first text or whole number made unlike that of any other number."""
    for name, node in step.arguments.items():
        hint = step.subject.parameters[name].hint
        if node.kind in (Kind.STR, Kind.INT) and (not hint or node.kind in ast.unparse(hint)):
            return Step(step.subject, {**step.arguments, name: numbered(node, number)})
    return step


def _recorded_runs(variation: CaseVariation, case: Case) -> Iterator[list[Step]]:
    """Stretches of the calls that the tests made on such an object."""
    recorded = variation.steps[case.subject.owner] if case.receiver else []
    steps = [step for step in recorded if variation.may_precede(step.subject, case.subject)]
    for start in range(len(steps))[:: 1 + len(steps) // LONG_RUN]:
        yield [*steps[start:], *steps[:start]][:LONG_RUN]


def _callbacks(step: Step) -> list[str]:
    def is_function(node: Node) -> bool:
        if node.kind == Kind.CALLBACK:
            _, is_awaited = node.data
            return not is_awaited
        if node.kind == Kind.MOCK:
            return not str(node.data).startswith(("Async", "NonCallable"))
        return node.kind == Kind.NAME and node.data.replace(":", ".").rpartition(".")[2].islower()

    return [name for name, node in step.arguments.items() if is_function(bare(node))]


def _actions(variation: CaseVariation, subject: Subject) -> Iterator[str]:
    """The public methods that take nothing, or a callback."""
    takers = {s.subject for s in variation.steps[subject.owner] if _callbacks(s)}
    for each in variation.siblings(subject):
        count = _required(each)
        is_public = each.attribute[0] != "_" and each.calling is CallStyle.METHOD
        if is_public and each != subject and (not count or (count == 1 and each in takers)):
            yield f"{each.attribute}({'itself' if count else ''})"


def _required(subject: Subject) -> int:
    return sum(parameter.required for parameter in subject.parameters.values())
