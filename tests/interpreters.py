"""Other interpreters, and environments with other packages, for targets."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UV = Path(sys.executable).with_name("uv")


def environment(folder, python, *packages):
    subprocess.run([UV, "venv", "--quiet", "--no-project", "--python", python, folder], check=True)
    subprocess.run([UV, "pip", "install", "--quiet", "--python", folder, *packages], check=True)
    return str(folder / "bin/python")


def newest_python():
    """The highest on the path, from 3.14 on. Without one, the test is skipped."""
    found = (shutil.which(f"python3.{minor}") for minor in range(30, 13, -1))
    return next(filter(None, found), None) or pytest.skip("no Python from 3.14 on is on the path")
