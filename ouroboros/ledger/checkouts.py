"""Finding the campaign that a checkout belongs to, wherever the checkout is now.

Nothing is written to the repository, so it is known by what git already holds: its git folder,
which worktrees share, its origin, and its first commits. In doubt it is the same repository, as
a stop that holds too widely is a nuisance and one that is dropped is a fault.
"""

import hashlib
import logging
import re
from enum import IntEnum
from pathlib import Path

from sqlalchemy import Engine, select

from ouroboros.home import path_key, remember_key, target_key
from ouroboros.ledger.database import transaction
from ouroboros.ledger.entries import Began, Entry, Switched
from ouroboros.ledger.ledger import Ledger
from ouroboros.ledger.tables import entries
from ouroboros.target.git import GitFailed, git, lines, root_of

log = logging.getLogger(__name__)

# On throw-away machines each run may have a checkout of its own.
REMEMBERED_CHECKOUTS = 20
REMOTE_ADDRESS = re.compile(r"(?:\w[\w+]*://)?(?:[^@/]*@)?([^/:]+)(?::\d+(?=/))?[:/]/*(.*)")


class Located(Entry):
    """The target has a checkout here."""

    repo: str
    git_dir: str = ""
    inode: int = 0
    """Of the git folder, which keeps it when it is renamed."""
    folder: str = "."
    """The project's, from the repository's root."""
    origin: str = ""
    """Without scheme and credentials, so that ssh and https give the same."""
    shallow: bool = False
    roots: tuple[str, ...] = ()

    @property
    def subject(self) -> str:
        return self.repo

    @property
    def place(self) -> tuple[object, ...]:
        return self.git_dir, self.inode, self.origin, self.shallow


class CheckoutMatch(IntEnum):
    """How surely two checkouts are of one repository."""

    NONE = 0
    HISTORY = 1
    ORIGIN = 2
    GIT_FOLDER = 3


def recognise(engine: Engine, repo: Path) -> Ledger:
    """The checkout's part of the ledger. From here on `target_key(repo)` names it too."""
    ledger, here = Ledger(engine, target_key(repo)), _look_at(repo)
    if here is None or _is_noted(ledger, here):
        return ledger
    known = _targets(engine)
    ledger = Ledger(engine, _key_for(engine, known, here))
    if ledger.target in known:
        note(ledger, repo)
    elif ledger.target != target_key(repo):
        remember_key(repo, ledger.target)
    return ledger


def note(ledger: Ledger, repo: Path) -> None:
    """Record the checkout, so that its campaign can follow it."""
    if (here := _look_at(repo)) and not _is_noted(ledger, here):
        ledger.append(here.but(roots=_roots(repo)))
    if here:
        remember_key(repo, ledger.target)


def last_seen(engine: Engine) -> list[Path]:
    """For each target, its latest checkout, if that is on this machine."""
    seen = (Ledger(engine, target).last(Located) for target in _targets(engine))
    return [Path(each.repo) for each in seen if each and Path(each.repo).is_dir()]


def _is_noted(ledger: Ledger, here: Located) -> bool:
    seen = ledger.last(Located, subject=here.repo)
    return seen is not None and seen.place == here.place


def _key_for(engine: Engine, known: list[str], here: Located) -> str:
    own = path_key(Path(here.repo))
    if own in known and not Ledger(engine, own).last(Located, subject=here.repo):
        return own  # earlier releases, and `import --moved`, know a target by its path alone
    found = [
        (_kinship(here, seen), seen.repo == here.repo, key, seen.repo)
        for key in known
        for seen in _sightings(Ledger(engine, key))
    ]
    kinship, _, key, where = max(found, default=(CheckoutMatch.NONE, False, "", ""))
    if kinship:
        if where != here.repo:
            log.warning("This repository was at %s, or is there too. Its campaign goes on.", where)
        return key
    # Another repository may have had this path before.
    salt = hashlib.sha256(ascii(_roots(Path(here.repo))).encode()).hexdigest()[:6]
    return f"{own}-{salt}" if own in known else own


