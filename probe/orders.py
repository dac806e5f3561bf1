"""What Ouroboros asked of this process, and the report that goes back."""

from __future__ import annotations

import os
import sys
from io import open as open_file
from json import dumps, loads
from os import O_CREAT, O_WRONLY, getpid
from os import open as open_descriptor
from os.path import realpath
from typing import Any

# Removed, so that a pytest run by the target's own tests is not taken for ours.
FOLDER = os.environ.pop("OUROBOROS_ORDERS", "")


def _read() -> dict[str, Any]:
    if not FOLDER:
        return {"scratch": "<scratch>", "tree": "<tree>", "modules": {}}
    with open_file(f"{FOLDER}/orders.json", encoding="utf-8") as file:
        return dict(loads(file.read()))


ORDERS = _read()
TREE: str = ORDERS["tree"]
MODULES: dict[str, str] = ORDERS["modules"]
SOURCES = {f"{TREE}/{path}": name for name, path in MODULES.items()}
REPORT: dict[str, Any] = {}


def imported() -> dict[str, str]:
    """The file that each of the target's modules really came from."""
    files = {name: getattr(sys.modules.get(name), "__file__", None) for name in MODULES}
    standard = os.path.dirname(os.__file__)
    return {
        name: realpath(file)
        for name, file in files.items()
        # A script such as `types.py` may share its name with a standard module.
        if isinstance(file, str) and (not file.startswith(standard) or "-packages" in file)
    }


def write(name: str, text: str) -> None:
    # Written over, not emptied first: that makes some file systems flush, once for every test.
    with open_file(open_descriptor(f"{FOLDER}/{name}", O_WRONLY | O_CREAT, 0o600), "wb") as file:
        file.write(text.encode(errors="replace"))
        file.truncate()


def send_report() -> None:
    write(f"report-{getpid()}.json", dumps({**REPORT, "imported": imported()}))
