"""Where a command agent works. It has the network, so it is shown only what git tracks."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from forge.commands.presets import preset_of
from ouroboros.records import Version
from ouroboros.settings.forge import AgentSettings
from ouroboros.target import Copy, Target, bytecode
from ouroboros.target.sandbox import Profile

PACKAGE_FOLDERS = ("lib", "lib64")


@contextlib.contextmanager
def workspace(target: Target, version: Version, agent: AgentSettings) -> Iterator[Copy]:
    """A copy with no ignored or decrypted file, and without the target's settings for this CLI."""
    with replace(target, generated={}, converted=()).copy(version) as copy:
        _remove(preset_of(agent).project_settings, copy.checkout)
        yield copy


def profile_for(agent: AgentSettings, copy: Copy) -> Profile:
    """The target's interpreter and packages, and what settings name. Nothing of the checkout."""
    preset, target = preset_of(agent), copy.target
    variables = (*agent.env, *preset.keys, *preset.optional)
    profile = copy.profile(network=agent.network, variables=variables)
    # The shared bytecode includes that of ignored modules, such as a local settings file.
    read = [folder for folder in profile.read if folder != bytecode.cache()]
    env = {**profile.env, "PYTHONPYCACHEPREFIX": str(copy.scratch / "bytecode")}
    venv = target.environment.python.parent.parent
    if (venv / "pyvenv.cfg").is_file() and venv.resolve().is_relative_to(target.clone.root):
        programs = _stand_in_for(venv, copy.scratch / "venv")
        env["PATH"] = env["PATH"].replace(str(venv / "bin"), str(programs), 1)
        read = [folder for folder in read if folder != venv]
        read += [venv / name for name in PACKAGE_FOLDERS]
    read = [folder for folder in read if not target.clone.root.is_relative_to(folder.resolve())]
    named = (target.repo / os.path.expanduser(folder) for folder in agent.read)
    return replace(profile, read=(*read, *named), env=env)


def _stand_in_for(venv: Path, folder: Path) -> Path:
    """An environment with the same packages, as people keep keys in `activate` and `pip.conf`.

    Returns its `bin`, which holds the interpreter and the packages' programs.
    """
    programs = folder / "bin"
    programs.mkdir(parents=True)
    shutil.copy(venv / "pyvenv.cfg", folder)
    for name in PACKAGE_FOLDERS:
        (folder / name).symlink_to(venv / name)
    for program in (venv / "bin").iterdir():
        copy = programs / program.name
        if not program.resolve().is_relative_to(venv.resolve()):
            copy.symlink_to(program.resolve())
        elif program.is_file() and os.access(program, os.X_OK) and "activate" not in program.name:
            content = program.read_bytes()
            if content.startswith(b"#!"):
                content = content.replace(os.fsencode(program.parent), os.fsencode(programs))
            copy.write_bytes(content)
            copy.chmod(0o755)
    return programs


def _remove(patterns: Collection[str], checkout: Path) -> None:
    for folder, folders, files in os.walk(checkout) if patterns else ():
        for name in (*folders, *files):
            if any(fnmatchcase(name, pattern) for pattern in patterns):
                path = Path(folder, name)
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()
