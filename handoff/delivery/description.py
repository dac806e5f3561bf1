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
from ouroboros.report.blocks import Block, Bullets, Paragraph, Prose, Table
from ouroboros.report.markdown import render

OURS = re.compile(r"<!-- ouroboros: ([^>]*?) -->.*?<!-- /ouroboros -->", re.DOTALL)
WITHDRAWN = "<!-- ouroboros: withdrawn -->\nWithdrawn: none of it is live now.\n<!-- /ouroboros -->"


def title(ledger: Ledger, ids: Sequence[str]) -> str:
    units = [verified(ledger, rewrite)[0].candidate.unit for rewrite in ids]
    names = [*dict.fromkeys(unit.qualname or unit.path for unit in units)]
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return f"Simplify {names[0][:150]}{more}"


def description(ledger: Ledger, batch: Release, live: Release) -> str:
    rows = []
    for rewrite in batch.rewrites:
        proposed, judged = verified(ledger, rewrite.id)
        candidate = proposed.candidate
        change, gain = redact(candidate.hypothesis, 200), wording.gain(candidate.gain)
        evidence = redact(wording.evidence(judged.judgement), None)
        rows.append((rewrite.commit[:10], candidate.unit, change, gain, evidence))
    facts = [f"The full suite passes with these commits on {batch.base[:10]}."]
    if shadowed := ledger.last(Shadowed, subject=live.commit, outcome=Verdict.PRESERVED):
        facts.append(f"In shadow traffic, {redact(shadowed.reason, None)}.")
    if watched := ledger.last(Watched, subject=live.commit, outcome="passed"):
        facts.append(f"The running service was {redact(watched.detail, None)}.")
    facts += [
        "This is evidence and not proof: inputs unlike those compared were not tried.",
        "Close this, and its rewrites leave live and are not offered again. "
        "Push to it, and Ouroboros stops updating it.",
    ]
    blocks: list[Block] = [
        Paragraph("Each commit makes the code simpler, and is meant to change no behaviour."),
        Table("", ("commit", "where", "change", "gain", "evidence"), rows),
        Bullets(facts),
    ]
    return f"<!-- ouroboros: {' '.join(batch.ids)} -->\n{render(blocks)}\n<!-- /ouroboros -->"


def warning(ledger: Ledger, taken_back: Sequence[str]) -> str:
    titles = [Prose(f"{title(ledger, [each])} (`{each}`)") for each in taken_back]
    why = "These were taken back from live. Remove them before you merge:"
    return render([Paragraph(why), Bullets(titles)])


def within(body: str, ours: str) -> str:
    """The body, with our part of it replaced."""
    return OURS.sub(lambda _: ours, body, 1) if OURS.search(body) else f"{body}\n\n{ours}".lstrip()


def listed(body: str) -> list[str]:
    """The rewrites that a body names."""
    found = OURS.search(body)
    return found[1].split() if found and not is_withdrawn(body) else []


def is_withdrawn(body: str) -> bool:
    return WITHDRAWN.partition("\n")[0] in body
