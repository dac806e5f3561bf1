"""The blue and green slots, and the `current` link that says which is live."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

LABEL = ".git/ouroboros-release"


@dataclass(frozen=True)
class Slots:
    folder: Path

    @property
    def current(self) -> Path:
        return self.folder / "current"

    @property
    def live(self) -> str | None:
        return os.readlink(self.current) if self.current.is_symlink() else None

    @property
    def idle(self) -> str:
        return "green" if self.live == "blue" else "blue"

    def commit_in(self, slot: str) -> str | None:
        """None unless the slot is whole."""
        label = self.folder / slot / LABEL
        return label.read_text() if label.is_file() else None

    def distrust(self, slot: str) -> None:
        """From now on it does not count as whole."""
        (self.folder / slot / LABEL).unlink(missing_ok=True)

    def stamp(self, slot: str) -> int:
        """Changes each time that the slot is filled."""
        return (self.folder / slot / LABEL).stat().st_mtime_ns

    def put(self, slot: str, filled: Path, commit: str) -> None:
        """Move a filled folder into a slot."""
        self.folder.mkdir(parents=True, exist_ok=True)
        (filled / LABEL).write_text(commit)
        if (self.folder / slot).exists():
            # Out of the way in one step, so that a labelled slot is never half deleted.
            old = filled.with_name(f"{filled.name}-replaced")
            (self.folder / slot).rename(old)
            shutil.rmtree(old, ignore_errors=True)
        filled.rename(self.folder / slot)

    def point_at(self, slot: str) -> None:
        """The commit point of a switch."""
        link = self.folder / "next"
        link.unlink(missing_ok=True)
        link.symlink_to(slot)
        link.replace(self.current)
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(folder)  # the ledger must not get ahead of the link in a power cut
        finally:
            os.close(folder)
