"""An audit hook that notes what code does to the outside, and in a replay refuses it."""

from __future__ import annotations

import _posixsubprocess
import os
import re
import subprocess
import sys
import traceback
from os import fsdecode, readlink
from os.path import isabs, isdir, join, normpath, realpath
from typing import Any, NamedTuple

from .boundary.django import keep_django_offline
from .boundary.traffic import OWN
from .observe.marks import MARKS

# As Django names a test database.
IN_MEMORY = re.compile(r"file:\w+\?mode=memory(&cache=shared)?")
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND


class Operand(NamedTuple):
    """Where among an event's arguments a path is, and the descriptor that it is relative to."""

    path: int
    folder: int | None = None


CHANGES_PATHS = {
    "os.remove": (Operand(0, folder=1),),
    "os.rmdir": (Operand(0, folder=1),),
    "os.mkdir": (Operand(0, folder=2),),
    "os.rename": (Operand(0, folder=2), Operand(1, folder=3)),
    "os.link": (Operand(0, folder=2), Operand(1, folder=3)),
    "os.symlink": (Operand(1, folder=2),),
    "os.chmod": (Operand(0, folder=2),),
    "os.chown": (Operand(0, folder=3),),
    "os.utime": (Operand(0, folder=3),),
    "os.truncate": (Operand(0),),
    "os.setxattr": (Operand(0),),
    "os.removexattr": (Operand(0),),
    "shutil.rmtree": (Operand(0, folder=1),),
    "sqlite3.connect": (Operand(0),),
    "open": (Operand(0),),
}
# For each event that reaches outside, where its telling argument is.
REACHES_OUT = {
    **dict.fromkeys(("subprocess.Popen", "os.exec", "os.posix_spawn", "os.kill", "os.killpg"), 1),
    **dict.fromkeys(("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"), 1),
    **dict.fromkeys(("os.system", "os.fork", "os.forkpty", "os.spawn", "ctypes.dlopen"), 0),
    **dict.fromkeys(("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"), 0),
    **dict.fromkeys(("ctypes.dlsym", "ctypes.call_function", "syslog.syslog"), 0),
}


class Guard:
    def __init__(self, folder: str | None) -> None:
        """With a `folder`, nothing but writes inside it is allowed."""
        self.folder = folder
        self.excuses_imports = False
        """Whether a module may carry on after a refusal as it loads, as urllib3 does."""
        self._has_links = False
        self.reset()
        sys.addaudithook(self._audit)
        if folder:
            # multiprocessing starts processes by this way, which raises no event.
            vars(_posixsubprocess)["fork_exec"] = vars(subprocess)["_fork_exec"] = self._refuse
            keep_django_offline(self._refuse)

    def reset(self) -> None:
        self.refused_at: int | None = None
        self.opened = False
        self.written: list[str] = []
        self.actions: list[str] = []

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "os.symlink":
            self._has_links = True
        if event in CHANGES_PATHS and not OWN.get():
            self.opened = True
            if event != "open" or args[2] & WRITING:
                self._check(event, args)
        elif event in REACHES_OUT and not OWN.get():
            if self.folder:
                self._refuse()
            self.actions.append(f"{event} {args[REACHES_OUT[event] :][:1]}")

    def _check(self, event: str, args: tuple[Any, ...]) -> None:
        for at, relative_to in CHANGES_PATHS[event]:
            if isinstance(args[at], int) or args[at] in (":memory:", os.devnull):
                continue
            if event == "sqlite3.connect" and IN_MEMORY.fullmatch(fsdecode(args[at])):
                continue
            descriptor = args[relative_to] if relative_to and relative_to < len(args) else None
            path = self._absolute(fsdecode(args[at]), descriptor)
            if event == "os.mkdir" and isdir(path):
                continue
            uri = event == "sqlite3.connect" and fsdecode(args[at]).startswith("file:")
            # `os.open` tells the hook of no `dir_fd`, so a relative path could be anywhere.
            unknown = event == "open" and args[1] is None and not isabs(args[at])
            if self.folder and (uri or unknown or not f"{path}/".startswith(f"{self.folder}/")):
                self._refuse()
            self.written.append(path)

    def _absolute(self, path: str, descriptor: Any) -> str:
        if isinstance(descriptor, int) and descriptor >= 0:
            try:
                path = join(readlink(f"/proc/self/fd/{descriptor}"), path)
            except OSError:
                return "/unknown"
        # Resolving costs a system call for each part, and the folder starts out without links.
        is_inside = self.folder and path.startswith(f"{self.folder}/") and ".." not in path
        return normpath(path) if is_inside and not self._has_links else realpath(path)

    def _refuse(self, *args: Any) -> None:
        if self.refused_at is None and not (self.excuses_imports and _is_importing()):
            self.refused_at = MARKS.last
        raise PermissionError("a replay may not reach outside its folder")


def _is_importing() -> bool:
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_code.co_name == "_find_and_load" for frame, _ in frames)
