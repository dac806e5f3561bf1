"""The imports check: each affected module loads as before, in an interpreter without pytest."""

import ast
import json
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from crucible.change.actions import acts_on_import
from crucible.change.classes import registrar
from crucible.change.code import Code
from crucible.change.obligations import Change, Obligation, ObligationKind
from crucible.change.toplevel import may_act
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.compare.pair import INCUMBENT, Pair
from crucible.inputs.scripts import Test
from crucible.report.emitter import proven
from ouroboros.records import Counterexample
from ouroboros.records.reasons import Reason
from ouroboros.redact import redact
from ouroboros.syntax.names import IMPORTS, dotted, imported
from ouroboros.syntax.outline import FUTURE_ANNOTATIONS, Outline, definitions_in, interface_of
from ouroboros.syntax.program import is_package
from ouroboros.syntax.versions import is_standard
from ouroboros.target import sandbox
from ouroboros.target.hosts import OutOfTime
from ouroboros.target.suite import MAX_REPORT_BYTES
from ouroboros.target.target import PROBE
from probe.messages import Imported, Loaded

LAZY_SINCE = (3, 7)


def check_imports(change: Change, pair: Pair, loaded: Sequence[Loaded]) -> Iterator[Result]:
    fresh = _Fresh(change, pair, loaded)
    return map(fresh.answer, change.of_kind(ObligationKind.MODULE))


