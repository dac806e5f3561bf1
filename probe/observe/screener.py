"""Running one script on many values, with only a glance at each outcome. Only ever in a fork.

A replay looks at all that a call can change, which costs far more than most calls do. Here the
script is compiled once, with holes for its texts and numbers, and variables and the process are
looked after once for all its variants. That is no evidence. It picks the variants worth a replay.
"""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any
from zlib import crc32

from ..messages import HOLES, Glance, Replayed, Script, Sheet
from ..values import names, standins
from ..values.encoding import Encoder
from ..values.standins import CALLS, Raises, attempt
from ..values.state import State
from . import clock, confinement, identities, observations, surroundings
from .marks import MARKS
from .replayer import FOLDER, MAX_NODES, Replayer, compiled, errors_in, is_accidental

FAILED = 0
"""The checksum of a variant that could not be made, or did not end."""


class Screener(Replayer):
    def __init__(self, state: State, singletons: dict[int, str]) -> None:
        super().__init__(state, singletons)
        self._features: set[object] = set()
        # These only steer the search, and would take half the time of a small call.
        vars(MARKS).update(
            operand=_last, pattern=_last, side=_last, rival=lambda _, value, *rest: value
        )

    def screen(self, sheet: Sheet, steps: int, seconds: float) -> list[Glance]:
        """It stops at a variant that does not end, as many more would not."""
        self._sheet, self._seconds, self._glances = sheet, seconds, list[Glance]()
        if self.run(sheet["script"], steps, seconds)["status"] != "done":
            self._glances.append((FAILED, False, False))
        return self._glances

    def _observe(self, script: Script, steps: int, whole: bool, stack: ExitStack) -> Replayed:
        output = io.StringIO()
        warned = self._surround(script, stack, output, output)
        stack.callback(self._look_back, self._process_before(script), {})
        setup = compiled(names.following_moves(script["setup"]), "exec")
        for number, edits in enumerate(self._sheet["variants"]):
            if number:  # the first may have to warm up
                confinement.allow(self._seconds)
            scope = {**self._scope, HOLES: _edited(self._sheet["values"], edits)}
            clock.rewind(script["seed"])
            identities.rewind()
            MARKS.reset(steps)
            if isinstance(attempt(exec, setup, scope), Raises):
                self._glances.append((FAILED, True, False))
            else:
                values = self._called(script, steps, scope)
                said = output.getvalue(), [str(each.message) for each in warned], self.logs
                self._glances.append(self._glance(values, said))
            output.seek(0)
            output.truncate()
            del CALLS[:], self.logs[:], warned[:]
            if self.guard.written:
                confinement.empty(FOLDER)
                self.guard.written.clear()
        self.state.put_back(self.state.altered())
        return {"status": "done"}

    def _called(self, script: Script, steps: int, scope: dict[str, Any]) -> dict[str, Any]:
        given = {name: scope[name] for name in script["watch"]}
        MARKS.reset(steps, self._supposed(script, scope))
        values = {name: self._step(name, call, script, scope) for name, call in script["steps"]}
        if self._sheet["has_closures"]:
            arguments = eval(compiled(script["later"], "eval"), scope)
            values["later"] = standins.call_closures([*values.values(), given], arguments)
        return {**values, **given}

    def _glance(self, values: dict[str, Any], said: object) -> Glance:
        errors = [*errors_in(values.values())]
        features = {(mark, min(count, 3)) for mark, count in MARKS.hits.items()}
        features.update(MARKS.margins, map(type, errors))  # type: ignore[arg-type]
        is_new = not features <= self._features
        self._features |= features
        encode = Encoder(self.singletons, MAX_NODES, drain=True, wording=False)
        files = self.guard.written and surroundings.files_at(self._written_paths(), FOLDER)
        seen = [*encode.aspects(values).values(), repr(said), encode(CALLS), encode(files)]
        checksum = crc32(observations.as_text(seen).encode())
        return checksum, any(map(is_accidental, errors)), is_new


def _last(*given: Any) -> Any:
    return given[-1]


def _edited(values: Sequence[Any], edits: Sequence[tuple[int, Any]]) -> list[Any]:
    edited = [*values]
    for hole, value in edits:
        edited[hole] = value
    return edited