def _sightings(ledger: Ledger) -> list[Located]:
    seen = ledger.all(Located, last=REMEMBERED_CHECKOUTS)
    if not seen and (began := ledger.last(Began)):
        seen = [_look_at(Path(began.repo)) or Located(repo=began.repo)]
    # A shallow clone has no first commit, but may have one that was a base.
    switches = filter(None, (ledger.first(Switched), ledger.last(Switched)))
    bases = tuple(switched.release.base for switched in switches)
    return [each.but(roots=each.roots + bases) for each in seen]


def _kinship(here: Located, seen: Located) -> CheckoutMatch:
    if here.folder != seen.folder:
        return CheckoutMatch.NONE
    related = _holds_any(Path(here.repo), seen.roots)
    cloned = here.origin == _as_origin(seen.git_dir) or seen.origin == _as_origin(here.git_dir)
    one_origin = cloned or bool(here.origin and here.origin == seen.origin)
    if here.git_dir == seen.git_dir:
        # Its history may have been rewritten, or be out of sight.
        same = related or one_origin or here.inode == seen.inode or here.shallow or seen.shallow
        return CheckoutMatch.GIT_FOLDER if same else CheckoutMatch.NONE
    if related and here.inode == seen.inode:
        return CheckoutMatch.GIT_FOLDER
    if one_origin:
        return CheckoutMatch.ORIGIN
    return CheckoutMatch.HISTORY if related and not _is_fork(here, seen) else CheckoutMatch.NONE


def _is_fork(here: Located, seen: Located) -> bool:
    """Forks, and projects from one template, share their first commit and stand side by side."""
    if not (seen.git_dir and Path(seen.git_dir).is_dir()):
        return False
    if here.origin or seen.origin:
        return bool(here.origin and seen.origin)
    return not git(Path(here.repo), "for-each-ref", "--count=1", "refs/heads/ouroboros/")


def _look_at(repo: Path) -> Located | None:
    """All but the roots, which take long to find. None if it is no checkout."""
    if not (repo.is_dir() and (root_of(repo) / ".git").exists()):
        return None
    try:
        answer = git(repo, "rev-parse", "--is-shallow-repository", "--git-common-dir")
    except GitFailed:
        return None
    shallow, common = answer.split("\n", 1)
    git_dir = (repo / common).resolve()
    return Located(
        repo=str(repo),
        git_dir=str(git_dir),
        inode=git_dir.stat().st_ino,
        folder=repo.resolve().relative_to(root_of(repo)).as_posix(),
        origin=_origin(repo),
        shallow=shallow == "true",
    )


def _origin(repo: Path) -> str:
    rows = (line.partition("\t") for line in git(repo, "remote", "-v").splitlines())
    urls = {name: rest.partition(" (fetch)")[0] for name, _, rest in rows if " (fetch)" in rest}
    url = urls.get("origin") or next(iter(urls.values()), "")
    if url.startswith(("/", ".", "file://")):
        return _as_origin(str((root_of(repo) / url.removeprefix("file://")).resolve()))
    found = REMOTE_ADDRESS.fullmatch(url)
    return _as_origin(f"{found[1]}/{found[2]}".lower()) if found else ""


def _as_origin(address: str) -> str:
    return address.rstrip("/").removesuffix(".git").rstrip("/") or "unknown"


def _roots(repo: Path) -> tuple[str, ...]:
    """By first parents only, as a project that was merged in brings a root of its own."""
    options = ("--max-parents=0", "--first-parent", "--ignore-missing", "--branches")
    return tuple(sorted(git(repo, "rev-list", *options, "HEAD", "--").split()))


def _holds_any(repo: Path, commits: tuple[str, ...]) -> bool:
    # A partial clone would otherwise ask its remote for each.
    env, asked = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}, lines(commits)
    try:
        kinds = git(repo, "cat-file", "--batch-check=%(objecttype)", stdin=asked, env=env)
    except GitFailed:
        return bool({*commits} & {*_roots(repo)})
    return "commit" in kinds.split()


def _targets(engine: Engine) -> list[str]:
    with transaction(engine) as connection:
        return sorted(connection.scalars(select(entries.c.target).distinct()))
