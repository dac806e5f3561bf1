"""A target packed for a machine that shares no disk with ours, and opened there."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ouroboros.home import home, target_home, target_key
from ouroboros.locks import locked
from ouroboros.records import Version
from ouroboros.settings import Settings
from ouroboros.target.build import Pins, build, pins_of
from ouroboros.target.clone import Clone
from ouroboros.target.environment import Environment, find_python, inspect
from ouroboros.target.filters import conversions
from ouroboros.target.git import git, git_bytes
from ouroboros.target.layout import Layout
from ouroboros.target.runner import Runner, with_pytest
from ouroboros.target.target import Target, open_clone
from ouroboros.target.tools import Installer


@dataclass(frozen=True)
class PackedTarget:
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
    folder: str = "."
    runner: Runner = field(default_factory=Runner)
    converted: tuple[str, ...] = ()
    conversions: Mapping[str, tuple[bytes, int]] = field(default_factory=dict)
    """What the user's git made of those files, as the other machine lacks its filters."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)


def pack(target: Target, base: str) -> PackedTarget:
    clone, shallow = target.clone.path, target.clone.path / "shallow"
    git(clone, "update-ref", "refs/packed/base", base)
    files = target.generated
    return PackedTarget(
        name=target_key(target.repo),
        base=base,
        bundle=git_bytes(clone, "bundle", "create", "--quiet", "-", "refs/packed/base", "--tags"),
        hashing=git(clone, "rev-parse", "--show-object-format"),
        shallow=shallow.read_bytes() if shallow.exists() else b"",
        generated=_read({target.clone.from_root(path): file for path, file in files.items()}),
        pins=pins_of(target.environment),
        layout=target.layout,
        settings=target.settings,
        folder=target.clone.folder,
        runner=target.runner,
        converted=target.converted,
        conversions=_read({file.name: file for file in conversions(target.clone).glob("*")}),
        secrets=target.secrets,
    )


def _read(files: Mapping[str, Path]) -> dict[str, tuple[bytes, int]]:
    return {path: (f.read_bytes(), f.stat().st_mode) for path, f in files.items() if f.is_file()}


def unpack(packed: PackedTarget, label: str) -> Target:
    """Jobs that give the same `label` share one unpacking."""
    root = home() / "parcels" / packed.name / "checkout"
    repo, files, done = root / packed.folder, root.with_name("generated"), root.with_name("label")
    with locked(root.with_name("unpacking.lock")):
        repo.mkdir(parents=True, exist_ok=True)
        git(root, "init", "--quiet", "--template=", f"--object-format={packed.hashing}")
        clone = open_clone(repo)
        if not done.exists() or done.read_text() != label:
            _receive(packed, clone)
            _write(packed.generated, files)
            _write(packed.conversions, conversions(clone))
            done.write_text(label)
    generated = {clone.from_project(path): files / path for path in packed.generated}
    installer = Installer(repo, packed.settings)
    environment = with_pytest(_environment(packed, clone), packed.runner, installer)
    parts = (packed.layout, environment, generated, packed.converted, packed.runner)
    return Target(repo, packed.settings, clone, packed.base, *parts, secrets=packed.secrets)


def _receive(packed: PackedTarget, clone: Clone) -> None:
    repo, bundle, shallow = clone.root, clone.root / "parcel.bundle", clone.root / ".git/shallow"
    shallow.unlink(missing_ok=True)
    if packed.shallow:
        shallow.write_bytes(packed.shallow)
    bundle.write_bytes(packed.bundle)
    git(repo, "fetch", "--quiet", "--prune", str(bundle), "+refs/*:refs/*")
    bundle.unlink()
    clone.fetch(packed.base)


def _write(files: Mapping[str, tuple[bytes, int]], folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for path, (content, mode) in files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        file.chmod(mode)


def _environment(packed: PackedTarget, clone: Clone) -> Environment:
    """The interpreter that settings name, if this machine has it too; else one like the flow's."""
    named = packed.settings.python or ""
    if os.path.isabs(named) and os.path.exists(named) and not packed.pins.editable:
        return inspect(find_python(clone.repo, named) or Path(named), clone.repo)
    folder = target_home(clone.repo) / "environments"
    return build(clone, Version(base=packed.base), packed.settings, folder, packed.pins)
