"""Running a test under each way of confining."""

import pytest

from ouroboros.target import sandbox
from ouroboros.target.sandbox import Confinement


def use(wanted, monkeypatch):
    """Make this machine one that confines in that way, or skip the test."""
    if wanted is Confinement.BUBBLEWRAP and (trouble := sandbox.bubblewrap_trouble()):
        pytest.skip(f"needs bubblewrap: {trouble}")
    if wanted is Confinement.LANDLOCK:
        if trouble := sandbox.supervisor_trouble(landlock=True):
            pytest.skip(f"needs Landlock: {trouble}")
        monkeypatch.setattr(sandbox, "bubblewrap_trouble", lambda: "It is not installed.")
    return wanted
