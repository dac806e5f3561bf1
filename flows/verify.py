"""What `verify` does around the Crucible: the change, the cache, the budget and acceptances."""

import contextlib
import functools
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from crucible import VerifyCache, judge
from flows.acceptances import (
    SETTINGS_FILES,
    Accepted,
    Differences,
    only_accepts,
    states_of,
    without,
)
from flows.skeptics import Skeptics
from ouroboros.campaign import cleanup
from ouroboros.errors import CannotRun
from ouroboros.records import Finding, Judgement, Parity, Verdict, Version
from ouroboros.records.reasons import Reason
from ouroboros.settings import Settings
from ouroboros.settings.model import Acceptance
from ouroboros.target import Target, open_target, sandbox
from ouroboros.target.change import VersionPair
from ouroboros.target.clone import Clone, is_outside
from ouroboros.target.declarations import IMPORT
from ouroboros.target.layout import find_layout, is_under
from ouroboros.wording import count

log = logging.getLogger(__name__)

# The Crucible ends by itself at the deadline, and needs a moment to write down what it knows.
GRACE_S = 5
MOST_NAMED_FILES = 3


@dataclass(frozen=True)
class VerifyOptions:
    deadline: float | None = None
    """On the monotonic clock."""
    accept: Sequence[Acceptance] = ()
    fresh: bool = False
    characterise: bool = False
    inputs: str | None = None
    on_tests: Callable[[Parity], None] = lambda tests: None
    on_findings: Callable[[Judgement], None] | None = None


@dataclass(frozen=True)
class Verification:
    change: VersionPair
    judgement: Judgement
    """Its verdict leaves out the differences that were accepted."""
    differences: Sequence[str | None] = ()
    """For each finding, the name by which it can be accepted."""
    accepted: Sequence[Accepted] = ()
    reused: Sequence[str] = ()
    """The findings, by name, that come from an earlier run."""
    notes: Sequence[str] = ()

    def findings(self) -> list[tuple[Finding, str | None, str | None]]:
        """Each with its difference's name, and the reason if it was accepted. The worst first."""
        reasons = {each.difference: each.reason for each in self.accepted}
        names = self.differences or [None] * len(self.judgement.functions)
        rows = zip(self.judgement.functions, names, strict=True)
        found = [(finding, name, reasons.get(name or "")) for finding, name in rows]
        return sorted(found, key=lambda row: (bool(row[2]), -list(Verdict).index(row[0].verdict)))


def verify_change(
    clone: Clone, settings: Settings, change: VersionPair, options: VerifyOptions
) -> Verification:
    acceptances = (*settings.crucible.accept, *options.accept)
    unused = states_of(acceptances, ())
    if not change.challenger.edits:
        reason = f"There is no change: {change.candidate} and {change.base} are the same."
        nothing = Judgement(verdict=Verdict.PRESERVED, reason=reason, code=Reason.SAME_CODE)
        return Verification(change, nothing, accepted=unused, notes=change.notes)
    heard: list[Parity] = []
    found: list[Judgement] = []

    def on_tests(tests: Parity) -> None:
        if not ended.is_set():
            heard.append(tests)
            failing = f", and {len(tests.regressions)} no longer do" if tests.regressions else ""
            log.info("%s on both%s", count(tests.passed, "test") + " passed", failing)

    def on_findings(judgement: Judgement) -> None:
        if not ended.is_set() and judgement.verdict is not Verdict.PRESERVED:
            found.append(judgement)

    options = replace(
        options, on_tests=on_tests, on_findings=on_findings if options.deadline else None
    )
    with _ended_after(options.deadline) as ended:
        try:
            target = _open(clone, settings, change)
            done = _verify(target, change, options, acceptances)
        except (sandbox.SandboxClosed, CannotRun):
            if not ended.is_set():
                raise
    if ended.is_set():  # a suite that was killed has not failed
        late = Reason.OUT_OF_TIME
        cut = Judgement(verdict=Verdict.UNPROVEN, reason=late.sentence, code=late, finished=False)
        cut = found[0] if found else cut.but(tests=heard[0] if heard else None)
        return Verification(change, cut, accepted=unused, notes=change.notes)
    return done


def _open(clone: Clone, settings: Settings, change: VersionPair) -> Target:
    # The candidate may add a module beside the base's.
    paths = {*clone.paths(change.incumbent), *clone.paths(change.challenger)}
    layout = find_layout(paths, settings.sources)
    target = open_target(clone, change.incumbent.base, settings)
    if not (target.home / "releases").exists():  # or cycles do it, which know what is live
        cleanup.prune_environments(target.home, target.environment.installed_from)
        cleanup.prune_refs(clone, {change.incumbent.base, change.challenger.base})
    return replace(target, layout=layout)


