"""What a person asks of a cycle: what changed, why nothing else did, and what to do now."""

from collections import Counter
from collections.abc import Iterator

from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import CycleStatus, Surveyed, Swept
from ouroboros.ledger.parts import Offered
from ouroboros.records import Size
from ouroboros.records.release import LIVE_BRANCH
from ouroboros.report.cycle import UNTIL_RESUMED, Fate, Report
from ouroboros.report.sections import some, waiving
from ouroboros.wording import count, gain

REJECTIONS = {
    Fate.DIVERGED: "changed behaviour",
    Fate.BROKEN: "failed the tests",
    Fate.UNPROVEN: "lacked the evidence to be called safe",
    Fate.DROPPED: "did not fit the release",
    Fate.TAKEN_BACK: "had to be taken back",
}


def headline(report: Report) -> str:
    if report.rewrites:
        return f"{count(len(report.rewrites), 'rewrite')} promoted"
    if report.status == CycleStatus.BLOCKED:
        return f"blocked, with {count(len(report.waiting), 'rewrite')} waiting"
    return "no new rewrite" if report.status == CycleStatus.UNCHANGED else report.status


def answers(ledger: Ledger, report: Report, where: str = "") -> dict[str, list[str]]:
    """Sentences, by question. `where` is the repository, as a command's last argument."""
    swept = ledger.last(Swept, cycle=report.cycle)
    return {
        "What changed": [*_changes(ledger, report)],
        "Why nothing else did": [*_obstacles(ledger, report, swept)] or ["Nothing was held back."],
        "What to do": [*_advice(ledger, report, swept, where)] or ["Nothing."],
    }


def _changes(ledger: Ledger, report: Report) -> Iterator[str]:
    if pull := queries.open_pull_request(ledger):
        yield f"The pull request is at {pull.url}"
    if promoted := report.rewrites:
        total = gain(sum((summary.gain for summary in promoted), Size()))
        yield f"{some(promoted)} went live on {LIVE_BRANCH}: {total}."
    if report.status == CycleStatus.ROLLED_BACK:
        yield f"Live was rolled back, as {report.reason.rstrip('.')}."
    elif not promoted:
        yield "No rewrite went live."
    if report.advanced and report.base and report.status != CycleStatus.ROLLED_BACK:
        yield f"Live now has your commits up to {report.base[:10]}."
    if report.merged:
        yield f"Your branch now has {some(report.merged)}."


def _obstacles(ledger: Ledger, report: Report, swept: Swept | None) -> Iterator[str]:
    blocking = [gate for gate in report.gates if gate.blocks]
    for gate in blocking:
        yield f"The gate of day {gate.day} blocks promotion."
        yield from (reading.complaint for reading in gate.failing)
    if report.reason and not blocking and report.status != CycleStatus.ROLLED_BACK:
        yield f"{report.reason[0].upper()}{report.reason[1:].rstrip('.')}."
    if report.waiting:
        yield f"Ready, and waiting: {some(report.waiting)}."
    for fate, what in REJECTIONS.items():
        if summaries := [summary for summary in report.rejected if summary.fate == fate]:
            yield f"{some(summaries)} {what}."
    if refused := [s.reason.partition(":")[0] for s in report.rejected if s.fate == Fate.REFUSED]:
        ((why, times),) = Counter(refused).most_common(1)
        mostly = "most often because" if times < len(refused) else "because"
        yield f"{count(len(refused), 'candidate')} got no verdict, {mostly} {why}."
    yield from (f"The check `{c.name}` fails: {c.detail}." for c in report.checks if not c.ok)
    if swept and swept.untested:
        yield f"No test enters {count(len(swept.untested), 'complex function')}."
    if swept and (surveyed := ledger.last(Surveyed, before=swept.serial)):
        if not surveyed.hotspots:
            yield "No function that tests enter is complex enough to rewrite."
        elif not report.waiting:
            yield "The agents have no further safe rewrite of a tested function in their lanes."


def _advice(ledger: Ledger, report: Report, swept: Swept | None, where: str) -> Iterator[str]:
    if report.next == UNTIL_RESUMED:
        yield f"Let cycles run again with `ouroboros resume{where}`."
        return
    for gate in (gate for gate in report.gates if gate.blocks):
        yield from dict.fromkeys(reading.fix for reading in gate.failing if reading.fix)
        yield waiving(gate, where)
        return
    if report.rewrites and report.base:
        git = f"git -C{where}" if where else "git"
        if queries.open_pull_request(ledger):
            yield "Review the pull request, and merge it."
        else:
            yield f"Review and merge the branch: `{git} log -p {report.base[:10]}..{LIVE_BRANCH}`."
        yield f"To undo it, use `ouroboros rollback{where}`."
    if ledger.last(Offered, cycle=report.cycle):
        yield f"Approve or reject what tests do not reach: see `ouroboros review{where}`."
    if not all(check.ok for check in report.checks if check.name != "last cycle"):
        yield f"Put the failing check right: `ouroboros doctor{where}` helps."
    if swept and (swept.untested or swept.unproven):
        example = f", such as {swept.untested[0]}" if swept.untested else ""
        yield f"Add tests for what is untested or unproven{example}."
    if not swept or report.waiting or report.rewrites:
        yield f"The next cycle goes on from here: `ouroboros run{where}`."
    else:
        yield "For more rewrites, add an agent, such as a model, under [[agents]] in settings."
