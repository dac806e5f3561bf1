"""Finding a program of the user's, and what of its installation the sandbox must show."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ouroboros.target.sandbox import Profile

USUAL_FOLDERS = ("~/.local/bin", "~/.npm-global/bin")
"""Installers use these, and the PATH of cron or systemd lacks them."""
ENV_SHEBANG = re.compile(rb"#!\s*\S*/env (?:-S )?([\w.-]+)")
SHEBANG_BYTES = 200  # more than any `#!/usr/bin/env` line needs


def find_program(name: str) -> str | None:
    folders = (os.environ.get("PATH", os.defpath), *map(os.path.expanduser, USUAL_FOLDERS))
    return shutil.which(os.path.expanduser(name), path=os.pathsep.join(folders))


def located(program: str, tree: Path, profile: Profile) -> tuple[str, Profile] | None:
    """How to call it, and a profile that can read it. None if there is no such program."""
    if "/" in program and (tree / program).is_relative_to(tree) and program[0] != "~":
        return program, profile
    in_sight = None if "/" in program else shutil.which(program, path=profile.env["PATH"])
    found = in_sight or find_program(program)
    if found is None:
        return None
    real = Path(found).resolve()
    if in_sight or any(Path(found).is_relative_to(folder) for folder in profile.read):
        program = found  # a virtual environment's Python must be called by its link
    else:
        program = str(real)
    profile = replace(profile, read=(*profile.read, *_installation(real)))
    return program, _with_interpreter(real, profile)


def _installation(real: Path) -> Iterator[Path]:
    """An npm or Python package needs its folders. Any other program gets nothing beside it."""
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    environment = real.parent.parent
    if packages:
        yield packages[-1]
    elif (settings := environment / "pyvenv.cfg").is_file():
        yield environment
        yield (environment / "bin/python").resolve().parent.parent
        homes = re.findall(r"(?m)^home = (/.+)$", settings.read_text(errors="replace"))
        yield from (Path(home).parent for home in homes if Path(home).parent != Path("/"))
    else:
        yield real


def _with_interpreter(script: Path, profile: Profile) -> Profile:
    """A script that asks for `node` gets the user's, as version managers keep it out of /usr."""
    with script.open("rb") as opened:
        asked = ENV_SHEBANG.match(opened.read(SHEBANG_BYTES))
    found = find_program("node") if asked and asked[1] == b"node" else None
    if found is None or Path(found).resolve().is_relative_to("/usr"):
        return profile
    node = Path(found).resolve()
    env = {**profile.env, "PATH": f"{node.parent}{os.pathsep}{profile.env['PATH']}"}
    return replace(profile, read=(*profile.read, node), env=env)
