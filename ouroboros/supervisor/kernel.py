"""The system calls for Landlock and seccomp. Each restricts the calling thread and its children."""

import ctypes
import errno
import os
import stat
import struct
from collections.abc import Iterable, Mapping
from typing import NamedTuple

LIBC = ctypes.CDLL(None, use_errno=True)
SET_PARENT_DEATH_SIGNAL, SET_NAME, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVILEGES = 1, 15, 36, 38

MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# On each of those machines. None where it lacks the call.
NUMBERS: Mapping[str, tuple[int | None, int | None]] = {
    "connect": (42, 203),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "sendmmsg": (307, 269),
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
    "truncate": (76, 45),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "open": (2, None),
    "openat": (257, 56),
    "creat": (85, None),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "setxattrat": (463, 463),
    "removexattrat": (466, 466),
    "file_setattr": (469, 469),
    "openat2": (437, 437),
    "io_uring_setup": (425, 425),
    "pidfd_send_signal": (424, 424),
    "msgget": (68, 186),
    "semget": (64, 190),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    "capset": (126, 91),
    "seccomp": (317, 277),
    "landlock_create_ruleset": (444, 444),
    "landlock_add_rule": (445, 445),
    "landlock_restrict_self": (446, 446),
}

# Landlock's rights over files.
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, REMOVE_FILE = 1, 2, 4, 8, 32
MAKE_FILE, TRUNCATE, DEVICE_CONTROL = 1 << 8, 1 << 14, 1 << 15
READ = EXECUTE | READ_FILE | READ_DIR
USE = READ_FILE | WRITE_FILE | TRUNCATE | DEVICE_CONTROL
EVERYTHING = (1 << 16) - 1
RIGHTS_KNOWN_TO_OLD_VERSIONS = {1: 13, 2: 14, 3: 15, 4: 15}
SIGNAL_SCOPE, FIRST_VERSION_WITH_SCOPES = 2, 6

# Classic BPF, and what a seccomp filter may answer.
LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
ALLOW, HOLD, ABSENT = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.ENOSYS
NUMBER_AT, MACHINE_AT, ARGUMENTS_AT, FIRST_X32_CALL = 0, 4, 16, 0x40000000
RECEIVE, SEND, CONTINUE = 0xC0502100, 0xC0182101, 1


class Condition(NamedTuple):
    """A call is held only if this argument has one of these bits."""

    argument: int
    bits: int


class HeldCall(NamedTuple):
    ticket: int
    thread: int
    name: str
    arguments: tuple[int, ...]


def number_of(name: str) -> int | None:
    return NUMBERS[name][list(MACHINES).index(os.uname().machine)]


def set_option(option: int, value: int | bytes) -> None:
    _checked("prctl", LIBC.prctl(option, *map(_argument, (value, 0, 0, 0))))


def drop_capabilities() -> None:
    """Root is then an ordinary owner of files, as under bubblewrap."""
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))


def landlock_version() -> int:
    return _call("landlock_create_ruleset", 0, 0, 1)


def restrict_files(rights: Iterable[tuple[str, int]]) -> None:
    """Allow only these rights, each beneath its path. A path that is not there is left out."""
    version = landlock_version()
    known = (1 << RIGHTS_KNOWN_TO_OLD_VERSIONS.get(version, 16)) - 1
    scope = SIGNAL_SCOPE if version >= FIRST_VERSION_WITH_SCOPES else 0
    attributes = struct.pack("QQQ", known, 0, scope)
    ruleset = _call("landlock_create_ruleset", attributes, len(attributes), 0)
    for path, allowed in rights:
        try:
            place = os.open(path, os.O_PATH)
        except OSError:
            continue
        possible = known if stat.S_ISDIR(os.fstat(place).st_mode) else known & (USE | EXECUTE)
        try:
            _call("landlock_add_rule", ruleset, 1, struct.pack("=Qi", allowed & possible, place), 0)
        except OSError as error:
            if error.errno != errno.EBADFD:  # a pipe or a socket, which Landlock leaves alone
                raise
        os.close(place)
    _call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


class Listener:
    """Installs a filter, and hands out the calls that it holds up."""

    def __init__(self, held: Mapping[str, Condition | None], absent: Iterable[str]) -> None:
        self._names = {number_of(name): name for name in held}
        program = [
            _step(LOAD, MACHINE_AT),
            _step(IF_EQUAL, MACHINES[os.uname().machine], if_so=1),
            _step(RETURN, ABSENT),
            _step(LOAD, NUMBER_AT),
            _step(IF_AT_LEAST, FIRST_X32_CALL, if_not=1),
            _step(RETURN, ABSENT),
        ]
        bodies = {name: [_step(RETURN, ABSENT)] for name in absent}
        bodies |= {name: _holding(condition) for name, condition in held.items()}
        for name, body in bodies.items():
            if (number := number_of(name)) is not None:
                program += [_step(IF_EQUAL, number, if_not=len(body)), *body]
        program.append(_step(RETURN, ALLOW))
        code = ctypes.create_string_buffer(b"".join(program))
        described = struct.pack("HP", len(program), ctypes.addressof(code))
        set_filter, with_listener = 1, 8
        self._descriptor = _call("seccomp", set_filter, with_listener, described)

    def fileno(self) -> int:
        return self._descriptor

    def receive(self) -> HeldCall | None:
        """None if the caller has gone meanwhile."""
        buffer = ctypes.create_string_buffer(80)
        if LIBC.ioctl(self._descriptor, ctypes.c_ulong(RECEIVE), buffer) < 0:
            return None
        ticket, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", buffer.raw)
        return HeldCall(ticket, thread, self._names[number], tuple(arguments))

    def answer(self, call: HeldCall, error: int) -> None:
        """Let the call go on, or fail it with `error`."""
        reply = struct.pack("QqiI", call.ticket, 0, -error, 0 if error else CONTINUE)
        LIBC.ioctl(self._descriptor, ctypes.c_ulong(SEND), reply)


def _holding(condition: Condition | None) -> list[bytes]:
    if condition is None:
        return [_step(RETURN, HOLD)]
    low = ARGUMENTS_AT + 8 * condition.argument  # a filter reads 32 bits at a time
    return [
        _step(LOAD, low),
        _step(IF_ANY_BIT, condition.bits & 0xFFFFFFFF, if_so=2),
        _step(LOAD, low + 4),
        _step(IF_ANY_BIT, condition.bits >> 32, if_not=1),
        _step(RETURN, HOLD),
        _step(RETURN, ALLOW),
    ]


def _step(operation: int, value: int, if_so: int = 0, if_not: int = 0) -> bytes:
    """One instruction. A test skips `if_so` or `if_not` of those that follow."""
    return struct.pack("HBBI", operation, if_so, if_not, value)


def _call(name: str, *arguments: int | bytes) -> int:
    return _checked(name, LIBC.syscall(*map(_argument, (number_of(name) or -1, *arguments))))


def _argument(value: int | bytes) -> object:
    return ctypes.c_long(value) if isinstance(value, int) else value


def _checked(name: str, result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result
