"""Which findings of an earlier run still hold after an edit.

A challenger is split into the bodies of its functions and a *frame*, which is all the rest. If the
frames differ, nothing is reused. Otherwise each finding has a *footprint*: the functions that its
evidence may have run. It starts from the function, and grows until nothing more is added by:

- what a function in it may call, in any version that was seen;
- the other methods of its class, and the functions that share a variable or an attribute with it,
  which a search calls to set the scene;
- the changed callers and a helper's callers, whose calls count as evidence on it;
- all that the tests of those functions enter, and all that calls which someone wrote name.

A finding is kept only if no edited function lies in its footprint. Functions are told apart by
name alone, so every mistake costs a search and none a verdict.
"""

import ast
import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from ouroboros.records import Finding, Judgement, Record, Unit
from ouroboros.records.reasons import Reason
from ouroboros.syntax import source
from ouroboros.syntax.dependencies import ANYTHING, Dependencies, names_in, node_of, statements
from ouroboros.target.layout import Layout

# A difference is always looked for again: it is found quickly, and must never outlive its cause.
REUSABLE = {
    *(Reason.AGREED, Reason.PROVED, Reason.UNCALLED, Reason.UNCOMPARED, Reason.UNREACHED),
    *(Reason.SWAP_UNSEARCHED, Reason.NO_MUTANTS, Reason.MUTANTS_SURVIVE),
    *(Reason.NO_EFFECT, Reason.SWAP_DIFFERS, Reason.EFFECT_UNSEEN),
    *(Reason.CALL_UNCOMPARED, Reason.BLIND_SPOT),
    *(Reason.UNVARIED, Reason.SQL_UNTRIED, Reason.TRAFFIC_DIFFERS, Reason.LOCK_SCOPE),
}
WORD = re.compile(r"[^\W\d]\w*")


class Body(Record):
    code: str
    """A digest that leaves out layout and comments."""
    position: str
    """A digest of where its statements stand."""
    uses: tuple[str, ...]


class Edit(Record):
    """A challenger, by how it differs from the base."""

    frame: str
    """A digest of all but the bodies of functions."""
    bodies: Mapping[str, Body]
    """Of the functions that differ from the base's, by `str(unit)`."""


class Run(Record):
    edit: Edit
    judgement: Judgement
    kept_inputs: Mapping[str, str]
    """For each function, a digest of the inputs that this run left for the next search."""


class Footprints:
    def __init__(
        self,
        modules: Sequence[ast.Module],
        earlier: Iterable[Edit],
        covering: Mapping[str, Sequence[str]],
        offered: str,
        kept: Mapping[str, str],
        has_public_setting: bool,
    ) -> None:
        """`covering` has the tests that enter each unit, and `kept` the text of its kept inputs.

        `offered` is the text of calls that someone wrote. With the `public` setting, any function
        may be a helper.
        """
        self._covering, self._has_public_setting = covering, has_public_setting
        self._offered = {*WORD.findall(offered)}
        self._variables = _variables(modules)
        uses = defaultdict[str, set[str]](set)
        self._functions: set[str] = set()
        for unit, body in (each for edit in earlier for each in edit.bodies.items()):
            uses[_name(unit)].update(body.uses)
        for unit, text in kept.items():
            uses[_name(unit)].update(WORD.findall(text))
        for function in (each for tree in modules for each in source.functions(tree).values()):
            name = node_of(function.qualname)
            self._functions.add(name)
            for owner in function.classes:
                uses[owner].add(name)
            if ">>>" in (examples := ast.get_docstring(function.node) or ""):
                uses[name].update(WORD.findall(examples))
        self._graph = Dependencies(modules, uses)
        self._reach = {name: self._graph.used_by([name]) for name in self._functions}
        self._always = self._graph.at_import() | self._graph.run_unnamed()

    def of(self, unit: str, changed: Collection[str]) -> set[str]:
        """The names that the evidence on this unit may have run. `changed` are all such units."""
        name = _name(unit)
        subjects = self.judges(unit)
        subjects |= {each for each in map(_name, changed) if name in self._reach.get(each, ())}
        state = self._graph.used_by(subjects) & self._variables
        subjects |= {each for each, reach in self._reach.items() if reach & state}
        called = self._graph.used_by(subjects | self._offered)
        tests = {t for each, own in self._covering.items() if _name(each) in called for t in own}
        entered = (each for each, own in self._covering.items() if not tests.isdisjoint(own))
        return called | self._graph.used_by(map(_name, entered)) | self._always

    def judges(self, unit: str) -> set[str]:
        """The function, and the callers through which it is judged if it is a helper."""
        found = {_name(unit)}
        waiting = [*found] if self.is_helper(unit) else []
        while waiting:
            callers = self._graph.callers(waiting.pop()) - found
            found |= callers
            waiting += (c for c in callers if self._has_public_setting or source.is_private(c))
        return found

    def is_helper(self, unit: str) -> bool:
        is_private = any(map(source.is_private, Unit.parse(unit).qualname.split(".")))
        return is_private or self._has_public_setting or unit not in self._covering