def _verify(
    target: Target, change: VersionPair, options: VerifyOptions, acceptances: Sequence[Acceptance]
) -> Verification:
    challenger, notes = _own_part(target, change)
    judgement, reused = _judge(target, change.incumbent, challenger, options)
    differences = Differences(target, change.incumbent, challenger)
    names = [differences.name_of(finding, judgement) for finding in judgement.functions]
    given = {each.difference for each in acceptances}
    accepted = [f for f, name in zip(judgement.functions, names, strict=True) if name in given]
    states = states_of(acceptances, names)
    notes += tuple(f"{fault}. That evidence is missing." for fault in judgement.faults)
    return Verification(change, without(judgement, accepted), names, states, reused, notes)


def _own_part(target: Target, change: VersionPair) -> tuple[Version, tuple[str, ...]]:
    """Without edits to acceptances, or to files elsewhere that the project cannot import."""
    whole, read = change.challenger, functools.partial(target.clone.read, change.incumbent)
    foreign = _foreign(target, whole)
    own = {path: new for path, new in whole.edits.items() if path not in foreign}
    edits = {
        path: new
        for path, new in own.items()
        if not (path in SETTINGS_FILES and only_accepts(path, read(path), new))
    }
    modes = {path: mode for path, mode in whole.modes.items() if path in edits}
    named = ", ".join(foreign[:MOST_NAMED_FILES])
    if len(foreign) > MOST_NAMED_FILES:
        named += ", ..."
    note = f"Not judged, as they lie outside the project: {count(len(foreign), 'file')} ({named})."
    return whole.but(edits=edits, modes=modes), (*change.notes, note) if foreign else change.notes


def _foreign(target: Target, version: Version) -> list[str]:
    """The changed files outside the project that are neither installed nor imported by name."""
    roots = [root for root in target.environment.editable_roots if is_outside(f"{root}/")]
    outside = filter(is_outside, version.edits)
    foreign = [path for path in outside if not any(is_under(path, root) for root in roots)]
    if not any(path.endswith(".py") for path in foreign):
        return foreign
    code = [path for path in target.clone.paths(version) if path.endswith(".py")]
    texts = target.clone.read_many(version, code).values()
    imported = {name for text in texts for name in IMPORT.findall(text.decode(errors="replace"))}
    imported -= {target.layout.module_name(path).partition(".")[0] for path in code}
    return [p for p in foreign if not (p.endswith(".py") and imported & {*p[:-3].split("/")})]


def _judge(
    target: Target, incumbent: Version, challenger: Version, options: VerifyOptions
) -> tuple[Judgement, list[str]]:
    cache = VerifyCache(target, incumbent, options.inputs)
    if options.fresh:
        cache.clear()
    if not options.characterise and (same := cache.judgement(challenger)):
        return same, [finding.name for finding in same.functions]
    known = [] if options.characterise else cache.known(challenger)
    if known:
        log.info("Keeping the verdicts on %s from earlier runs", count(len(known), "function"))
    judgement = judge(
        target,
        incumbent,
        challenger,
        deadline=options.deadline,
        thorough=True,
        by_convention=True,
        characterise=options.characterise,
        inputs=options.inputs,
        skeptics=Skeptics(target, incumbent, options.deadline).of(),
        known=known,
        on_tests=options.on_tests,
        on_findings=options.on_findings,
    )
    cache.keep(challenger, judgement)
    kept = {(finding.name, finding.reason) for finding in known}
    return judgement, [f.name for f in judgement.functions if (f.name, f.reason) in kept]


class _Late(BaseException):
    """Not an Exception, which would be taken for a fault in one step."""


@contextlib.contextmanager
def _ended_after(deadline: float | None) -> Iterator[threading.Event]:
    """Whatever is still running by then, such as an installer or a slow suite, is killed.

    Reading a huge file waits for no process, so the main thread is interrupted too.
    """
    ended, thread = threading.Event(), threading.current_thread()
    can_interrupt = deadline is not None and thread is threading.main_thread()

    def end() -> None:
        ended.set()
        sandbox.shut()
        sandbox.end_all()
        if can_interrupt and thread.ident:
            signal.pthread_kill(thread.ident, signal.SIGALRM)

    def interrupt(number: int, frame: object) -> None:
        if is_working:
            raise _Late

    is_working = True
    if can_interrupt:
        signal.signal(signal.SIGALRM, interrupt)
    timer = threading.Timer((deadline or 0) + GRACE_S - time.monotonic(), end)
    if deadline is not None:
        timer.start()
    try:
        with contextlib.suppress(_Late):
            yield ended
    finally:
        is_working = False
        timer.cancel()
        if ended.is_set():
            timer.join()
            sandbox.reopen()
