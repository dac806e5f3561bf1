"""Judging a rewrite that was made in steps: prove each, and search only the stretch that is left.

The draft after each step is a hint. The prover checks every link from the incumbent to the
challenger, so a wrong or missing draft can cost a proof, and never make one.
"""

import ast
import contextlib
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crucible.checks.proof import holds
from crucible.identity import fingerprint
from crucible.pipeline import judge, read_change
from crucible.proof import Derivation, prove
from crucible.skeptics import Skeptic
from ouroboros.records import Baseline, Finding, Judgement, Unit, Verdict, Version
from ouroboros.records.contest import Candidate
from ouroboros.records.reasons import Reason
from ouroboros.syntax import source
from ouroboros.syntax.trees import same
from ouroboros.target import Target

UNUSABLE = (source.Unreadable, KeyError, UnicodeError)
"""What a draft can cause that does not fit the file."""
NOT_PROVED = "No test enters it, and the rewrite could not be proved."


@dataclass(frozen=True)
class Steps:
    qualname: str
    versions: Sequence[bytes]
    """Of the whole file, from the incumbent's to the challenger's."""

    @classmethod
    def of(cls, old: bytes, new: bytes, qualname: str, drafts: Sequence[str]) -> "Steps":
        direct = cls(qualname, (old, new))
        if not drafts or direct.proof:
            return direct
        return cls(qualname, (old, *_drafted(old, qualname, drafts), new))

    @property
    def links(self) -> list[Derivation | None]:
        """Raises `source.Unreadable`."""
        return [_link(*pair, self.qualname) for pair in itertools.pairwise(self.versions)]

    @property
    def proof(self) -> Derivation | None:
        return Derivation.joined(self.links) if all(self.links) else None

    @property
    def stretch(self) -> tuple[bytes, bytes]:
        """From before the first step that is not proved to after the last."""
        gaps = [index for index, proof in enumerate(self.links) if not proof]
        return self.versions[gaps[0]], self.versions[gaps[-1] + 1]

    def unproved_rules(self, rules: Sequence[str]) -> tuple[str, ...]:
        """Given the rule of each step. Empty if no other rule would be left."""
        unproved = {rule for rule, proof in zip(rules, self.links, strict=False) if not proof}
        return tuple(sorted(unproved)) if unproved < {*rules} else ()

    def unproved_lines(self) -> Iterator[str]:
        """What those steps remove and add, so that the next rewrite can do without them."""
        headers = [_headers(source.parse(each), self.qualname) for each in self.versions]
        for proof, (before, after) in zip(self.links, itertools.pairwise(headers), strict=True):
            for side, known in (("incumbent", headers[0]), ("challenger", headers[-1])):
                changed = () if proof else sorted((before.keys() ^ after.keys()) & known.keys())
                yield from (f"{side} line {known[header]}: {header}" for header in changed)


@functools.lru_cache(maxsize=256)  # a rewrite is asked about as it is queued, batched and judged
def _link(old: bytes, new: bytes, qualname: str) -> Derivation | None:
    return prove(source.shared_tree(old), source.shared_tree(new), qualname)


def _drafted(file: bytes, qualname: str, drafts: Sequence[str]) -> list[bytes]:
    """The file with each draft in the function's place."""
    function = source.functions(source.shared_tree(file))[qualname]
    lines = source.lines_of(source.decode(file))
    above, below = lines[: function.first_line - 1], lines[function.last_line :]
    return ["".join((*above, draft, *below)).encode(source.encoding_of(file)) for draft in drafts]