def still_holding(
    run: Run, now: Edit, kept_inputs: Mapping[str, str], footprints: Footprints, layout: Layout
) -> dict[str, Finding]:
    """By unit. Also on functions that were removed, or that changed only through what they use."""
    earlier = findings_by_unit(run.judgement, layout)
    changed = {*earlier, *run.edit.bodies, *now.bodies}
    before, after = ({u: b.code for u, b in each.bodies.items()} for each in (run.edit, now))
    edited = {_name(unit) for unit, _ in before.items() ^ after.items()}
    edited |= {_name(unit) for unit, _ in run.kept_inputs.items() ^ kept_inputs.items()}

    def holds(unit: str, finding: Finding) -> bool:
        names_lines = finding.unexercised or finding.mutation.survivors
        is_in_place = unit in now.bodies and now.bodies[unit] == run.edit.bodies.get(unit)
        if finding.code not in REUSABLE or (names_lines and not is_in_place):
            return False
        footprint = footprints.of(unit, changed)
        return not edited or footprint.isdisjoint({*edited, ANYTHING})

    held = {unit for unit, finding in earlier.items() if holds(unit, finding)}
    # A helper is judged with its callers, so they are known together or not at all.
    judges = (footprints.judges(unit) for unit in changed if footprints.is_helper(unit))
    groups = [{unit for unit in changed if _name(unit) in each} for each in judges]
    while lost := {unit for group in groups if not group <= held for unit in group} & held:
        held -= lost
    return {unit: finding for unit, finding in earlier.items() if unit in held}


def findings_by_unit(judgement: Judgement, layout: Layout) -> dict[str, Finding]:
    return {
        str(Unit(path=each.path, qualname=each.name.removeprefix(module))): each
        for each in judgement.functions
        if layout.is_source(each.path)
        and each.name.startswith(module := f"{layout.module_name(each.path)}.")
    }


def split(content: bytes, old: Collection[str] | None = None) -> tuple[dict[str, Body], str]:
    """A module's functions, and all the rest of it.

    The rest leaves out a function that is not among the `old`, if defining it runs no code.
    """
    module, bodies, added = source.parse(content), {}, set()
    for qualname, function in source.functions(module).items():
        node = function.node
        bodies[qualname] = Body(
            code=digest(ast.dump(node)),
            position=digest(ast.dump(node, include_attributes=True)),
            uses=tuple(sorted(names_in(node))),
        )
        node.body = []
        runs_code = node.decorator_list or any(isinstance(n, ast.Call) for n in ast.walk(node))
        if old is not None and qualname not in old and "#" not in qualname and not runs_code:
            added.add(node)
    for parent in (n for n in ast.walk(module) if isinstance(n, ast.Module | ast.ClassDef)):
        parent.body = [node for node in parent.body if node not in added]
    return bodies, ast.dump(module)


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _variables(modules: Iterable[ast.Module]) -> set[str]:
    """The names of all that one call may leave changed for another."""
    found: set[str] = set()
    for module in modules:
        for statement in statements(module):
            is_constant = isinstance(getattr(statement, "value", None), ast.Constant)
            for node in () if is_constant else ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    found.add(node.id)
        for node in ast.walk(module):
            match node:
                case ast.Global(names):
                    found.update(names)
                case ast.Attribute(attr=name, ctx=ast.Store() | ast.Del()):
                    found.add(name)
                case ast.Subscript(ast.Attribute(attr=name), _, ast.Store() | ast.Del()):
                    found.add(name)
    return found


def _name(unit: str) -> str:
    return node_of(Unit.parse(unit).qualname)
