"""Inputs that settle a doubt. Each is a known call, with the doubted thing made to happen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from crucible.change.code import Code, Definition
from crucible.inputs.cases import Case, Step
from crucible.inputs.scripts import Writer, script_of
from crucible.inputs.subjects import CallStyle, Subject
from crucible.inputs.variation.cases import CaseVariation
from crucible.values.literals import literal
from crucible.values.nodes import Kind, Node, bare, node_of, sort_of
from ouroboros.syntax.names import Scope
from ouroboros.syntax.program import Symbol

CALLS_OF_A_WRITER = 3
ODD_ANSWERS: tuple[object, ...] = (None, 2, "", "yes", 0, [])
EMPTY = {Kind.STR: "", Kind.BYTES: b"", Kind.INT: 0, Kind.FLOAT: 0.0, Kind.BOOL: False}
CONTAINERS = (Kind.LIST, Kind.TUPLE, Kind.DICT, Kind.SET, Kind.FROZENSET)
OVERRIDE = """\
class Overriding(type({receiver})):
    __slots__ = ()
    {decorator}
    def {name}(*args, **kwargs):
        raise RuntimeError("the override of {name} was used")
object.__setattr__({receiver}, "__class__", Overriding)"""
SHOWN_CONTEXT = """\
def context_in_traceback(call):
    try:
        call()
    except Exception as error:
        if type(error).__name__ in {names!r}:
            hidden = error.__suppress_context__ or error.__context__ is None
            return "none" if hidden else type(error.__context__).__name__"""


class Attempt(NamedTuple):
    case: Case
    control: Case | None = None
    """Agreement on the case settles the doubt only if the incumbent ends otherwise on this one."""


@dataclass(frozen=True)
class Lab:
    variation: CaseVariation
    known: Sequence[Case]
    """Public calls that reach the function, and on which both versions agreed."""
    on_incumbent: Callable[[Case], Node | None]
    """The result of a case's last call."""


Experiment = Callable[[Lab, Case], Iterator[Attempt]]


class _Written:
    """A case as lines of source, into which statements can be put."""

    def __init__(self, case: Case) -> None:
        writer = Writer()
        script = script_of(case, writer)
        *earlier, self.call = (call for _, call in script.steps)
        self.case, self.receiver = case, writer.holders.get("")
        self.objects = [self.receiver] if self.receiver else [*script.watch]
        self.setup = [*script.imports, *script.setup, *earlier]
        node = case.subject.definition.node
        is_lazy = Scope(node).yields or type(node).__name__.startswith("Async")
        self.finished = f"drive({self.call})" if is_lazy else self.call

    def then(self, *lines: str) -> Case:
        """The set-up and these lines, of which the last is the call that is compared."""
        step, text = Step(self.case.subject, {}), "\n".join((*self.setup, *lines))
        return Case((step,), written=text, environ=self.case.environ, varied=True, guessed=True)


def between_calls(*alternatives: str) -> Experiment:
    """Call, run one of these, and call again. `{self}` in it is the object that is called."""

    def attempts(lab: Lab, case: Case) -> Iterator[Attempt]:
        script = _Written(case)
        control = script.then(script.finished, script.call)
        for lines in alternatives:
            for name in script.objects if "{self}" in lines else [""]:
                disturbance = lines.replace("{self}", name)
                yield Attempt(script.then(script.finished, disturbance, script.call), control)

    return attempts


def after_writer(writer: Definition) -> Experiment:
    """Call, call a public function that changes what was read, and call again."""
    subject = Subject(writer)

    def attempts(lab: Lab, case: Case) -> Iterator[Attempt]:
        if subject.receiver and not case.receiver:
            return
        recorded = (each for each in lab.variation.steps[subject.owner] if each.subject == subject)
        invented = (lab.variation.invent_step(subject) for _ in range(CALLS_OF_A_WRITER))
        last = case.steps[-1]
        for step in (*islice(recorded, CALLS_OF_A_WRITER), *filter(None, invented)):
            disturbed = replace(case.with_steps(*case.steps, step, last), guessed=True)
            yield Attempt(disturbed, case.with_steps(*case.steps, last))

    return attempts


