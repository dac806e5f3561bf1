"""Any coding CLI as an agent: it works in a scratch copy, and its diff is the proposal."""

import hashlib
import os
from pathlib import Path

from forge.agents.agent import AgentFailed, Proposal, Turn
from forge.brief import Brief
from forge.commands.runner import run_command, secrets_of
from forge.commands.workspace import workspace
from forge.prompt import for_command
from ouroboros.records import Edits
from ouroboros.syntax.source import MAX_SOURCE_BYTES
from ouroboros.target.layout import is_judge


def propose(brief: Brief, turn: Turn) -> Proposal | None:
    agent = turn.settings
    text = for_command(brief, turn)
    with workspace(turn.target, turn.incumbent, agent) as copy:
        before = _snapshot(copy.tree)
        output = run_command(agent, copy, text, turn, brief.unit)
        edits = _edits(copy.tree, before)
    if output.complaint and not edits:
        raise AgentFailed(output.complaint)
    secrets = [*map(os.fsencode, secrets_of(agent))]
    if any(secret in (data or b"") for secret in secrets for data in edits.values()):
        raise AgentFailed("it wrote the value of one of its variables into the code")
    return Proposal(f"Simplify as {agent.name} proposes", edits) if edits else None


def _snapshot(tree: Path) -> dict[str, str]:
    """Git is not asked: the agent could have told it to run anything, outside the sandbox."""
    digests = {}
    for folder, folders, names in os.walk(tree):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        for file in (Path(folder, name) for name in names):
            if file.is_symlink() or not file.is_file():
                digests[str(file.relative_to(tree))] = "special"
                continue
            with file.open("rb") as opened:
                digest = hashlib.file_digest(opened, "sha256").hexdigest()
            digests[str(file.relative_to(tree))] = digest
    return digests


def _edits(tree: Path, before: dict[str, str]) -> Edits:
    after = _snapshot(tree)
    edits: dict[str, bytes | None] = dict.fromkeys(before.keys() - after.keys())
    for path, digest in after.items():
        if digest == before.get(path) or (path not in before and _is_scratch(path)):
            continue
        if digest == "special" or (tree / path).stat().st_size > MAX_SOURCE_BYTES:
            raise AgentFailed(f"it left a link or a huge file at {path}")
        edits[path] = (tree / path).read_bytes()
    return edits


def _is_scratch(path: str) -> bool:
    """Notes, logs and caches are the agent's own, and are thrown away with the copy."""
    hidden = any(part.startswith(".") for part in path.split("/"))
    return hidden or not (path.endswith(".py") or is_judge(path))