def judge_candidate(
    target: Target,
    incumbent: Version,
    candidate: Candidate,
    baseline: Baseline,
    deadline: float | None = None,
    skeptics: Sequence[Skeptic] = (),
    known: Sequence[Finding] = (),
) -> Judgement:
    unit, challenger = candidate.unit, incumbent.plus(candidate.edits)
    judged = functools.partial(
        judge,
        target,
        baseline=baseline,
        tests=candidate.tests,
        deadline=deadline,
        skeptics=skeptics,
        known=known,
    )
    steps = _steps_of(target, incumbent, candidate)
    if steps and not steps.proof and not baseline.covering.get(str(unit)):
        finding = _refused(_finding(target, unit)).but(unexercised=tuple(steps.unproved_lines()))
        return _unproven(Judgement(verdict=Verdict.UNPROVEN, reason=""), [finding])
    proof = Derivation.joined(steps.links) if steps else None
    to_leave = steps.unproved_rules(candidate.steps) if steps and unit.qualname else ()
    if not steps or not proof or (not steps.proof and _is_all_left(steps)):
        whole = _with_untested_marked(judged(incumbent, challenger), target, incumbent, baseline)
        return whole if whole.verdict is Verdict.PRESERVED else whole.but(unproved_rules=to_leave)
    searched = None
    if not steps.proof:
        searched = judged(*(incumbent.plus({unit.path: text}) for text in steps.stretch))
        if searched.verdict is not Verdict.PRESERVED:
            return searched.but(unproved_rules=to_leave)
    # The real files still get every other check, and the quick pass that watches over the prover.
    checked = judged(incumbent, challenger, proofs={(unit.path, unit.qualname): proof})
    if searched and checked.verdict is Verdict.PRESERVED:
        return searched.but(tests=checked.tests)
    return _with_untested_marked(checked, target, incumbent, baseline)


def judge_together(
    target: Target,
    incumbent: Version,
    challenger: Version,
    candidates: Sequence[Candidate],
    baseline: Baseline,
    deadline: float | None = None,
) -> dict[str, Judgement]:
    """By id, for proved rewrites that `challenger` holds all of. Empty unless all are preserved."""
    steps = {each.unit: _steps_of(target, incumbent, each) for each in candidates}
    proofs = {(u.path, u.qualname): s.proof for u, s in steps.items() if s and s.proof}
    tests = candidates[0].tests  # each has passed its own
    whole = judge(
        target, incumbent, challenger, baseline, tests=tests, deadline=deadline, proofs=proofs
    )
    if whole.verdict is not Verdict.PRESERVED or not whole.proof:
        return {}
    names = {each.id: _finding(target, each.unit).name for each in candidates}

    def share(candidate: Candidate) -> Judgement:
        """Its function, and the helpers and constants that it adds."""
        added = {*re.findall(r"(?m)^\+\s*(?:def )?(_\w+)", candidate.diff)}
        others = (f for f in whole.functions if f.name not in names.values())
        own = [f for f in whole.functions if f.name == names[candidate.id]]
        own += (f for f in others if f.name.rpartition(".")[2] in added)
        proof = own[0].proof if own else None
        return whole.but(functions=tuple(own), proof=proof, tests=candidate.tests)

    return {each.id: own for each in candidates if (own := share(each)).proof}


def is_proved(target: Target, incumbent: Version, candidate: Candidate) -> bool:
    """Whether its verdict will need no search."""
    steps = _steps_of(target, incumbent, candidate)
    if not steps or not steps.proof:
        return False
    change = read_change(target, incumbent, incumbent.plus(candidate.edits))
    return holds(steps.proof, change, candidate.unit.path)


def proofs_again(
    target: Target, old: Version, new: Version, candidates: Sequence[Candidate]
) -> dict[tuple[str, str], Derivation]:
    """For `judge`, when live rewrites are judged again, perhaps many at once and on a new base.

    Each function is proved as if it alone had changed. Otherwise a proved rewrite would be lost
    because a function that it calls has a searched one.
    """
    proofs = {}
    for unit in dict.fromkeys(each.unit for each in candidates if each.unit.qualname):
        before, after = (target.clone.read(version, unit.path) for version in (old, new))
        rewrites = [each.drafts.get(unit.qualname, ()) for each in candidates if each.unit == unit]
        if before and after and before != after:
            with contextlib.suppress(*UNUSABLE):
                if proof := _proof_alone(before, after, unit.qualname, rewrites):
                    proofs[unit.path, unit.qualname] = proof
    return proofs


