"""A pytest plugin that notes what each test looks for in vain: variables, files, programs, hosts.

It is used only to explain failures, in a run of its own that judges nothing.
"""

from __future__ import annotations

import atexit
import os
import sys
from stat import S_IFDIR, S_IFMT, S_IFREG
from typing import Any

from ..orders import REPORT, TREE, send_report
from .outcomes import name_of

MOST_A_TEST = 2000  # a search along `sys.path` alone misses dozens of files
STANDARD = os.path.dirname(os.__file__)
needs: dict[str, dict[str, list[str]]] = {}
REPORT["needs"] = needs
running = [""]
"""The test that is running. Imports and collection go under the empty name."""
trying: list[object] = []
_stat, _variable = os.stat, type(os.environ).__getitem__


def pytest_runtest_logstart(nodeid: str) -> None:
    running[0] = name_of(nodeid)


def note(kind: str, what: str) -> None:
    noted = needs.setdefault(running[0], {}).setdefault(kind, [])
    if len(noted) < MOST_A_TEST and what not in noted:
        noted.append(what)


def _asker() -> str:
    """The file of the nearest caller that is neither the standard library nor this plugin."""
    frame: Any = sys._getframe()
    while frame:
        file = frame.f_code.co_filename
        standard = file.startswith((STANDARD, "<frozen")) and "-packages" not in file
        if file != __file__ and not standard:
            return str(file)
        frame = frame.f_back
    return ""


def _note_if_missing(path: object) -> None:
    if isinstance(path, (str, os.PathLike)):
        try:
            _stat(path)
        except FileNotFoundError:
            if "pytest" not in _asker().replace(TREE, ""):  # which looks for its own files
                note("files", os.path.abspath(os.fsdecode(path)))
        except (OSError, ValueError):
            return


def _note_if_refused(path: object) -> None:
    """Landlock hides nothing: the file is there, and cannot be opened."""
    if not isinstance(path, (str, os.PathLike)) or trying:
        return
    trying.append(path)  # opening it is audited too
    try:
        if S_IFMT(_stat(path).st_mode) in (S_IFREG, S_IFDIR):
            os.close(os.open(path, os.O_RDONLY))
    except PermissionError:
        note("files", os.path.abspath(os.fsdecode(path)))
    except (OSError, ValueError):
        return
    finally:
        trying.clear()


def stat(path: Any, *arguments: Any, **options: Any) -> Any:
    _note_if_missing(path)
    return _stat(path, *arguments, **options)


def variable(environ: Any, name: Any) -> Any:
    try:
        return _variable(environ, name)
    except KeyError:
        note("variables" if _asker().startswith(TREE) else "libraries", os.fsdecode(name))
        raise


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("open", "os.listdir", "os.scandir", "sqlite3.connect"):
        _note_if_missing(arguments[0])
        _note_if_refused(arguments[0])
    elif event == "subprocess.Popen":
        note("programs", os.fsdecode(arguments[0]))
    elif event == "socket.getaddrinfo":
        note("hosts", f"{arguments[0]}:{arguments[1]}")
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        note("hosts", f"{arguments[1][0]}:{arguments[1][1]}")
    elif event == "socket.connect" and "\0" not in (socket := os.fsdecode(arguments[1])):
        note("files", os.path.abspath(socket))


for _abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
    _abilities.add(stat)
os.stat = stat
type(os.environ).__getitem__ = variable  # type: ignore[method-assign]
sys.addaudithook(audit)
atexit.register(send_report)  # a conftest that fails ends pytest before any session
