"""Varying a whole case: its arguments, its sequence of calls, and how its result is used."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import Any

from crucible.change.code import Code
from crucible.inputs.cases import LATER, RECEIVER, Case, Slot, Step
from crucible.inputs.subjects import CallStyle, Parameter, Subject
from crucible.inputs.variation.atoms import LARGEST, Atoms
from crucible.inputs.variation.clues import Clues
from crucible.inputs.variation.hints import Hint, Hints
from crucible.inputs.variation.values import Spot, Values
from crucible.values import nodes
from crucible.values.nodes import ATOMS, NUMBERS, SCALARS, Kind, Node, bare, node_of, value_of

Operands = Sequence[Sequence[Any]]
"""Pairs that the code compared while it ran a case."""
# Each step costs a call, and makes a counterexample harder to read.
MAX_STEPS = 5
# Values whose spots are remembered.
MAX_WALKED = 2000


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
        self.surroundings: list[str] = []
        """Those on which a swapped operation is known to depend."""
        self.leads: list[Case] = []
        """Calls on which a private function differs. Their values are tried on its callers."""
        self._walked: dict[object, tuple[Node, list[Spot]]] = {}
        """Each holds its node, so that no other can take that one's id."""

    def learn(self, case: Case) -> None:
        self.steps[case.subject.owner].append(case.steps[-1])
        for slot, node in case.slots():
            self.values.learn(self._role(case, slot), node)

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

    def vary(self, case: Case, operands: Operands = ()) -> Case:
        for _ in range(self.rng.choice((1, 1, 1, 2, 2, 3, 5))):
            ways: list[tuple[float, Callable[[Case], Case | None]]] = [
                (10, self._one_value),
                (0.5, self._all_numbers),
                (2.5 * bool(operands), lambda each: self._answer(each, self.rng.choice(operands))),
                (2 * any(not p.required for p in case.subject.parameters.values()), self._option),
                (2.5 if case.receiver else 0.4, self._sequence),
                (1.5 * self.is_lazy, self._drive),
                (0.7 * self.has_clock, lambda each: replace(each, seed=self.rng.randrange(100))),
                (1.5 * bool(self.surroundings), self._surrounded),
                (4 * bool(self.clues.variables), self._environ),
                (0.7 * bool(self.clues.ducks), self._duck),
                (0.7 * (self.overridable is not None), self._subclass),
                (6 * bool(self.leads and not case.subject.definition.private), self._follow_lead),
            ]
            (way,) = self.rng.choices([way for _, way in ways], [weight for weight, _ in ways])
            case = way(case) or case
        return replace(case, varied=True)

    def holding(self, case: Case, flowing: Collection[object]) -> Iterator[tuple[Case, Slot, Spot]]:
        """Where these values came from. An object that holds one is made by its constructor."""
        texts = [each.lower() for each in flowing if isinstance(each, str) and len(each) > 1]

        def is_wanted(node: Node) -> bool:
            if node.kind not in SCALARS:
                return False
            is_part = node.kind == Kind.STR and any(text in node.data.lower() for text in texts)
            return is_part or value_of(node) in flowing

        for slot, spot in self.spots_in(case) if flowing else ():
            if is_wanted(spot.node):
                yield case, slot, spot
            elif spot.node.kind == Kind.OBJECT and any(
                is_wanted(n) for _, n in nodes.walk(spot.node)
            ):
                opened = self.put(case, slot, spot, self.values.by_constructor(spot.node))
                inside = self._spots(opened, slot, dict(opened.slots())[slot])
                yield from ((opened, slot, each) for each in inside if is_wanted(each.node))

    def _role(self, case: Case, slot: Slot) -> str:
        return case.subject.owner if slot == RECEIVER else slot[1]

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
        return [
            (slot, spot) for slot, node in case.slots() for spot in self._spots(case, slot, node)
        ]

    def put(self, case: Case, slot: Slot, spot: Spot, new: Node | None) -> Case:
        if new is None:
            return case
        return case.with_slot(slot, nodes.replaced(dict(case.slots())[slot], spot.path, new))

    def _one_value(self, case: Case) -> Case | None:
        spots = self.spots_in(case)
        if not spots:
            return None
        chosen = self.rng.choice([slot for slot, _ in case.slots()])
        slot, spot = self.rng.choice([each for each in spots if each[0] == chosen] or spots)
        others = (each.node for at, each in spots if at != slot or each is not spot)
        near = [node for node in others if node.kind in ATOMS]
        held = (
            nodes.fields(each.node).values() for _, each in spots if each.node.kind == Kind.OBJECT
        )
        near += (node for values in held for node in values if node.kind in ATOMS)
        if spot.node.kind == Kind.OBJECT and self.rng.random() < 0.6:
            rebuilt = self.values.by_constructor(spot.node)
            return self._one_value(self.put(case, slot, spot, rebuilt)) if rebuilt else None
        new, guessed = self.values.vary(spot, near)
        return replace(self.put(case, slot, spot, new), guessed=case.guessed or guessed)

    def _all_numbers(self, case: Case) -> Case:
        """Rounding differs only on unround numbers, and on several at once."""
        for slot, spot in self.spots_in(case)[:30]:
            if spot.node.kind == Kind.FLOAT:
                new = round(self.rng.uniform(0, 20), self.rng.choice((1, 1, 2)))
                case = self.put(case, slot, spot, node_of(new))
            elif spot.node.kind == Kind.INT and self.rng.random() < 0.5:
                case = self.put(case, slot, spot, node_of(self.rng.randint(0, 12)))
        return case

    def _answer(self, case: Case, compared: Sequence[Any]) -> Case | None:
        """Turn one side of a comparison into the other, wherever it seems to have come from."""
        have, want = self.rng.sample(list(compared), 2)
        spots = self.spots_in(case)
        if isinstance(have, str) != isinstance(want, str):
            return None
        if (slot := self._left_at_default(case, have)) and self.rng.random() < 0.5:
            return case.with_slot(slot, node_of(want))
        if not isinstance(have, str) and abs(want) < LARGEST:
            want += self.rng.choice((0, 0, 1, -1))
            numbers = [
                (slot, spot)
                for slot, spot in spots
                if spot.node.kind in NUMBERS and abs(value_of(spot.node)) < LARGEST
            ]
            exact = [each for each in numbers if value_of(each[1].node) == have]
            if numbers and (exact or self.rng.random() < 0.6):
                slot, spot = self.rng.choice(exact or numbers)
                old = value_of(spot.node)
                new = old + want - have
                if have and not exact and self.rng.random() < 0.5:
                    new = old * want / have
                if abs(new) < LARGEST:
                    return self.put(case, slot, spot, node_of(type(old)(new)))
                return None
        sought = re.compile(re.escape(str(have)), re.IGNORECASE)
        texts = [
            (slot, s) for slot, s in spots if s.node.kind == Kind.STR and sought.search(s.node.data)
        ]
        if not texts:
            return None
        slot, spot = self.rng.choice(texts)
        found, text = self.rng.choice(list(sought.finditer(spot.node.data))), spot.node.data
        return self.put(
            case, slot, spot, node_of(f"{text[: found.start()]}{want}{text[found.end() :]}")
        )

    def _left_at_default(self, case: Case, value: object) -> Slot | None:
        """A parameter that has this value without being given it."""
        for name, parameter in case.subject.parameters.items():
            default = getattr(parameter.default, "value", None)
            if name not in case.steps[-1].arguments and repr(default) == repr(value):
                return len(case.steps) - 1, name
        return None

    def _option(self, case: Case) -> Case | None:
        """Give an optional argument, or leave one out."""
        index = len(case.steps) - 1
        optional = [each for each in case.subject.parameters.values() if not each.required]
        if not optional:
            return None
        parameter = self.rng.choice(optional)
        if parameter.name in case.steps[index].arguments and self.rng.random() < 0.5:
            return case.with_slot((index, parameter.name), None)
        value = self.argument(parameter)
        return case.with_slot((index, parameter.name), value) if value else None

    def argument(self, parameter: Parameter) -> Node | None:
        choices = [self.values.recorded(parameter.name)]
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

    def _sequence(self, case: Case) -> Case | None:
        """Put another call in front, or take one away."""
        *before, last = case.steps
        if before and (len(case.steps) >= MAX_STEPS or self.rng.random() < 0.2):
            del before[self.rng.randrange(len(before))]
            return case.with_steps(*before, last)
        step: Step | None = self.rng.choice(case.steps)
        roll = self.rng.random()
        if roll < 0.35:
            step = self.rng.choice(self.steps[last.subject.owner] or [last])
        elif roll < 0.7 and case.receiver:
            step = self.invent_step(self.rng.choice(self.siblings(last.subject)))
            if step and (fuller := self._with_tested_type(step)):
                step, case = fuller, replace(case, guessed=True)
        if step is None or not self.may_precede(step.subject, last.subject):
            return None
        before.insert(self.rng.randint(0, len(before)), step)
        return case.with_steps(*before, last)

    def _with_tested_type(self, step: Step) -> Step | None:
        """`*args` take anything, and the object may keep it for the code that asks its type."""
        starred = [
            p.name for p in step.subject.parameters.values() if p.stars == "*" and not p.hint
        ]
        kinds = [name for tested in self.clues.tested.values() for name in tested]
        item = self.hints.make(Hint(self.rng.choice(kinds))) if starred and kinds else None
        more = {starred[0]: Node(Kind.TUPLE, None, item)} if item else {}
        return Step(step.subject, {**step.arguments, **more}) if more else None

    def siblings(self, subject: Subject) -> list[Subject]:
        found = map(Subject, self.code.definitions(subject.definition.path).values())
        return [each for each in found if each.owner == subject.owner]

    def may_precede(self, earlier: Subject, last: Subject) -> bool:
        """Only what a caller could do: public calls, on the same kind of receiver."""
        name = earlier.definition.node.name
        public = not earlier.definition.private and name not in (
            "__new__",
            "__post_init__",
            "__del__",
        )
        on_class = last.calling is CallStyle.CLASS_METHOD
        fits = bool(earlier.receiver) == bool(last.receiver) and on_class <= (
            earlier.calling is last.calling
        )
        return earlier == last or (public and fits)

    def _drive(self, case: Case) -> Case:
        after = node_of(self.rng.choice((0, 1, 1, 2, 3)))
        stop = Node(Kind.CALL, "builtins:KeyboardInterrupt")
        error = self.values.error()
        drive = self.rng.choice(
            ((), (after,), (after, error), (after, error), (after, stop), (node_of(20), after))
        )
        return replace(case, drive=drive)

    def _surrounded(self, case: Case) -> Case:
        return replace(case, surroundings=(self.rng.choice(self.surroundings),))

    def _environ(self, case: Case) -> Case:
        name, given = self.rng.choice([*self.clues.variables]), dict(case.environ)
        given[name] = self.values.atoms.text(given.get(name, "")).replace("\0", "")
        return replace(case, environ=tuple(given.items()))

    def _duck(self, case: Case) -> Case | None:
        for slot, node in case.slots():
            if slot[1] in self.clues.ducks and slot != LATER and node.kind != Kind.OFFERING:
                duck = Node(Kind.OFFERING, sorted(self.clues.ducks[slot[1]]), node)
                return replace(case.with_slot(slot, duck), guessed=True)
        return None

    def _subclass(self, case: Case) -> Case | None:
        if case.receiver is None or bare(case.receiver).kind not in (Kind.OBJECT, Kind.CALL):
            return None
        receiver = Node(Kind.SUBCLASSED, self.overridable, case.receiver)
        return replace(case.with_slot(RECEIVER, receiver), guessed=True)

    def _follow_lead(self, case: Case) -> Case | None:
        lead = self.rng.choice(self.leads)
        name, value = self.rng.choice([*lead.steps[-1].arguments.items()] or [("", nodes.NONE)])
        similar = [each for each in case.subject.parameters if name and name in each]
        if similar and self.rng.random() < 0.8:
            slot = (len(case.steps) - 1, self.rng.choice(similar))
            if value.kind == Kind.BOOL:  # the caller's flag may be the opposite one
                value = node_of(self.rng.random() < 0.5)
            return replace(case.with_slot(slot, value), guessed=True)
        atoms = [
            inner
            for _, inner in nodes.walk(value)
            if inner.kind in (Kind.STR, Kind.BYTES, Kind.INT, Kind.FLOAT)
        ]
        spots = [(slot, spot) for slot, spot in self.spots_in(case) if spot.node.kind in ATOMS]
        if not atoms or not spots:
            return None
        (slot, spot), atom = self.rng.choice(spots), self.rng.choice(atoms)
        if spot.node.kind == atom.kind == Kind.STR and spot.node.data.count(" ") > 1:
            words = spot.node.data.split(" ")
            words.insert(self.rng.randint(0, len(words)), atom.data)
            atom = node_of(" ".join(words))
        if atom.kind != spot.node.kind and not spot.is_member:
            return None
        return replace(
            self.put(case, slot, spot, atom), guessed=case.guessed or atom.kind != spot.node.kind
        )