def repeated(lab: Lab, case: Case) -> Iterator[Attempt]:
    """The same call twice, and then with each of the others before it."""
    last = case.steps[-1]
    yield Attempt(case.with_steps(*case.steps, last))
    for other in lab.known:
        if other is not case and other.subject == case.subject:
            yield Attempt(case.with_steps(*case.steps[:-1], other.steps[-1], last))


def overridden(name: str, is_property: bool) -> Experiment:
    """On a subclass whose override raises, so that it shows whether that is used, not how often."""

    def attempts(lab: Lab, case: Case) -> Iterator[Attempt]:
        script = _Written(case)
        if script.receiver and case.subject.calling is not CallStyle.CLASS_METHOD:
            decorator = "@property" if is_property else ""
            subclass = OVERRIDE.format(receiver=script.receiver, name=name, decorator=decorator)
            yield Attempt(script.then(subclass, script.call), script.then(script.call))

    return attempts


def raising(parameter: str, error: str) -> Experiment:
    """With a callback that raises this."""

    def attempts(lab: Lab, case: Case) -> Iterator[Attempt]:
        if parameter in case.subject.parameters and (made := lab.variation.hints.error(error)):
            failing = _with_callback(case, parameter, Node(Kind.RAISE, None, made))
            yield Attempt(failing, _with_callback(case, parameter, node_of(True)))

    return attempts


def answering(parameter: str) -> Experiment:
    """With a callback that gives true and false values of other types."""

    def attempts(lab: Lab, case: Case) -> Iterator[Attempt]:
        if parameter in case.subject.parameters:
            failure = Node(Kind.RAISE, None, Node(Kind.CALL, "builtins:RuntimeError"))
            control = _with_callback(case, parameter, failure)
            for answer in ODD_ANSWERS:
                yield Attempt(_with_callback(case, parameter, node_of(answer)), control)

    return attempts


def _with_callback(case: Case, parameter: str, answer: Node) -> Case:
    callback = Node(Kind.CALLBACK, [parameter, False], answer)
    return case.with_slot((len(case.steps) - 1, parameter), callback)


def emptied(function: Definition, parameter: str) -> Experiment:
    """With the empty value of each type that the tests pass, if all of those are known."""
    subject = Subject(function)

    def emptiest(code: Code, node: Node) -> Node | None:
        if node.kind == Kind.OBJECT and (found := code.class_named(node.data.rpartition(":")[2])):
            return node if code.is_always_true(Symbol(found[0], found[1].name)) else None
        if node.kind in EMPTY:
            return node_of(EMPTY[Kind(node.kind)])
        return node.having() if node.kind in CONTAINERS else None

    def attempts(lab: Lab, case: Case) -> Iterator[Attempt]:
        recorded = (each for each in lab.variation.steps[subject.owner] if each.subject == subject)
        given = (
            bare(each.arguments[parameter]) for each in recorded if parameter in each.arguments
        )
        sorts = {sort_of(each): each for each in given if each.kind != Kind.NONE}
        empty = [emptiest(lab.variation.code, each) for each in sorts.values()]
        for node in filter(None, empty) if case.subject == subject and all(empty) else ():
            yield Attempt(case.with_slot((len(case.steps) - 1, parameter), node))

    return attempts


def on_old_pickle(lab: Lab, case: Case) -> Iterator[Attempt]:
    """On an object that the incumbent pickled."""
    script = _Written(case)
    if script.receiver:
        stored = lab.on_incumbent(
            script.then("import pickle", f"pickle.dumps({script.receiver}, 2)")
        )
        if stored and stored.kind == Kind.BYTES:
            load = f"{script.receiver} = pickle.loads({literal(stored)})"
            yield Attempt(script.then("import pickle", load, script.call))


def context_shown(errors: Sequence[str]) -> Experiment:
    """Which earlier error a traceback prints with one of these."""

    def attempts(lab: Lab, case: Case) -> Iterator[Attempt]:
        script, helper = _Written(case), SHOWN_CONTEXT.format(names=[*errors])
        call = script.call
        if script.finished != call:
            is_coroutine = not Scope(case.subject.definition.node).yields
            call = f"asyncio.run({call})" if is_coroutine else f"list({call})"
            helper = f"import asyncio\n{helper}" if is_coroutine else helper
        raising, silent = (f"context_in_traceback(lambda: {each})" for each in (call, None))
        yield Attempt(script.then(helper, raising), script.then(helper, silent))

    return attempts
