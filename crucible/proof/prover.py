"""The prover's answer on one function: a proof with its assumptions, or a refusal."""

import ast
import logging
from collections.abc import Collection

from crucible.proof.limits import Budget, Refused
from crucible.proof.lockstep import require_alike
from crucible.proof.module import Module
from crucible.proof.outline import ModuleFrame, changed_functions
from crucible.proof.reliance import may_find_unnamed, relied_on
from crucible.proof.variables import ProofSubject
from ouroboros.records import Proof

log = logging.getLogger(__name__)

ASSUMPTIONS = (
    (
        "Stack frames and the identity of immutable values are not observed.",
        "A truth test that is repeated at once gives the same answer, and has no effect.",
        "Objects that are released between the same two operations may be freed in any order.",
    ),
    (
        "Builtins are Python's own, and they and the module's functions, classes and imports "
        "are bound when the call begins, and stay as they are.",
        "A private method that only one version has is what `self` finds under its name, "
        "and hides no inherited one.",
    ),
)
"""By tier. Each tier also makes the assumptions of those before it."""
FRAME_READERS = frozenset(
    {"_getframe", "currentframe", "inspect.stack", "inspect.trace", "f_locals", "f_back"}
    | {"tb_frame", "gi_frame", "cr_frame", "extract_stack", "format_stack", "print_stack"}
    | {"__code__", "getsource", "settrace", "setprofile"}
)
"""Where the module shows that it observes frames, that is not assumed away."""
REBINDERS = frozenset({"globals", "__globals__", "modules", "builtins", "__builtins__"})
"""Likewise where it shows a way to bind globals again, which tier 1 assumes that nothing does."""


def prove(
    old: ast.Module, new: ast.Module, qualname: str, apart: Collection[str] = ()
) -> Proof | None:
    """None means "search it", and never "it differs".

    `apart` names other functions whose changes get a verdict of their own.
    """
    try:
        return attempt(old, new, qualname, apart)
    except Refused as refusal:
        log.debug("%s is not proved: %s", qualname, refusal)
    except Exception:  # such as code that is nested too deeply
        log.debug("The prover failed on %s", qualname, exc_info=True)
    return None


def attempt(old: ast.Module, new: ast.Module, qualname: str, apart: Collection[str] = ()) -> Proof:
    """Raises `Refused`, with the reason."""
    modules = Module(old), Module(new)
    outlines = ModuleFrame(*modules), ModuleFrame(*reversed(modules))
    budget = Budget()

    def require(name: str, tier: int, count_frames: bool = False) -> None:
        functions = [module.functions.get(name) for module in modules]
        both = zip(functions, outlines, strict=True)
        subjects = [ProofSubject(f.node, outline, f, tier) for f, outline in both if f]
        if len(subjects) < 2:
            raise Refused(f"only one version has {name}")
        require_alike(subjects[0], subjects[1], budget, count_frames)

    require(qualname, 1)  # first, as most refusals come from here
    changed = changed_functions(*outlines)
    reached, words = relied_on(qualname, *modules, changed)
    if readers := words & FRAME_READERS:
        raise Refused(f"it may lead to {min(readers)}")
    for name in sorted(outlines[0].extra_names | outlines[1].extra_names):
        if may_find_unnamed(words, name):
            raise Refused(f"it may find {name}, which only one version has")
    count_frames = "stacklevel" in words
    needed = sorted(name for name in changed & reached if name == qualname or name not in apart)
    for name in needed:
        if count_frames or name != qualname:
            require(name, 1, count_frames)
    try:
        for name in needed:
            require(name, 0, count_frames)
    except Refused:
        if words & REBINDERS:
            raise
        return proof_at(1)
    return proof_at(0)


def proof_at(tier: int) -> Proof:
    return Proof(tier=tier, assumptions=sum(ASSUMPTIONS[: tier + 1], ()))
