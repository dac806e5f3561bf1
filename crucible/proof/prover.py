"""The prover's answer on one function: a proof with its assumptions, or a refusal.

The function is first proved at tier 1, which suits most. Every other changed function of the file
that it may lead to must be proved too. Then all of them are tried at tier 0, so that a proof
assumes no more than it needs. Tier 2 is tried only where tier 1 finds other events.
"""

import ast
import logging
from collections.abc import Collection

from crucible.proof.assumptions import Assumption, Derivation, Kind
from crucible.proof.limits import Budget, Refused
from crucible.proof.lockstep import Mismatch, require_alike
from crucible.proof.module import Module
from crucible.proof.outline import ModuleFrame, changed_functions
from crucible.proof.reliance import may_find_unnamed, relied_on
from crucible.proof.variables import ProofSubject

log = logging.getLogger(__name__)

FRAME_READERS = frozenset(
    {"_getframe", "currentframe", "inspect.stack", "inspect.trace", "f_locals", "f_back"}
    | {"tb_frame", "gi_frame", "cr_frame", "extract_stack", "format_stack", "print_stack"}
    | {"__code__", "getsource", "settrace", "setprofile"}
)
"""Where the module shows that it observes frames, that is not assumed away."""
REBINDERS = frozenset({"globals", "__globals__", "modules", "builtins", "__builtins__"})
"""Likewise where it shows a way to bind globals again, which tier 1 assumes that nothing does."""


def prove(
    old: ast.Module,
    new: ast.Module,
    qualname: str,
    apart: Collection[str] = (),
    inlined: Collection[str] = (),
    lenient: bool = True,
) -> Derivation | None:
    """None means "search it", and never "it differs".

    `apart` names other functions whose changes get a verdict of their own. The helpers that are
    `inlined` may differ, and must be known to be only called. Only a `lenient` proof has tier 2.
    """
    try:
        try:
            return attempt(old, new, qualname, apart, inlined)
        except Mismatch:
            if not lenient:
                raise
        return attempt(old, new, qualname, apart, inlined, tier=2)
    except Refused as refusal:
        log.debug("%s is not proved: %s", qualname, refusal)
    except Exception:  # such as code that is nested too deeply
        log.debug("The prover failed on %s", qualname, exc_info=True)
    return None


def attempt(
    old: ast.Module,
    new: ast.Module,
    qualname: str,
    apart: Collection[str] = (),
    inlined: Collection[str] = (),
    tier: int = 1,
) -> Derivation:
    """Raises `Refused`, with the reason."""
    modules = Module(old), Module(new)
    outlines = ModuleFrame(*modules, inlined), ModuleFrame(modules[1], modules[0], inlined)
    budget = Budget()

    def require(name: str, tier: int, count_frames: bool = False) -> set[Assumption]:
        functions = [module.functions.get(name) for module in modules]
        both = zip(functions, outlines, strict=True)
        subjects = [ProofSubject(f.node, outline, f, tier) for f, outline in both if f]
        if len(subjects) < 2:
            raise Refused(f"only one version has {name}")
        made = require_alike(subjects[0], subjects[1], budget, count_frames)
        return made | {Assumption(kind, name) for kind in (Kind.FRAMES, Kind.RELEASE)}

    made = require(qualname, tier)  # first, as most refusals come from here
    changed = changed_functions(*outlines)
    reached, words = relied_on(qualname, *modules, {*changed, *inlined})
    if readers := words & FRAME_READERS:
        raise Refused(f"it may lead to {min(readers)}")
    for name in sorted(outlines[0].extra_names | outlines[1].extra_names):
        if may_find_unnamed(words, name):
            raise Refused(f"it may find {name}, which only one version has")
    count_frames = "stacklevel" in words
    needed = sorted(name for name in changed & reached if name == qualname or name not in apart)
    for name in needed:
        if count_frames or name != qualname:
            made |= require(name, tier, count_frames)
    unseen = {Assumption(Kind.UNSEEN, name) for each in outlines for name in each.extra_qualnames}
    try:
        fewer = [require(name, 0, count_frames) for name in needed]
    except Refused:
        if words & REBINDERS:
            raise
        return Derivation(tier, frozenset(made | unseen))
    return Derivation(0, frozenset(unseen.union(*fewer)))
