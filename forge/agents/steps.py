"""Taking small steps until none makes the code simpler. The rules and ruff both work so."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from forge.agents.agent import Proposal, Turn
from forge.agents.lessons import lessons_from
from forge.brief import Brief
from forge.document import WRAPPER, Excerpt, gain_of
from forge.taste.golf import golf
from forge.taste.linters import Unchecked
from forge.taste.preservation import lost, lost_comments
from ouroboros import metrics
from ouroboros.syntax import source

SUBJECT_LENGTH = 60  # git shows about this much of a commit's subject on one line


@dataclass(frozen=True)
class RewriteStep:
    name: str
    summary: str
    place: Hashable
    """What it would change. A step that was of no use is not made again for the same place."""
    make: Callable[[], str]
    least_gain: int = 1


@dataclass(frozen=True)
class Taken:
    step: RewriteStep
    code: str
    """After it."""


Steps = Callable[[Excerpt, str], Iterable[RewriteStep]]
"""The steps that could be taken from an excerpt's code as it now is, best first."""


def take_steps(
    excerpt: Excerpt, steps: Steps, allowed: Callable[[str, str], bool]
) -> tuple[str, list[Taken]]:
    """Each step lowers the cost, so this ends, and a second run finds nothing."""
    code, taken = excerpt.code, list[Taken]()
    useless: set[Hashable] = set()
    while True:
        for step in steps(excerpt, code):
            if (step.name, step.place) in useless:
                continue
            new = step.make()
            if _improves(code, new, step.least_gain) and allowed(code, new):
                code = new
                taken.append(Taken(step, code))
                break
            useless.add((step.name, step.place))
        else:
            return code, taken


def propose_steps(brief: Brief, turn: Turn, steps: Steps) -> Proposal | None:
    """After a rejection, the proved steps go first. A later contest can try the rest."""
    left_out, others = set[str](), []
    for attempt in brief.attempts:
        is_own = attempt.candidate.agent == turn.settings.name
        if is_own and attempt.judgement and attempt.judgement.unproved_rules:
            left_out.update(attempt.judgement.unproved_rules)
        else:
            others.append(attempt)
    provable = replace(brief, attempts=others), replace(turn, withheld=turn.withheld | left_out)
    return (_proposal(*provable, steps) if left_out else None) or _proposal(brief, turn, steps)


def _proposal(brief: Brief, turn: Turn, steps: Steps) -> Proposal | None:
    text, by_function = _simplify_all(brief, turn, steps, careful=False)
    if metrics.cost(gain_of(brief.document.text, text)) < turn.target.settings.forge.min_gain:
        return None
    try:
        if turn.critic.objection(turn.critic.lay_out(text)):
            # Linters are too slow to ask at each step, unless one of the steps offends them.
            text, by_function = _simplify_all(brief, turn, steps, careful=True)
    except Unchecked:
        pass  # the gate will refuse it, and say why
    taken = [each.step for its_steps in by_function.values() for each in its_steps]
    if not taken:
        return None
    drafts = {
        qualname: tuple(each.code.removeprefix(WRAPPER) for each in its_steps)
        for qualname, its_steps in by_function.items()
    }
    edits = {brief.unit.path: brief.document.encode(text)}
    return Proposal(_hypothesis(taken), edits, tuple(step.name for step in taken), drafts)


def _simplify_all(
    brief: Brief, turn: Turn, steps: Steps, careful: bool
) -> tuple[str, dict[str, list[Taken]]]:
    lessons, critic = lessons_from(brief), turn.critic
    text, by_function = brief.document.text, {}

    def allowed(before: str, after: str) -> bool:
        turn.seconds_left()
        if not lessons.allow(before, after):
            return False
        return not (careful and critic.objection(critic.lay_out(excerpt.file_with(after))))

    def open_steps(excerpt: Excerpt, code: str) -> Iterable[RewriteStep]:
        return (step for step in steps(excerpt, code) if step.name not in turn.withheld)

    for qualname in brief.covering:
        excerpt = Excerpt.of(text, qualname)
        code, taken = take_steps(excerpt, open_steps, allowed)
        text = excerpt.file_with(code)
        if taken:
            by_function[qualname] = taken
    return text, by_function


def _improves(before: str, after: str, least_gain: int) -> bool:
    try:
        gain = metrics.cost(metrics.measure(before) - metrics.measure(after))
    except source.Unreadable:
        return False
    return gain >= least_gain and not (
        lost_comments(before, after) or lost(before, after) or golf(before, after)
    )


def _hypothesis(taken: list[RewriteStep]) -> str:
    first, *others = (summary for summary, _ in Counter(s.summary for s in taken).most_common())
    if not others:
        return first
    both = f"{first} and {others[0][0].lower()}{others[0][1:]}"
    return both if len(others) == 1 and len(both) <= SUBJECT_LENGTH else f"{first}, and more"
