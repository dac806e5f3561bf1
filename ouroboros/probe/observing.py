"""What an observation holds besides values, and the text in which it is compared."""

from __future__ import annotations

import os
import re
import types
from collections.abc import Iterable
from hashlib import blake2b
from io import open as open_file
from json import dumps
from os.path import isdir, isfile, islink
from typing import Any

from . import names
from .encoding import Encoder, Node, TooLarge
from .orders import ORDERS

MAX_FILE_BYTES = 1_000_000
SCRATCH = dumps(ORDERS["scratch"])[1:-1]
INCIDENTAL = re.compile(
    r"(?<= at )0x[0-9a-f]{6,}|(?<= id=')\d+(?=')|ouro\d{4}|(?<=/)pytest-\d+(?=/)"
    r"|(?<=\.py\\\", line )\d+|(?<=\.py:)\d+"
)


def as_text(observation: Any) -> str:
    """Without addresses, line numbers and temporary paths, which are not differences."""
    text = dumps(observation).replace(SCRATCH, "<scratch>")
    telling = (" at 0x", " id='", "ouro", "pytest-", ".py")
    return INCIDENTAL.sub("_", text) if any(sign in text for sign in telling) else text


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=10).hexdigest()


def variables(changed: dict[str, Any], budget: int) -> dict[str, Node]:
    """Those that callers can know of: a private one that only one version has is a detail."""
    return {
        name: Encoder({}, budget)(value)
        for name, value in changed.items()
        if (name in names.shared or not re.split("[:.]", name)[-1].startswith("_"))
        and not isinstance(value, types.ModuleType)
    }


def files(paths: Iterable[str], root: str = "") -> dict[str, Any]:
    """What is at each path: a file's bytes, a link's target, or None for a folder."""
    found: dict[str, Any] = {}
    for path in sorted(paths):
        name = os.path.relpath(path, root) if root else path
        if islink(path):
            found[name] = f"a link to {os.readlink(path)}"
        elif isfile(path):
            with open_file(path, "rb") as file:
                found[name] = file.read(MAX_FILE_BYTES)
            if len(found[name]) == MAX_FILE_BYTES:
                raise TooLarge
            if (mode := os.stat(path).st_mode & 0o777) != 0o644:
                found[f"the mode of {name}"] = oct(mode)
        elif isdir(path):
            found[name] = None
    return found
