"""Runs in the service's interpreter, as its `sitecustomize`, and lists the files that it loads.

A start command can name the wrong code, and then both sides of a comparison would be the same.
"""

import contextlib
import importlib
import os
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any


def _install() -> None:
    here = os.path.dirname(__file__)
    load = SourceFileLoader.get_code

    def note(name: str, path: str) -> None:
        with contextlib.suppress(OSError), open(os.path.join(here, "loaded"), "ab") as file:
            file.write(os.fsencode(f"{name}\t{os.path.abspath(path)}\n"))

    def get_code(loader: Any, fullname: str) -> "CodeType | None":
        note(fullname, loader.path)
        return load(loader, fullname)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
    if os.path.isfile(sys.argv[0]):
        note("__main__", sys.argv[0])
    # The environment may have a sitecustomize of its own.
    sys.path[:] = [entry for entry in sys.path if entry != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours


if __name__ == "sitecustomize":
    _install()
