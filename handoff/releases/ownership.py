"""Whether the campaign that a repository shows is the one in our ledger.

A home that knows nothing of it would empty `ouroboros/live`, begin at day 0 again, and forget the
stop and all that was taken back.
"""

from handoff.releases.branch import LIVE_REF
from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger import Ledger, checkouts
from ouroboros.ledger.entries import Switching
from ouroboros.ledger.recovery import StartedOver
from ouroboros.target.clone import Clone
from ouroboros.target.git import git

TRAILER = "%(trailers:key=Ouroboros-Rewrite,valueonly,separator=%x20)"
OUR_BRANCHES = (
    *(LIVE_REF, "refs/heads/ouroboros/simplify-*"),
    *("refs/remotes/*/ouroboros/live", "refs/remotes/*/ouroboros/simplify-*"),
)
# A campaign that has merged nothing in so many commits is over.
RECENT_COMMITS = 1000


def require_known(clone: Clone, ledger: Ledger) -> None:
    if not (found := _foreign(clone, ledger)):
        return
    sign = next(iter(found))
    if ledger.last(Switching):
        cause = f"{sign} holds a rewrite that the ledger in {home()} never put there."
        way_on = "If this ledger is an old copy, use the newer one. To go on with this one"
    else:
        cause = f"{sign} shows a campaign, and the ledger in {home()} knows nothing of it."
        way_on = (
            "Point OUROBOROS_HOME at that campaign's home, or restore it: ouroboros import FILE\n"
            "To give it up, and begin at day 0"
        )
    if clone.folder != ".":
        cause += " It may be another project's: a checkout has one campaign."
    raise CannotRun(cause, f"{way_on}: ouroboros start-over")


def give_up(clone: Clone, ledger: Ledger) -> list[str]:
    """Let cycles take the branch over. The next one saves what it holds."""
    commits = sorted({*_foreign(clone, ledger).values()})
    ledger.append(StartedOver(commits=tuple(commits)))
    checkouts.note(ledger, clone.repo)
    return commits


def _foreign(clone: Clone, ledger: Ledger) -> dict[str, str]:
    """What another campaign has left, each with its commit."""
    if ledger.last(Switching):
        found = {
            name: commit
            for name, commit, *rewrites in _branches(clone, LIVE_REF)
            if not all(ledger.last(Switching, mentioning=f'"{each}"') for each in rewrites)
        }
    else:
        found = {name: commit for name, commit, *_ in _branches(clone, *OUR_BRANCHES)}
        found |= _merged(clone)
    return {n: c for n, c in found.items() if not ledger.last(StartedOver, mentioning=c)}


def _branches(clone: Clone, *patterns: str) -> list[list[str]]:
    """For each, its name, its commit and the rewrite that this commit is, if it is one."""
    shown = f"--format=`%(refname:lstrip=2)` %(objectname) {TRAILER}"
    return [line.split() for line in git(clone.repo, "for-each-ref", shown, *patterns).splitlines()]


def _merged(clone: Clone) -> dict[str, str]:
    """On a throw-away machine, this may be all that is left to see."""
    shown = (f"--max-count={RECENT_COMMITS}", f"--format=%H {TRAILER}", "--no-show-signature")
    rows = map(
        str.split, git(clone.repo, "log", *shown, "--ignore-missing", "HEAD", "--").splitlines()
    )
    newest = next((row[0] for row in rows if len(row) > 1), None)
    return {f"The merged rewrite {newest[:10]}": newest} if newest else {}