def _proof_alone(
    old: bytes, new: bytes, qualname: str, rewrites: Sequence[Sequence[str]]
) -> Derivation | None:
    """The change may be all of the function's rewrites, in their order, or one of them."""
    olds, goal = source.functions(source.parse(old)), source.parse(new)
    if same(olds[qualname].node, source.functions(goal)[qualname].node):
        return None
    for chosen in (rewrites, *([each] for each in rewrites if len(rewrites) > 1)):
        proofs, reached = [], old
        for drafts in filter(None, chosen):
            last = _drafted(reached, qualname, drafts[-1:])[0]
            proofs.append(Steps.of(reached, last, qualname, drafts[:-1]).proof)
            reached = last
        tree = source.parse(reached)
        now = source.functions(tree)
        untouched = [n for n in olds.keys() & now.keys() if same(olds[n].node, now[n].node)]
        if all(proofs) and (proof := prove(tree, goal, qualname, apart=untouched)):
            return Derivation.joined([*proofs, proof])
    return None


def _steps_of(target: Target, incumbent: Version, candidate: Candidate) -> Steps | None:
    path, qualname = candidate.unit.path, candidate.unit.qualname
    old, new = target.clone.read(incumbent, path), candidate.edits.get(path)
    if not (old and new and qualname in candidate.drafts):
        return None
    try:
        steps = Steps.of(old, new, qualname, candidate.drafts[qualname])
        return steps if steps.links else None
    except UNUSABLE:
        return None


def _is_all_left(steps: Steps) -> bool:
    """Whether no step at either end is proved. The last link only lays the code out."""
    return not steps.links[0] and not all(steps.links[-2:])


def _with_untested_marked(
    judgement: Judgement, target: Target, incumbent: Version, baseline: Baseline
) -> Judgement:
    """A function that no test enters may change only with a proof, and is marked as such."""
    if not target.settings.forge.untested or judgement.verdict is not Verdict.PRESERVED:
        return judgement
    untested = set()
    for path in {finding.path for finding in judgement.functions if finding.path.endswith(".py")}:
        functions = source.functions(source.parse(target.clone.read(incumbent, path) or b""))
        units = (Unit(path=path, qualname=qualname) for qualname in functions)
        untested |= {_finding(target, u).name for u in units if not baseline.covering.get(str(u))}
    findings = [
        (each.but(untested=True) if each.proof else _refused(each))
        if each.name in untested
        else each
        for each in judgement.functions
    ]
    if any(each.verdict is Verdict.UNPROVEN for each in findings):
        return _unproven(judgement, findings)
    return judgement.but(functions=tuple(findings))


def _finding(target: Target, unit: Unit) -> Finding:
    name = f"{target.layout.module_name(unit.path)}.{unit.qualname}"
    return Finding(name=name, path=unit.path, verdict=Verdict.UNPROVEN, reason="")


def _refused(finding: Finding) -> Finding:
    return finding.but(verdict=Verdict.UNPROVEN, reason=NOT_PROVED, code=Reason.UNCALLED)


def _unproven(judgement: Judgement, findings: Sequence[Finding]) -> Judgement:
    return judgement.but(
        verdict=Verdict.UNPROVEN,
        reason=NOT_PROVED,
        code=Reason.UNCALLED,
        proof=None,
        judge=fingerprint(),
        functions=tuple(findings),
    )


def _headers(tree: ast.Module, qualname: str) -> dict[str, int]:
    """The first line of each statement, as `ast.unparse` spells it, with its number."""
    function = source.functions(tree).get(qualname)
    inside = (node for each in (function.node.body if function else ()) for node in ast.walk(each))
    nodes = (node for node in inside if isinstance(node, ast.stmt))
    return {ast.unparse(node).partition("\n")[0]: node.lineno for node in nodes}
