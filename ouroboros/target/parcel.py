"""A target packed for a machine that shares no disk with ours, and opened there."""

import fcntl
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ouroboros.home import home, target_home, target_key
from ouroboros.records import Version
from ouroboros.settings import Settings
from ouroboros.target.build import Pins, build, pins_of
from ouroboros.target.clone import Clone
from ouroboros.target.environment import Environment, find_python, inspect
from ouroboros.target.git import git, git_bytes
from ouroboros.target.layout import Layout
from ouroboros.target.target import Target, open_clone


@dataclass(frozen=True)
class Parcel:
    name: str
    base: str
    bundle: bytes
    hashing: str
    shallow: bytes
    """Where the history ends, in a shallow clone."""
    generated: Mapping[str, tuple[bytes, int]]
    """The content and mode of each ignored file that the target needs."""
    pins: Pins
    layout: Layout
    settings: Settings


def pack(target: Target, base: str) -> Parcel:
    clone, shallow = target.clone.path, target.clone.path / "shallow"
    git(clone, "update-ref", "refs/packed/base", base)
    files = {path: file for path, file in target.generated.items() if file.is_file()}
    return Parcel(
        name=target_key(target.repo),
        base=base,
        bundle=git_bytes(clone, "bundle", "create", "--quiet", "-", "refs/packed/base", "--tags"),
        hashing=git(clone, "rev-parse", "--show-object-format"),
        shallow=shallow.read_bytes() if shallow.exists() else b"",
        generated={path: (file.read_bytes(), file.stat().st_mode) for path, file in files.items()},
        pins=pins_of(target.environment),
        layout=target.layout,
        settings=target.settings,
    )


def unpack(parcel: Parcel, label: str) -> Target:
    """Jobs that give the same `label` share one unpacking."""
    repo = home() / "parcels" / parcel.name
    repo.mkdir(parents=True, exist_ok=True)
    clone, files, done = open_clone(repo), repo / "generated", repo / "label"
    with (repo / "unpacking.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists() or done.read_text() != label:
            _receive(parcel, clone)
            _write(parcel.generated, files)
            done.write_text(label)
    generated = {path: files / path for path in parcel.generated}
    environment = _environment(parcel, clone)
    return Target(repo, parcel.settings, clone, parcel.layout, environment, generated)


def _receive(parcel: Parcel, clone: Clone) -> None:
    repo, bundle = clone.repo, clone.repo / "parcel.bundle"
    git(repo, "init", "--quiet", "--bare", "--template=", f"--object-format={parcel.hashing}")
    (repo / "shallow").unlink(missing_ok=True)
    if parcel.shallow:
        (repo / "shallow").write_bytes(parcel.shallow)
    bundle.write_bytes(parcel.bundle)
    git(repo, "fetch", "--quiet", "--prune", str(bundle), "+refs/*:refs/*")
    bundle.unlink()
    clone.fetch(parcel.base)


def _write(files: Mapping[str, tuple[bytes, int]], folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for path, (content, mode) in files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        file.chmod(mode)


def _environment(parcel: Parcel, clone: Clone) -> Environment:
    """The interpreter that settings name, if this machine has it too; else one like the flow's."""
    named = parcel.settings.python or ""
    if os.path.isabs(named) and os.path.exists(named) and not parcel.pins.editable:
        return inspect(find_python(clone.repo, named) or Path(named), clone.repo)
    folder = target_home(clone.repo) / "environments"
    return build(clone, Version(base=parcel.base), parcel.settings, folder, parcel.pins)
