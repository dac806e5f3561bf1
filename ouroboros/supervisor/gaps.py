"""What Landlock lets through and bubblewrap would not: signals, and some changes to files."""

import contextlib
import errno
import os
from collections.abc import Iterator
from typing import NamedTuple

from ouroboros.supervisor import kernel, processes
from ouroboros.supervisor.kernel import Condition, HeldCall
from ouroboros.supervisor.orders import Orders


class Operand(NamedTuple):
    """Which of a call's arguments name a file."""

    path: int | None = None
    folder: int | None = None
    follows: bool = True
    flags: int | None = None
    """The argument that may say not to follow a link."""


BY_PATH, BY_DESCRIPTOR, IN_FOLDER = Operand(0), Operand(folder=0), Operand(1, 0)
LINK_BY_PATH, LINK_IN_FOLDER = Operand(0, follows=False), Operand(1, 0, follows=False)
# Landlock has no right for these. It has one for truncating only from its third version.
ATTRIBUTES = {
    **dict.fromkeys(("chmod", "chown", "utime", "utimes", "truncate"), (BY_PATH,)),
    **dict.fromkeys(("setxattr", "removexattr"), (BY_PATH,)),
    **dict.fromkeys(("lchown", "lsetxattr", "lremovexattr"), (LINK_BY_PATH,)),
    **dict.fromkeys(("fchmod", "fchown", "fsetxattr", "fremovexattr"), (BY_DESCRIPTOR,)),
    **dict.fromkeys(("fchmodat", "futimesat"), (IN_FOLDER,)),
    **dict.fromkeys(("fchmodat2", "utimensat"), (Operand(1, 0, flags=3),)),
    "fchownat": (Operand(1, 0, flags=4),),
}
# Landlock judges these, except in the folders that all programs share.
CONTENTS = {
    **dict.fromkeys(("open", "creat"), (BY_PATH,)),
    **dict.fromkeys(("renameat", "renameat2"), (LINK_IN_FOLDER, Operand(3, 2, follows=False))),
    "openat": (IN_FOLDER,),
    "unlink": (LINK_BY_PATH,),
    "unlinkat": (LINK_IN_FOLDER,),
    "rename": (LINK_BY_PATH, Operand(1, follows=False)),
}
SIGNALS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
HELD: dict[str, Condition | None] = {
    **dict.fromkeys((*ATTRIBUTES, *CONTENTS, *SIGNALS)),
    "open": Condition(1, WRITING),
    "openat": Condition(2, WRITING),
}
# Newer ways to do the same, for which programs have a fallback, and the machine's message queues.
ABSENT = (
    *("openat2", "setxattrat", "removexattrat", "file_setattr", "pidfd_send_signal"),
    *("msgget", "semget", "mq_open", "mq_unlink"),
)
NO_FOLLOW = 0x100
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx")
STREAMS = ("/proc/self/fd/0", "/proc/self/fd/1", "/proc/self/fd/2")
# `multiprocessing` keeps its locks in the first, and `pty` its terminals in the second.
SHARED = ["/dev/shm", "/dev/pts"]


def rights(orders: Orders) -> Iterator[tuple[str, int]]:
    """What Landlock is to allow, beneath which paths."""
    yield from ((path, kernel.READ) for path in ("/proc", *orders.read))
    yield from ((path, kernel.EVERYTHING) for path in orders.write)
    yield from ((path, kernel.USE) for path in (*DEVICES, *STREAMS))
    yield from ((path, kernel.USE | kernel.MAKE_FILE | kernel.REMOVE_FILE) for path in SHARED)


class Gaps:
    def __init__(self, orders: Orders) -> None:
        self.writable = [os.path.realpath(path) for path in orders.write]
        self.foreign: list[str] = []
        """What others had in the shared folders when the command started."""
        for folder in SHARED:
            with contextlib.suppress(OSError):
                self.foreign += (f"{folder}/{name}" for name in os.listdir(folder))

    def refusal(self, call: HeldCall) -> int:
        """The error that the call fails with, or 0."""
        if call.name in SIGNALS:
            return 0 if _is_for_ours(processes.signed(call.arguments[0])) else errno.ESRCH
        for operand in ATTRIBUTES.get(call.name) or CONTENTS[call.name]:
            path = _path_of(call, operand)
            if processes.is_beneath(path, self.writable):
                continue
            if path in SHARED or processes.is_beneath(path, self.foreign):
                return errno.EACCES
            is_outside = os.path.lexists(path) and not processes.is_beneath(path, SHARED)
            if is_outside and (call.name in ATTRIBUTES or _only_truncates(call)):
                return errno.EROFS
        return 0


def _only_truncates(call: HeldCall) -> bool:
    """Landlock's first two versions take this for reading."""
    condition = HELD[call.name]
    return condition is not None and call.arguments[condition.argument] & WRITING == os.O_TRUNC


def _path_of(call: HeldCall, operand: Operand) -> str:
    arguments, path, folder = call.arguments, "", processes.CURRENT_FOLDER
    if operand.path is not None:
        path = processes.text_at(call.thread, arguments[operand.path])
    if operand.folder is not None:
        folder = processes.signed(arguments[operand.folder])
    follows = operand.follows if operand.flags is None else not arguments[operand.flags] & NO_FOLLOW
    return processes.resolve(call.thread, path, folder, follows)


def _is_for_ours(receiver: int) -> bool:
    """Below -1 it is a group, and 0 is the caller's own. The supervisor is in neither."""
    if receiver >= -1:
        return receiver == 0 or processes.is_ours(receiver)
    for process in processes.ours():
        with contextlib.suppress(ProcessLookupError):
            if os.getpgid(process) == -receiver:
                return True
    return False
