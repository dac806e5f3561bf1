"""From a verdict against a union to the parts that are at fault, and not their neighbours."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from forge.parts.changes import PieceChange
from forge.parts.split import Part, changes_of
from forge.parts.unions import Read, edits_of
from ouroboros.records import Finding, Judgement, Verdict, Version
from ouroboros.records.reasons import Reason
from ouroboros.target import Target, sandbox

OF_THE_WHOLE = (Reason.TESTS_FAIL, Reason.NO_TESTS, Reason.NOT_RUN, Reason.HOST_LOST, Reason.FAULT)
"""Every function gets such a finding, whichever is the cause."""
WITNESS_SECONDS = 120
"""A counterexample's test makes a few calls. One that takes this long tells nothing."""
TESTS_FAILED = 1
"""pytest's exit status."""


@dataclass(frozen=True)
class Inquiry:
    target: Target
    incumbent: Version
    read: Read
    verdict: Callable[[Sequence[Part]], Judgement]
    """The Crucible, asked again only where the findings do not tell."""

    def at_fault(self, parts: Sequence[Part], judgement: Judgement) -> dict[Part, Judgement]:
        """Each with what the verdict says of it. Empty only if time ran out first."""
        if len(parts) == 1:
            return {parts[0]: judgement}
        # Beside a difference, other functions may lack evidence only because of it.
        worst = [finding for finding in judgement.functions if finding.verdict == judgement.verdict]
        worst = [finding for finding in worst if finding.code not in OF_THE_WHOLE]
        named = [f for f in worst if not f.counterexample and self._holders(parts, f)]
        guilty = {part for finding in named for part in self._holders(parts, finding)}
        others = [finding for finding in worst if finding not in named]
        if suspects := [p for p in parts if any(p in self._suspects(parts, f) for f in others)]:
            guilty |= {*(suspects if len(suspects) == 1 else self._shown_up(suspects, others))}
        if guilty:
            rejected = (part for part in parts if any(map(part.needs, guilty)))
            return {part: self.about([part], judgement) for part in rejected}
        return self._by_halves(suspects or parts, judgement)

    def about(self, parts: Collection[Part], judgement: Judgement) -> Judgement:
        """A union's verdict, cut down to these parts. Where it names none of them, all of it."""
        changes = changes_of(parts)
        own = [f for f in judgement.functions if any(self._is_about(c, f) for c in changes)]
        verdict = Verdict.worst(finding.verdict for finding in own)
        if verdict == Verdict.PRESERVED:
            return judgement
        worst = (finding for finding in own if finding.verdict == verdict)
        first = min(worst, key=lambda finding: finding.code == Reason.UNREACHED)
        reason = f"{first.name}: {first.reason}"
        return judgement.but(verdict=verdict, reason=reason, code=first.code, functions=tuple(own))

    def _by_halves(self, parts: Sequence[Part], judgement: Judgement) -> dict[Part, Judgement]:
        for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :]):
            verdict = self.verdict(half)
            if not verdict.finished:
                return {}
            if verdict.verdict != Verdict.PRESERVED:
                return self.at_fault(half, verdict)
        # Each half is sound by itself, so give up as little as may part them.
        least = min(parts, key=lambda part: sum(change.gain for change in part.changes))
        return {least: self.about([least], judgement)}

    def _suspects(self, parts: Sequence[Part], finding: Finding) -> list[Part]:
        in_file = [p for p in parts if any(change.path == finding.path for change in p.changes)]
        return self._holders(parts, finding) or in_file or list(parts)

    def _holders(self, parts: Sequence[Part], finding: Finding) -> list[Part]:
        """Those that change what a finding is about, less those that only need one that does."""
        holders = [p for p in parts if any(self._is_about(c, finding) for c in p.changes)]
        return [p for p in holders if not any(p != other and p.needs(other) for other in holders)]

    def _is_about(self, change: PieceChange, finding: Finding) -> bool:
        name = finding.name.removeprefix(f"{self.target.layout.module_name(change.path)}.")
        defined = {*change.old.names.defined, *change.new.names.defined}
        # A setter is `name#2` in both. The functions under an `if` are known by their names.
        own = {change.name} if change.name.partition("#")[0] in defined else defined
        qualnames = {".".join((*change.scope, each)) for each in own}
        within = change.kind == "piece" and any(name.startswith(f"{q}.") for q in qualnames)
        return change.path == finding.path and (name in qualnames or within)

    def _shown_up(self, suspects: Sequence[Part], findings: Sequence[Finding]) -> list[Part]:
        """A counterexample passes through sound functions too. Its test fails for the unsound."""
        tests = {f.counterexample.test or "" for f in findings if f.counterexample} - {""}
        if not tests or self._status(tests, []) != 0:
            return []
        failing = [part for part in suspects if self._status(tests, [part]) == TESTS_FAILED]
        return [p for p in failing if not any(p != other and p.needs(other) for other in failing)]

    def _status(self, tests: Collection[str], parts: Sequence[Part]) -> int | None:
        with self.target.copy(self.incumbent.plus(edits_of(parts, self.read))) as copy:
            files = [copy.tree / f"test_counterexample_{n}.py" for n in range(len(tests))]
            for file, test in zip(files, sorted(tests), strict=True):
                file.write_text(test, encoding="utf-8")
            command = [str(self.target.environment.python), "-m", "pytest", "-qx", "-o", "addopts="]
            command += [file.name for file in files]
            return sandbox.run(command, copy.tree, copy.profile(), WITNESS_SECONDS).status
