"""Any coding CLI as an agent: it works in a scratch copy, and its diff is the proposal."""

import hashlib
import os
import shutil
from dataclasses import replace
from pathlib import Path

from forge.agents.agent import AgentFailed, Proposal, Turn
from forge.brief import Brief
from forge.prompt import for_command
from ouroboros.records import Edits
from ouroboros.redact import MASK
from ouroboros.source import MAX_SOURCE_BYTES
from ouroboros.target import Copy, sandbox
from ouroboros.target.layout import is_judge

SHORTEST_SECRET = 8


def propose(brief: Brief, turn: Turn) -> Proposal | None:
    agent = turn.settings
    text = for_command(brief, turn)
    with turn.target.copy(turn.incumbent) as copy:
        file = copy.scratch / "brief.md"
        file.write_text(text, encoding="utf-8")
        # Only whole arguments are replaced, so that braces in a script stay as they are.
        places = {"{brief}": str(file), "{prompt}": text, "{path}": brief.unit.path}
        command = [places.get(argument, argument) for argument in agent.command]
        profile = copy.profile(network=agent.network, variables=agent.env, read=agent.read)
        told = {"OUROBOROS_BRIEF": str(file), "OUROBOROS_UNIT": str(brief.unit)}
        command[0], profile = _located(
            command[0], copy, replace(profile, env={**profile.env, **told})
        )
        before = _snapshot(copy.tree)
        done = sandbox.run(command, copy.tree, profile, turn.seconds_left(), text.encode())
        if done.status is None:
            raise AgentFailed("its time ran out")
        secrets = [v for name in agent.env if len(v := os.environ.get(name, "")) >= SHORTEST_SECRET]
        if done.status:
            output = done.output
            for secret in secrets:
                output = output.replace(secret, MASK)
            raise AgentFailed(f"it ended with status {done.status}: {output.strip()[-500:]}")
        edits = _edits(copy.tree, before)
    if any(os.fsencode(secret) in (data or b"") for secret in secrets for data in edits.values()):
        raise AgentFailed("it wrote the value of one of its variables into the code")
    return Proposal(f"Simplify as {agent.name} proposes", edits) if edits else None


def _located(program: str, copy: Copy, profile: sandbox.Profile) -> tuple[str, sandbox.Profile]:
    """A program that is only on the user's own PATH is made visible, and nothing beside it."""
    if "/" not in program and shutil.which(program, path=profile.env["PATH"]):
        return program, profile
    if "/" in program and (copy.tree / program).is_relative_to(copy.tree) and program[0] != "~":
        return program, profile
    found = shutil.which(os.path.expanduser(program))
    if found is None:
        raise AgentFailed(f"there is no program called {program}")
    if any(Path(found).is_relative_to(folder) for folder in profile.read):
        return found, profile
    real = Path(found).resolve()
    return str(real), replace(profile, read=(*profile.read, real))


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
