"""Where a supervised command may connect or send to, whichever library or program it uses."""

import contextlib
import errno
import itertools
import os
import resource
import socket
import struct
from collections.abc import Iterator

from ouroboros.supervisor import processes
from ouroboros.supervisor.kernel import Condition, HeldCall
from ouroboros.supervisor.orders import Orders

HELD = {"connect": None, "sendto": Condition(4, 2**64 - 1), "sendmsg": None, "sendmmsg": None}
ABSENT = ("io_uring_setup",)  # its operations pass no filter
# A process seals itself and its children by lowering this limit to 0: see probe/seal.py.
SEAL = 10
MESSAGE_BYTES, MOST_MESSAGES = 64, 1024
LISTENING, NAME_SERVER = "0A", ":53"


class Connections:
    def __init__(self, orders: Orders) -> None:
        self.orders = orders
        self.readable = [os.path.realpath(path) for path in orders.read]
        self.writable = [os.path.realpath(path) for path in orders.write]
        self.recorded: set[str] = set()

    def refusal(self, call: HeldCall) -> int:
        """The error that the call fails with, or 0."""
        errors = (self._refusal_of(call.thread, address) for address in _addresses(call))
        return next(filter(None, errors), 0)

    def _refusal_of(self, caller: int, address: bytes) -> int:
        (family,) = struct.unpack_from("H", address)
        if family in (socket.AF_INET, socket.AF_INET6):
            return self._over_ip(caller, *_host_and_port(family, address))
        if family == socket.AF_UNIX:
            return self._over_unix(caller, os.fsdecode(address[2:]))
        return 0 if family in (socket.AF_UNSPEC, socket.AF_NETLINK) else errno.ENETUNREACH

    def _over_ip(self, caller: int, host: str, port: int) -> int:
        if self.orders.network and self.orders.services is None and not self.orders.record:
            return 0
        is_local = _is_local(host)
        if is_local and self._are_own(caller, _bound_to_port(caller, port)):
            return 0
        if self.orders.network and self._admits(caller, f"{host}:{port}"):
            return 0
        return errno.ECONNREFUSED if is_local else errno.ENETUNREACH

    def _over_unix(self, caller: int, name: str) -> int:
        if name.startswith("\0"):
            service = name = name.replace("\0", "@")
            is_granted = self.orders.network
        else:
            name = name.partition("\0")[0]
            service = processes.resolve(caller, name)
            if processes.is_beneath(service, self.writable):
                return 0
            is_granted = processes.is_beneath(service, self.readable) and os.path.exists(service)
        if self._are_own(caller, _bound_to_name(caller, name)):
            return 0
        if not is_granted:
            return errno.ECONNREFUSED if name.startswith("@") else errno.ENOENT
        return 0 if self._admits(caller, service) else errno.ECONNREFUSED

    def _admits(self, caller: int, service: str) -> bool:
        if self.orders.record and service not in self.recorded:
            self.recorded.add(service)
            _append(self.orders.record, service)
        if self.orders.services is None:
            return True
        if service.endswith(NAME_SERVER) or not _is_sealed(caller):
            return service in self.orders.services
        if self.orders.refusals:
            _append(self.orders.refusals, service)
        return False

    def _are_own(self, caller: int, sockets: set[str]) -> bool:
        """A server that is not sealed could pass on to a service what a sealed caller sends it."""
        if not sockets:
            return False
        must_be_sealed = self.orders.services and _is_sealed(caller)
        for process in itertools.chain([caller], processes.ours()):
            if not must_be_sealed or _is_sealed(process):
                sockets = sockets - processes.open_files(process)
            if not sockets:
                return True
        return False


def _append(file: str, service: str) -> None:
    # The command may have put a link or a pipe in the file's place.
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    with open(os.open(file, flags, 0o600), "wb") as opened:
        opened.write(os.fsencode(service) + b"\0")


def _addresses(call: HeldCall) -> Iterator[bytes]:
    arguments = call.arguments
    if call.name == "connect":
        places = [(arguments[1], arguments[2])]
    elif call.name == "sendto":
        places = [(arguments[4], arguments[5])]
    else:
        count = min(processes.signed(arguments[2]), MOST_MESSAGES) if call.name == "sendmmsg" else 1
        starts = (arguments[1] + MESSAGE_BYTES * index for index in range(count))
        places = [struct.unpack("QI", processes.memory(call.thread, at, 12)) for at in starts]
    for start, size in places:
        if start and processes.signed(size):
            yield processes.memory(call.thread, start, processes.signed(size))


def _host_and_port(family: int, address: bytes) -> tuple[str, int]:
    packed = address[4:8] if family == socket.AF_INET else address[8:24]
    host = socket.inet_ntop(family, packed)
    return host.removeprefix("::ffff:") if "." in host else host, int.from_bytes(address[2:4])


def _is_local(host: str) -> bool:
    """Only an address of this machine can be bound. Nothing is sent."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_STREAM) as trial:
        trial.bind((host, 0))
        return not host.startswith("ff") and not "224." <= host[:4] <= "255."  # no broadcast
    return False


def _is_sealed(process: int) -> bool:
    with contextlib.suppress(ProcessLookupError):
        return resource.prlimit(process, SEAL)[0] == 0
    return True


def _bound_to_port(caller: int, port: int) -> set[str]:
    found = set()
    for table in ("tcp", "tcp6", "udp", "udp6"):
        for _, local, _, state, _, _, _, _, _, inode, *_ in _rows(caller, table):
            if local.endswith(f":{port:04X}") and (state == LISTENING or "udp" in table):
                found.add(f"socket:[{inode}]")
    return found


def _bound_to_name(caller: int, name: str) -> set[str]:
    connected = "03"  # an accepted connection has its server's name
    return {
        f"socket:[{inode}]"
        for _, _, _, _, kind, state, inode, *path in _rows(caller, "unix")
        if " ".join(path) == name and (state != connected or int(kind) == socket.SOCK_DGRAM)
    }


def _rows(caller: int, table: str) -> list[list[str]]:
    with contextlib.suppress(FileNotFoundError), open(f"/proc/{caller}/net/{table}", "rb") as file:
        return [os.fsdecode(line).split() for line in file][1:]
    return []
