"""The text of a pull request. Ours stands between two marks, and people may write around it."""

import re
from collections.abc import Sequence

from handoff.history.assembly import verified
from ouroboros import wording
from ouroboros.ledger import Ledger
from ouroboros.ledger.handoffs import Shadowed, Watched
from ouroboros.records import Verdict
from ouroboros.records.release import Release
from ouroboros.redact import redact

OURS = re.compile(r"<!-- ouroboros: ([^>]*?) -->.*?<!-- /ouroboros -->", re.DOTALL)
WITHDRAWN = "<!-- ouroboros: withdrawn -->\nWithdrawn: none of it is live now.\n<!-- /ouroboros -->"


def title(ledger: Ledger, ids: Sequence[str]) -> str:
    units = [verified(ledger, rewrite)[0].candidate.unit for rewrite in ids]
    names = [*dict.fromkeys(unit.qualname or unit.path for unit in units)]
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return f"Simplify {names[0][:150]}{more}"


def description(ledger: Ledger, batch: Release, live: Release) -> str:
    lines = [
        f"<!-- ouroboros: {' '.join(batch.ids)} -->",
        "Each commit makes the code simpler, and is meant to change no behaviour.",
        "",
        "| commit | where | change | gain | evidence |",
        "| --- | --- | --- | --- | --- |",
    ]
    for rewrite in batch.rewrites:
        proposed, judged = verified(ledger, rewrite.id)
        candidate = proposed.candidate
        cells = (str(candidate.unit), candidate.hypothesis[:200], wording.gain(candidate.gain))
        row = " | ".join(map(quiet, (*cells, wording.evidence(judged.judgement))))
        lines.append(f"| {rewrite.commit[:10]} | {row} |")
    lines += ["", f"- The full suite passes with these commits on {batch.base[:10]}."]
    if shadowed := ledger.last(Shadowed, subject=live.commit, outcome=Verdict.PRESERVED):
        lines.append(f"- In shadow traffic, {quiet(shadowed.reason)}.")
    if watched := ledger.last(Watched, subject=live.commit, outcome="passed"):
        lines.append(f"- The running service was {quiet(watched.detail)}.")
    lines += [
        "- This is evidence and not proof: inputs unlike those compared were not tried.",
        "- Close this, and its rewrites leave live and are not offered again. "
        "Push to it, and Ouroboros stops updating it.",
        "<!-- /ouroboros -->",
    ]
    return "\n".join(lines)


def within(body: str, ours: str) -> str:
    """The body, with our part of it replaced."""
    return OURS.sub(lambda _: ours, body, 1) if OURS.search(body) else f"{body}\n\n{ours}".lstrip()


def listed(body: str) -> list[str]:
    """The rewrites that a body names."""
    found = OURS.search(body)
    return found[1].split() if found and not is_withdrawn(body) else []


def is_withdrawn(body: str) -> bool:
    return WITHDRAWN.partition("\n")[0] in body


def quiet(text: str) -> str:
    """A model's words must not mention a person, or close an issue."""
    return re.sub(r"[@#]", "\\g<0>\u200b", wording.plain(redact(text, None)))
