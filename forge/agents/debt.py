"""The default agent for modules: it removes unused private code, and merges exact repeats."""

from dataclasses import replace

from forge.agents.agent import Proposal, Turn
from forge.brief import Brief
from forge.parts.assembly import applied
from forge.parts.changes import changes_between
from forge.parts.names import NameUses
from forge.parts.pieces import Piece, cut
from forge.syntax.merging import merged
from forge.taste.protected import touches_kept
from ouroboros.records.spec import Debt, DebtKind
from ouroboros.syntax import source


def can_settle(debt: Debt) -> bool:
    """Where to put what two files share is a matter of design, and left to other agents."""
    return debt.kind in (DebtKind.UNUSED, DebtKind.REPEAT) and len(debt.paths) == 1


def propose(brief: Brief, turn: Turn) -> Proposal | None:
    before = text = brief.document.text
    steps = []
    for debt in filter(can_settle, brief.debt):
        turn.seconds_left()
        if debt.kind == DebtKind.UNUSED:
            step, new = "remove-unused", _without(text, debt.places[0].unit.qualname)
        else:
            step, new = "merge-repeats", merged(text, before, debt.places, turn.critic.style)
        if step not in turn.settings.skip and new != text and not touches_kept(before, new):
            text = new
            steps.append(step)
    if not steps:
        return None
    edits = {brief.unit.path: brief.document.encode(_without_idle_imports(before, text))}
    return Proposal("Remove unused and repeated code", edits, tuple(steps))


def _without(text: str, qualname: str) -> str:
    def pruned(parent: Piece, name: str, *inner: str) -> Piece:
        members = [
            pruned(member, *inner) if member.name == name else member
            for member in parent.members
            if inner or member.name != name
        ]
        return replace(parent, members=tuple(members)) if members else parent

    # By way of its changes, so that the blank lines around it are set as usual.
    return applied(text, changes_between("", text, pruned(cut(text), *qualname.split(".")).text))


def _without_idle_imports(before: str, after: str) -> str:
    """Those that only the removed code used."""
    old, new = (NameUses.of([source.shared_tree(text)]).words for text in (before, after))
    imports = (each for each in changes_between("", after, "") if each.kind == "import")
    return applied(after, [each for each in imports if each.withdrawn & (old - new)])
