"""When a person last committed to the base."""

import re
from datetime import UTC, datetime

from handoff.history.commits import IDENTITY
from ouroboros import clock
from ouroboros.ledger import Ledger
from ouroboros.ledger.conduct import BaseSeen
from ouroboros.ledger.entries import Surveyed
from ouroboros.target.clone import Clone
from ouroboros.target.git import git

# We, accounts marked as bots, and GitHub itself when it commits on another's behalf.
MACHINE = re.compile(rf"\[bot\]|<({re.escape(IDENTITY['GIT_AUTHOR_EMAIL'])}|noreply@github\.com)>")
MOST_COMMITS = 5000


def note_commits(clone: Clone, ledger: Ledger, tip: str) -> None:
    seen = ledger.last(BaseSeen)
    if seen and seen.commit == tip:
        return
    since = [f"^{seen.commit}"] if seen else []
    shown = ("--format=%ct%x00%an <%ae>%x00%cn <%ce>", "--no-show-signature", "--ignore-missing")
    lines = git(clone.path, "log", f"--max-count={MOST_COMMITS}", *shown, tip, *since, "--")
    commits = [line.split("\0") for line in lines.split("\n") if line]
    times = [int(at or 0) for at, *who in commits if not all(map(MACHINE.search, who))]
    last = seen.by_person if seen else None
    if times:
        now = clock.now()
        last = datetime.fromtimestamp(min(max(times), now.timestamp()), UTC)
        if seen and (looked := ledger.last(Surveyed)):
            last = max(last, looked.at)  # whatever its date says, it was not there then
    ledger.append(BaseSeen(commit=tip, by_person=last))