class _Fresh:
    def __init__(self, change: Change, pair: Pair, loaded: Sequence[Loaded]) -> None:
        self.change, self.pair, self.loaded = change, pair, loaded
        self.codes = change.old, change.new
        self.paths = [each.path for each in change.of_kind(ObligationKind.MODULE)]
        with ThreadPoolExecutor(pair.target.jobs) as pool:
            self.reports = [*pool.map(self._run, (0, 1))]

    def answer(self, obligation: Obligation) -> Result:
        answer, path = ResultBuilder(Check.IMPORTS, obligation), obligation.path
        name = self.change.old.layout.module_name(path)
        exists = [path in code.files for code in self.codes]
        failures = [
            reply["failures"].get(name) if there else None
            for reply, there in zip(self.loaded, exists, strict=True)
        ]
        old, new = (reports.get(name, {"failure": "it did not end"}) for reports in self.reports)
        if all(exists) and "failure" in new and "failure" not in old:
            return self._differs(
                answer, f"import {name}", "whether it can be imported", "it can", new["failure"]
            )
        if failures[0] and failures[0] == failures[1] and self._loads_alike(path):
            return answer.passed()
        if failure := failures[0] or failures[1]:
            return answer.not_run(Reason.NOT_IMPORTABLE, error=redact(failure))
        if any(
            there and name not in each for there, each in zip(exists, self.reports, strict=True)
        ):
            return answer.not_run(Reason.NOT_IMPORTABLE, error="importing it alone does not end.")
        for chain in () if exists[0] else self._left_behind(path, "failure" in new):
            return answer.not_run(Reason.NOT_IMPORTABLE, error=f"nothing loads `{chain}`.")
        if "failure" in old or "failure" in new:
            return self._without_fresh(answer, all(exists))
        for chain in sorted(self._unloaded(1, path) - self._unloaded(0, path)):
            if chain not in old["reached"]:
                return answer.not_run(Reason.NOT_IMPORTABLE, error=f"nothing loads `{chain}`.")
            code = f"import sys, {name}; sys.modules[{name!r}].{chain}"
            return self._differs(answer, code, f"whether `{chain}` is loaded", "it is", "it is not")
        if names := self._only_one_loads(path, old["modules"], new["modules"]):
            if result := self._other_registry(answer, name, old, new):
                return result
            return answer.not_run(Reason.OTHER_IMPORTS, names=names)
        for kind in self._unregistered(old["modules"], new["modules"]):
            what = f"Importing it no longer makes `{kind}`, which may register itself"
            return answer.not_run(Reason.ACTS_AT_IMPORT, what=what)
        return self._effects(answer, name, old["effects"], new["effects"])

    def _unregistered(self, old: Collection[str], new: Collection[str]) -> Iterator[str]:
        """The classes that moved out of these modules, to one that is not loaded with them."""
        name, code = self.codes[0].module_name, self.codes[1]
        for was, now in self.change.matching.became.items():
            is_lost = name(was.path) in old and name(now.path) not in new
            if is_lost and code.is_class(now) and registrar(code, now):
                yield was.qualname

    def _unloaded(self, side: int, path: str) -> set[str]:
        """Its dotted names that lead nowhere once it has been imported alone."""
        report = self.reports[side].get(self.codes[side].layout.module_name(path))
        if not report or "failure" in report:
            return set()
        return _chains(self.codes[side], path).keys() - report["reached"]

    def _left_behind(self, path: str, needs_the_suite: bool) -> list[str]:
        """What a new file uses and does not load, although the files that it may come from did."""
        old, new = self.codes
        if needs_the_suite:
            loaded = {name for each in self.paths for name in _loads(old, each) if "." in name}
            return _used_from(new, path, loaded - {*_loads(new, path)})
        return sorted(self._unloaded(1, path) - self._were_unloaded)

    @cached_property
    def _were_unloaded(self) -> set[str]:
        """In any old file from which the code of a new one may have come."""
        return {chain for path in self.paths for chain in self._unloaded(0, path)}

    def _loads_alike(self, path: str) -> bool:
        """For a module that needs another system: whether it is sure to define the same there.

        Only the bodies of its functions, its lazy hints and its imports for those may differ.
        """
        old, new = (code.outline(path) for code in self.codes)
        has_hints = any(e.path == path for e in self.change.of_kind(ObligationKind.ANNOTATION))
        is_lazy = FUTURE_ANNOTATIONS in new.for_type_checkers
        oldest = max(self.codes[1].oldest, LAZY_SINCE)

        def is_for_hints(name: str, outline: Outline) -> bool:
            is_read = any(name in words for words in outline.reads.values())
            return is_lazy and not is_read and bool(is_standard(outline.origins[name], oldest))

        def loaded(outline: Outline) -> Iterator[object]:
            yield (
                outline.actions,
                [each for each in outline.order if not each.startswith("import ")],
            )
            for name, node in definitions_in(outline.module.body):
                if not isinstance(node, IMPORTS):
                    yield (name, interface_of(node)) if name else None
                elif outline.is_import(name) and not is_for_hints(name, outline):
                    yield ast.dump(node)

        return (is_lazy or not has_hints) and [*filter(None, loaded(old))] == [
            *filter(None, loaded(new))
        ]

    def _without_fresh(self, answer: ResultBuilder, in_both: bool) -> Result:
        """It is new or gone, or needs the suite's set-up: only what pytest loaded is known."""
        loaded = (reply["modules"] for reply in self.loaded)
        if names := self._only_one_loads(answer.obligation.path, *loaded):
            return answer.not_run(Reason.OTHER_IMPORTS, names=names)
        before, after = ({*_loads(code, answer.obligation.path)} for code in self.codes)
        acting = filter(
            may_act, before - after - self._loaded_by_moved_code(answer.obligation.path)
        )
        lost = sorted({*acting, *_used_from(self.codes[1], answer.obligation.path, before - after)})
        if lost and in_both:
            return answer.not_run(Reason.OTHER_IMPORTS, names=", ".join(lost[:3]))
        return answer.passed()

    def _other_registry(
        self, answer: ResultBuilder, name: str, old: Imported, new: Imported
    ) -> Result | None:
        for table, keys in old["tables"].items():
            if (now := new["tables"].get(table, keys)) != keys:
                module, _, variable = table.partition(":")
                found = f"[*map(repr, sys.modules[{module!r}].{variable})]"
                code = f"import sys, {name}; assert {found} == {keys!r}"
                before, after = (", ".join(each) or "nothing" for each in (keys, now))
                return self._differs(
                    answer, code, f"what `{variable}` holds", redact(before), after
                )
        return None

    def _only_one_loads(self, path: str, old: Collection[str], new: Collection[str]) -> str:
        """A module that the change adds or deletes is judged by itself."""
        come_or_go = self.codes[0].paths.keys() ^ self.codes[1].paths.keys()
        lost, gained = {*old} - {*new}, {*new} - {*old}
        gained = {name for name in gained if acts_on_import(self.codes[1], name)}
        # A package's users may count on its submodules being there.
        offered = f"{self.codes[0].module_name(path)}." if is_package(path) else " "
        lost = {n for n in lost if acts_on_import(self.codes[0], n) or n.startswith(offered)}
        libraries = {name for name in lost | gained if not self.codes[0].is_ours(name)}
        went_along = libraries & self._loaded_by_moved_code(path)
        return ", ".join(sorted((lost | gained) - come_or_go - went_along)[:3])

    def _loaded_by_moved_code(self, path: str) -> set[str]:
        """By the modules that this one gave definitions to, or took them from."""
        found, name = set[str](), self.codes[0].module_name
        for old, new in self.change.matching.became.items():
            if old.path != new.path and path in (old.path, new.path):
                side, other = (1, new.path) if path == old.path else (0, old.path)
                found.update(self.reports[side].get(name(other), {}).get("modules", ()))
        return found

    def _effects(
        self, answer: ResultBuilder, name: str, old: Mapping[str, str], new: Mapping[str, str]
    ) -> Result:
        differing = [key for key in old if old[key] != new.get(key, old[key])]
        again = self._run(INCUMBENT).get(name, {}).get("effects", old) if differing else old
        # What is noise here comes from statements, and a change to one is an obligation anyway.
        for key in (key for key in differing if again.get(key) == old[key]):
            example = Counterexample(
                call=f"import {name}",
                aspect=f"its {key}",
                incumbent=redact(old[key]),
                challenger=redact(new[key]),
            )
            test = Test(
                "imports_as_before",
                (f"import {name}",),
                (f"assert repr(process_state()[{key!r}]) == {old[key]!r}",),
            )
            if text := proven(self.pair, test):
                return answer.failed(
                    Reason.IMPORT_DIFFERS, example.but(test=text), aspect=example.aspect
                )
            return answer.not_run(
                Reason.ACTS_AT_IMPORT, example, what=f"Importing it leaves another {key}"
            )
        return answer.passed()

    def _differs(
        self, answer: ResultBuilder, code: str, aspect: str, before: str, after: str
    ) -> Result:
        body = f'subprocess.run([sys.executable, "-c", {code!r}], check=True)'
        test = proven(self.pair, Test("imports_as_before", (), (body,)))
        example = Counterexample(
            call=code, aspect=aspect, incumbent=before, challenger=redact(after), test=test
        )
        return answer.failed(Reason.IMPORT_DIFFERS, example, aspect=aspect)

    def _run(self, side: int) -> dict[str, Imported]:
        copy, code, loaded = self.pair.copies[side], self.codes[side], self.loaded[side]
        wanted = [
            (code.layout.module_name(p), [*_chains(code, p)]) for p in self.paths if p in code.files
        ]
        folder = Path(tempfile.mkdtemp(dir=copy.scratch))
        (folder / "wanted").write_text(
            ascii((str(folder), loaded["path"], loaded["django"], wanted, {*code.packages}))
        )
        command = [
            str(copy.target.environment.python),
            "-m",
            f"{PROBE}.fresh",
            str(folder / "wanted"),
        ]
        seconds = min(self.pair.timeout, self.pair.deadline - time.monotonic())
        sandbox.run(command, copy.tree, copy.test_profile(), max(0, seconds))
        if time.monotonic() >= self.pair.deadline:
            raise OutOfTime
        files = ((name, folder / f"report-{name}.json") for name, _ in wanted)
        return {
            name: json.loads(file.read_text("utf-8").replace(str(copy.scratch), "<scratch>"))
            for name, file in files
            if file.is_file() and 0 < file.stat().st_size <= MAX_REPORT_BYTES
        }


