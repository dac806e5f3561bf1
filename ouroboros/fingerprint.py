"""Telling one environment from another, since evidence holds only where it was gathered.

Neither paths nor file times count, so the same packages on another machine are the same
environment. Code and its data count by their content, as not every change comes with a new
version number.
"""

import contextlib
import hashlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ouroboros.errors import CannotRun

QUESTION = "import json, sys; print(json.dumps([sys.version, sys.base_prefix, sys.path]))"
PATIENCE_S = 60  # only there to end an interpreter that hangs
MOST_READ_BYTES = 100_000  # libraries and data run to gigabytes, and count by their size
METADATA = (".dist-info", ".egg-info")


def fingerprint_of(python: Path, checkout: Path) -> str:
    """Of the interpreter and all that it can import, but for the project in `checkout`."""
    try:
        command = [str(python), "-I", "-B", "-c", QUESTION]
        done = subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE_S, cwd="/")
        version, prefix, path = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
        fix = "Make that environment again, or name another with `python` in settings."
        raise CannotRun(f"{python} does not run as Python 3.", fix) from error
    entries = [Path(entry) for entry in path if entry]
    installed = [entry for entry in entries if entry.name.endswith("-packages")]
    linked = {*entries, *(project for entry in installed for project in _editable(entry))}
    others = [
        entry
        for entry in linked.difference(installed)
        if not entry.is_relative_to(prefix) and not entry.resolve().is_relative_to(checkout)
    ]
    parts = sorted(part for folder in (*installed, *others) for part in _contents(folder))
    return hashlib.sha256(ascii((version, parts)).encode()).hexdigest()[:16]


def _editable(packages: Path) -> Iterator[Path]:
    """Projects that are installed in place. Some are found by a hook, and not on `sys.path`."""
    for file in packages.glob("*.dist-info/direct_url.json"):
        with contextlib.suppress(OSError, ValueError, KeyError):
            origin = json.loads(file.read_bytes())
            if origin["dir_info"]["editable"]:
                yield Path(unquote(urlsplit(origin["url"]).path))


def _contents(root: Path) -> Iterator[tuple[str, str]]:
    """With plain strings, as pathlib would take longer than reading the files."""
    packages: set[str] = set()
    for folder, inner, names in os.walk(root):
        if "__init__.py" in names or os.path.dirname(folder) in packages:
            packages.add(folder)  # its other files are data, such as time zones or templates
        yield from ((name, "") for name in inner if name.endswith(METADATA))  # with the version
        inner[:] = [name for name in inner if _may_hold_modules(folder, name)]
        within = folder.removeprefix(str(root))
        for name in names:
            with contextlib.suppress(OSError):
                is_code = name.endswith((".py", ".so")) and not name.startswith("__editable__")
                if not (is_code or folder in packages):
                    continue
                size = os.path.getsize(f"{folder}/{name}")
                if not name.endswith(".py") and not 0 < size <= MOST_READ_BYTES:
                    yield f"{within}/{name}", str(size)
                else:
                    with open(f"{folder}/{name}", "rb", buffering=0) as file:
                        yield f"{within}/{name}", hashlib.sha256(file.read()).hexdigest()


def _may_hold_modules(parent: str, name: str) -> bool:
    named = name.isidentifier() and name not in ("__pycache__", "node_modules")
    return named and not os.path.exists(f"{parent}/{name}/pyvenv.cfg")
