"""One run of a command agent: it gets a brief, and only the end of what it prints is kept."""

import os
import selectors
import subprocess
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from forge.agents.agent import AgentFailed, Allowance
from forge.commands.presets import preset_of
from forge.commands.programs import located
from forge.commands.reports import Output
from forge.commands.workspace import profile_for
from ouroboros.records import Unit
from ouroboros.records.contest import Usage
from ouroboros.redact import MASK
from ouroboros.settings.forge import AgentSettings
from ouroboros.target import Copy, sandbox

KEPT_BYTES = 200_000
"""Of each stream: room for a long answer. The rest is read and thrown away, never stored."""
QUOTED_CHARACTERS = 500  # enough for an error message, and little for a report
POLL_SECONDS = 0.05  # how soon an agent's exit or a stop is noticed
SHORTEST_SECRET = 8  # a shorter value, such as `1`, would be found in any code
USUAL_RUN = Usage(input_tokens=50_000)
"""Set aside for a CLI before it starts, as nothing tells what it will spend."""
TOKENS_A_SECOND = 1000
"""Charged to a CLI that ends without saying what it spent. It sends its whole context often."""


def run_command(
    agent: AgentSettings, copy: Copy, brief: str, allowance: Allowance, unit: Unit | None = None
) -> Output:
    """Run it at the root of a workspace. Raises `AgentFailed` unless it exits with 0 in time.

    A preset is held to the spending limits, and raises `OverCeiling` before it starts.
    """
    preset, file = preset_of(agent), copy.scratch / "brief.md"
    file.write_text(brief, encoding="utf-8")
    program, profile = _prepared(agent, copy)
    told = {"OUROBOROS_BRIEF": str(file), "OUROBOROS_UNIT": str(unit or "")}
    profile = replace(profile, env={**profile.env, **preset.env, **told})
    confinement = preset.confined if copy.target.confined else preset.unconfined
    given = (*agent.command[1:], *preset.arguments, *confinement, *agent.arguments)
    # Only whole arguments are replaced, so that braces in a script stay as they are.
    places = {"{brief}": [str(file)], "{prompt}": [brief], "{path}": [unit.path] if unit else []}
    arguments = [each for argument in given for each in places.get(argument, [argument])]
    seconds, started, output = allowance.seconds_left(), time.monotonic(), Output("")
    if agent.preset:
        allowance.budget.reserve(USUAL_RUN)
    try:
        status, streams = _run([program, *arguments], copy.tree, profile, file, seconds)
        for secret in secrets_of(agent):
            streams = [stream.replace(secret, MASK) for stream in streams]
        output = preset.read_output(streams[0])
    finally:
        if agent.preset:
            guess = round(TOKENS_A_SECOND * (time.monotonic() - started))
            spent = output.spent or Usage(calls=1, input_tokens=guess)
            allowance.budget.settle(USUAL_RUN, spent)
            allowance.spent.append(spent)
    if status is None:
        raise AgentFailed("its time ran out")
    complaint = output.complaint[:QUOTED_CHARACTERS] if output.complaint else None
    if status:
        printed = "\n".join(streams).strip()[-QUOTED_CHARACTERS:]
        raise AgentFailed(f"it ended with status {status}: {complaint or printed}")
    return replace(output, complaint=complaint)


def secrets_of(agent: AgentSettings) -> list[str]:
    values = (os.environ.get(name, "") for name in (*agent.env, *preset_of(agent).keys))
    return [value for value in values if len(value) >= SHORTEST_SECRET]


def _prepared(agent: AgentSettings, copy: Copy) -> tuple[str, sandbox.Profile]:
    preset, name = preset_of(agent), agent.command[0]
    profile = profile_for(agent, copy)
    found = located(name, copy.tree, profile)
    if found is None:
        advice = f": install it with `{preset.install}`" if preset.install else ""
        raise AgentFailed(f"there is no program called {name}{advice}")
    # A variable of the user's own choosing may be the key of another provider.
    if preset.keys and not any(map(os.environ.get, (*preset.keys, *agent.env))):
        raise AgentFailed(f"it has no key: set {' or '.join(preset.keys)}")
    for path, text in preset.home.items():
        file = Path(profile.env["HOME"], path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    return found


def _run(
    command: Sequence[str], cwd: Path, profile: sandbox.Profile, stdin: Path, seconds: float
) -> tuple[int | None, list[str]]:
    """Its status, or None if time ran out, and the ends of its standard output and error."""
    end, pipe = time.monotonic() + seconds, subprocess.PIPE
    kept = bytearray(), bytearray()
    with (
        stdin.open("rb") as given,
        sandbox.started(command, cwd, profile, stdin=given, stdout=pipe, stderr=pipe) as process,
        selectors.DefaultSelector() as selector,
    ):
        for stream, tail in zip((process.stdout, process.stderr), kept, strict=True):
            assert stream is not None
            selector.register(stream, selectors.EVENT_READ, tail)
        status = None
        # One more read follows its exit. A child that it left may keep the pipes open for ever.
        while status is None and time.monotonic() < end:
            status = process.poll()
            for key, _ in selector.select(POLL_SECONDS):
                chunk = os.read(key.fd, KEPT_BYTES)
                key.data[:] = (key.data + chunk)[-KEPT_BYTES:]
                if not chunk:
                    selector.unregister(key.fileobj)
    return status, [tail.decode(errors="replace") for tail in kept]
