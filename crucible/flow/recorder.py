"""Where a walk through a function stands, and the steps that it has noted."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from crucible.change.code import Definition
from crucible.flow.origins import Origins
from crucible.flow.steps import Path, Step, Verb
from crucible.flow.values import (
    UNKNOWN,
    Box,
    Closure,
    Frame,
    Origin,
    Plain,
    Value,
    either,
    is_literal,
    leaves,
    origins,
)

MOST_STEPS = 20_000


class TooLarge(Exception):
    """The function has more steps than can be compared."""


class Recorder:
    def __init__(self, known: Origins, function: Definition) -> None:
        self.origins = known
        self.steps: list[Step] = []
        self.closures: list[Closure] = []
        self.frame = Frame(function, set())
        self.path: Path | None = Path()
        self.statement: ast.AST = function.node
        self.handled: frozenset[str] = frozenset()
        self.loops: tuple[ast.AST, ...] = ()
        self.live: tuple[Origin, ...] = ()
        self.repeats: list[Origin] = []
        """What the innermost loop goes through, unless it is about to be left."""
        self.inside = ""
        self.returns: list[Path | None] = []
        self.breaks: list[Path | None] = []
        self.continues: list[Path | None] = []
        self._work = 0
        self.is_rehearsal = False
        """Whether a loop is being walked only to learn what its variables hold in later rounds."""

    @contextmanager
    def having(self, **settings: object) -> Iterator[None]:
        before = {name: getattr(self, name) for name in settings}
        vars(self).update(settings)
        try:
            yield
        finally:
            vars(self).update(before)

    def note(
        self,
        verb: Verb,
        subject: Origin | None = None,
        detail: str = "",
        operands: Mapping[str, Value] = {},
        callees: tuple[Definition, ...] = (),
        question: ast.expr | None = None,
        written: ast.expr | None = None,
    ) -> None:
        self._work += 1
        if self._work > MOST_STEPS:
            raise TooLarge
        if self.path and not self.is_rehearsal:
            number = len(self.steps)
            place = self.path, self.statement, self.handled, self.loops, self.live, self.inside
            more = operands, callees, question, written
            self.steps.append(Step(verb, subject, detail, number, *place, *more))
            self.path = replace(self.path, earlier=self.path.earlier | 1 << number)

    def ask(self, verb: Verb, value: Value, detail: str = "") -> None:
        """A step for each thing that the value may be."""
        for subject in (*origins(value),) or (None,):
            if not (verb is Verb.HASH and subject and subject.is_hashable):
                self.note(verb, subject, detail)

    def variable(self, name: str) -> Value | None:
        """None if it is no local one."""
        if not (frame := self._frame_of(name)):
            return None
        return self.path.variables.get((frame, name), ()) if self.path else ()

    def bind(self, name: str, value: Value) -> None:
        if not (frame := self._frame_of(name)):
            self.note(Verb.STORE, self.origins.named(self.frame.definition.path, name))
        elif self.path:
            variables = {**self.path.variables, (frame, name): value or (UNKNOWN,)}
            self.path = replace(self.path, variables=variables)

    def members(self, value: Value, is_key: bool = False) -> Value:
        boxes = (each for each in value if isinstance(each, Box))
        inside = (b.keys if is_key and b.keys is not None else b.members for b in boxes)
        given = (self.origins.member(each, is_key) for each in origins(value))
        return either(*inside, given) or (UNKNOWN,)

    def member_at(self, holder: Value, key: Value) -> Value:
        found = self.members(holder)
        if not (is_literal(key) and len(key) == 1 and isinstance(key[0], Plain)):
            return found
        return tuple(replace(t, key=key[0].text) if isinstance(t, Origin) else t for t in found)

    def iterate(self, value: Value) -> Value:
        self.ask(Verb.ITERATION, value)
        return self.members(value, is_key=True)

    def look_up(self, key: Value, holder: Value) -> None:
        """What `in`, a subscript or `get` asks of a key."""
        is_hashed = any(each.is_hashed for each in holder if isinstance(each, Box))
        self.ask(Verb.HASH if is_hashed else Verb.KEY if origins(holder) else Verb.EQUALITY, key)

    def either_or(self, preferred: Value, fallback: Value) -> Value:
        for each in origins(fallback):
            self.note(Verb.FALLBACK, each)
        return either(preferred, fallback)

    def collected(self, value: Value) -> None:
        """Into a list. What does not come from the loop around it gets there once a round."""
        for source in self.repeats:
            if not any(each.text.startswith(source.text) for each in leaves(value)):
                for each in origins(value):
                    self.note(Verb.REPETITION, each, source.text)

    def change(self, holder: Value, added: Value = (), key: Value = ()) -> None:
        for thing in holder:
            if isinstance(thing, Box):
                thing.add(added, key)
            elif isinstance(thing, Origin):
                self.note(Verb.STORE, thing, "", {"value": added})

    def _frame_of(self, name: str) -> Frame | None:
        frame: Frame | None = self.frame
        while frame and name not in frame.locals:
            frame = frame.outer
        return frame
