"""What every way of varying a case builds on: what was recorded, and where a value can change."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from crucible.change.changed import Changed
from crucible.change.code import Code
from crucible.change.swaps import Swap
from crucible.inputs.cases import RECEIVER, SUPPOSED_VALUE, Case, Slot, Step
from crucible.inputs.subjects import CallStyle, Parameter, Subject
from crucible.inputs.variation.atoms import Atoms
from crucible.inputs.variation.clues import Clues
from crucible.inputs.variation.hints import Hints
from crucible.inputs.variation.values import Spot, Values
from crucible.values import nodes
from crucible.values.nodes import NUMBERS, TEXTS, Kind, Node, node_of, value_of

# Values whose spots are remembered.
MAX_WALKED = 2000


@dataclass(frozen=True)
class Start:
    """A case to vary, and what is known of it."""

    case: Case
    flowing: Sequence[object] = ()
    """The values that the changed operations were given when it ran."""
    operands: Sequence[Sequence[Any]] = ()
    """The pairs that the code compared when it ran."""
    swaps: Sequence[Swap] = ()
    """Those that it reached."""
    changed: Sequence[Changed] = ()
    partner: Case | None = None
    """One that took a branch which this one did not."""
    holders: Sequence[tuple[str, str]] = ()
    """The objects whose private state differed afterwards: an expression, and its class."""


class Located(NamedTuple):
    case: Case
    slot: Slot
    spot: Spot


class CaseVariation:
    def __init__(self, code: Code, clues: Clues, seed: int) -> None:
        self.rng = Random(seed)
        self.code, self.clues = code, clues
        atoms = Atoms(self.rng, clues)
        self.hints = Hints(code, self.rng, atoms)
        self.values = Values(self.rng, clues, self.hints, atoms)
        self.steps: dict[str, list[Step]] = defaultdict(list)
        """Recorded calls, by the class or module that they belong to."""
        self.overridable: list[str] | None = None
        """If a subclass might see the change: the methods for it to override."""
        self.is_lazy = self.has_clock = False
        self.is_reshaped = False
        """Whether some class has other private attributes now, so that they are not compared."""
        self.surroundings: list[str] = []
        """Those on which a swapped operation is known to depend."""
        self.keywords: set[str] = set()
        """The texts that swapped comparisons look for."""
        self.leads: list[Case] = []
        """Calls on which a private function differs. Their values are tried on its callers."""
        self._walked: dict[object, tuple[Node, list[Spot]]] = {}
        """Each holds its node, so that no other can take that one's id."""

    def learn(self, case: Case) -> None:
        self.steps[case.subject.owner].append(case.steps[-1])
        given = case.subject.parameters.values()
        self.values.keyword_roles.update(each.name for each in given if each.stars == "**")
        for slot, node in case.slots():
            if not (case.unbuilt and slot == RECEIVER):
                self.values.learn(self._role(case, slot), node)

    def has_stranger(self, step: Step) -> bool:
        """Whether it passes an object where no hint allows it, and recorded calls passed none."""
        if not step.subject.definition.private:
            return False
        recorded = [each for each in self.steps[step.subject.owner] if each.subject == step.subject]

        def is_object(node: Node) -> bool:
            return nodes.bare(node).kind in (Kind.OBJECT, Kind.CALL)

        return any(
            is_object(node) and given and not any(map(is_object, given))
            for name, node in step.arguments.items()
            if not step.subject.parameters[name].hint
            for given in [[each.arguments[name] for each in recorded if name in each.arguments]]
        )

    def invent(self, subject: Subject) -> Case | None:
        """A call from hints and from what other calls were given."""
        step = self.invent_step(subject)
        receiver: Node | None = None
        if subject.calling is CallStyle.CLASS_METHOD:
            receiver = Node(Kind.NAME, subject.owner)
        elif subject.receiver:
            built = self.hints.construct(subject.definition.function.classes[-1])
            receiver = self.values.recorded(subject.owner) or built
        if step is None or (subject.receiver and receiver is None):
            return None
        return Case((step,), receiver, varied=True, guessed=True)

    def holding(self, case: Case, flowing: Collection[object]) -> Iterator[Located]:
        """Where these values came from. An object that holds one is made by its constructor."""
        texts = [each.lower() for each in flowing if isinstance(each, str) and len(each) > 1]

        def is_wanted(node: Node) -> bool:
            if node.kind in TEXTS:
                return node.data in flowing or any(text in node.data.lower() for text in texts)
            return node.kind in NUMBERS and value_of(node) in flowing

        for slot, spot in self.spots_in(case) if flowing else ():
            if is_wanted(spot.node):
                yield Located(case, slot, spot)
            elif spot.node.kind == Kind.OBJECT and any(
                is_wanted(n) for _, n in nodes.walk(spot.node)
            ):
                opened = self.put(case, slot, spot, self.values.by_constructor(spot.node))
                inside = self._spots(opened, slot, dict(opened.slots())[slot])
                yield from (Located(opened, slot, each) for each in inside if is_wanted(each.node))

    def _role(self, case: Case, slot: Slot) -> str:
        if slot != RECEIVER:
            return case.supposed.role if case.supposed and slot == SUPPOSED_VALUE else slot[1]
        is_class = case.subject.calling is CallStyle.CLASS_METHOD
        return f"the class {case.subject.owner}" if is_class else case.subject.owner

    def _spots(self, case: Case, slot: Slot, node: Node) -> list[Spot]:
        parameter = case.steps[slot[0]].subject.parameters[slot[1]] if slot[0] >= 0 else None
        hint = parameter.hint if parameter and not parameter.stars else None
        role = self._role(case, slot)
        # A varied case shares all but one value with its parent, so most were walked before.
        if (key := (id(node), hint, role)) not in self._walked:
            if len(self._walked) >= MAX_WALKED:
                self._walked.clear()
            self._walked[key] = node, self.values.spots(node, hint, role)
        _, spots = self._walked[key]
        return spots

    def spots_in(self, case: Case) -> list[tuple[Slot, Spot]]:
        slots = [(SUPPOSED_VALUE, case.supposed.value)] if case.supposed else case.slots()
        return [(slot, spot) for slot, node in slots for spot in self._spots(case, slot, node)]

    def put(self, case: Case, slot: Slot, spot: Spot, new: Node | None) -> Case:
        if new is None:
            return case
        return case.with_slot(slot, nodes.replaced(dict(case.slots())[slot], spot.path, new))

    def argument(self, parameter: Parameter) -> Node | None:
        choices = [self.values.fitting(parameter.name, None if parameter.stars else parameter.hint)]
        if not parameter.stars:
            choices.append(self.hints.invent(parameter.hint))
        if isinstance(parameter.default, ast.Constant) and parameter.default.value is not ...:
            default = parameter.default.value
            choices.append(node_of(not default if isinstance(default, bool) else default))
        return self.rng.choice([choice for choice in choices if choice] or [None])

    def learn_from_callers(self, subject: Subject) -> None:
        """Take the constants that the target's own code passes to it as recorded arguments."""
        definition = subject.definition
        for user in self.code.users(definition.path, definition.node.name):
            for call in (node for node in ast.walk(user.node) if isinstance(node, ast.Call)):
                if ast.unparse(call.func).rpartition(".")[2] == definition.node.name:
                    named = ((each.arg or "", each.value) for each in call.keywords)
                    for name, given in (*zip(subject.parameters, call.args, strict=False), *named):
                        with suppress(ValueError, TypeError):
                            self.values.learn(name, node_of(ast.literal_eval(given)))

    def invent_step(self, subject: Subject) -> Step | None:
        required = [each for each in subject.parameters.values() if each.required]
        arguments = {each.name: value for each in required if (value := self.argument(each))}
        return Step(subject, arguments) if len(arguments) == len(required) else None

    def siblings(self, subject: Subject) -> list[Subject]:
        found = map(Subject, self.code.definitions(subject.definition.path).values())
        return [each for each in found if each.owner == subject.owner]

    def may_precede(self, earlier: Subject, last: Subject) -> bool:
        """Only what a caller could do: public calls, on the same kind of receiver."""
        name = earlier.definition.node.name
        public = not earlier.definition.private and name not in (
            "__new__",
            "__post_init__",
            "__setstate__",
            "__del__",
            "__hash__",  # which may turn on an address
        )
        on_class = last.calling is CallStyle.CLASS_METHOD
        fits = bool(earlier.receiver) == bool(last.receiver) and on_class <= (
            earlier.calling is last.calling
        )
        return earlier == last or (public and fits)