def _loads(code: Code, path: str) -> Iterator[str]:
    for node in (each for each in ast.walk(code.module(path)) if isinstance(each, IMPORTS)):
        if isinstance(node, ast.ImportFrom):
            if not node.level and not code.is_ours(node.module or ""):
                yield node.module or ""
        else:
            yield from (origin for _, origin in imported(node))


def _chains(code: Code, path: str) -> dict[str, str]:
    """The dotted names that begin with an import, but for those that a function imports itself."""
    outline, own = code.outline(path), {*_loads(code, path)}
    origins = {name: origin for name, origin in outline.origins.items() if name in outline.bindings}
    nodes = (node for node in ast.walk(outline.module) if isinstance(node, ast.Attribute))
    found = {ast.unparse(node): origin for node in nodes if (origin := dotted(node, origins))}
    lazy = own - {*_loads_at_top(outline.module)}
    return {c: o for c, o in found.items() if not any(f"{o}.".startswith(f"{n}.") for n in lazy)}


def _used_from(code: Code, path: str, modules: Collection[str]) -> list[str]:
    """Those of the modules that its dotted names lead through."""
    chains = _chains(code, path).values()
    return sorted(n for n in modules if any(f"{chain}.".startswith(f"{n}.") for chain in chains))


def _loads_at_top(module: ast.Module) -> Iterator[str]:
    for node in module.body:
        yield from (
            [node.module or ""]
            if isinstance(node, ast.ImportFrom)
            else (o for _, o in imported(node))
        )
