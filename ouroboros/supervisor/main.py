"""The supervisor's process. Its arguments are its orders, as JSON, and then the command."""

import errno
import json
import os
import select
import signal
import struct
import sys
import threading
from queue import SimpleQueue
from typing import NoReturn

from ouroboros.supervisor import connections, gaps, kernel, processes
from ouroboros.supervisor.orders import PROCESS_NAME, SUPERVISED, Orders

COULD_NOT_START = 126


def main() -> NoReturn:
    orders, command = Orders(**json.loads(sys.argv[1])), sys.argv[2:]
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGTERM, lambda *_: None)
    kernel.set_option(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)
    kernel.set_option(kernel.SET_CHILD_SUBREAPER, 1)
    kernel.set_option(kernel.SET_NAME, PROCESS_NAME.encode())
    if os.getppid() != orders.parent:
        sys.exit(COULD_NOT_START)
    if os.uname().machine not in kernel.MACHINES:
        sys.exit(f"it does not know the system calls of {os.uname().machine}")
    supervisor = Supervisor(orders)
    threading.Thread(target=supervisor.run, args=(command, wake), daemon=True).start()
    try:
        supervisor.answer_calls(until=woken)
    finally:
        processes.end_ours()
    os._exit(supervisor.status)


class Supervisor:
    def __init__(self, orders: Orders) -> None:
        self.orders = orders
        self.connections, self.gaps = connections.Connections(orders), gaps.Gaps(orders)
        self.status = 128 + signal.SIGKILL
        self._started: SimpleQueue[kernel.Listener | None] = SimpleQueue()

    def run(self, command: list[str], wake: int) -> None:
        """In a thread of its own, since the restrictions hold for the thread that sets them."""
        try:
            listener = self._restrict()
            child = os.fork() or _become(command)
        except OSError as error:
            print(error.strerror, file=sys.stderr, flush=True)
            os._exit(COULD_NOT_START)
        self._started.put(listener)
        try:
            while (ended := os.wait())[0] != child:
                continue  # an orphan
        except ChildProcessError:  # the main thread has ended them all
            return
        code = os.waitstatus_to_exitcode(ended[1])
        self.status = code if code >= 0 else 128 - code
        os.write(wake, b"\0")

    def answer_calls(self, until: int) -> None:
        listener, waiting = self._started.get(), select.poll()
        for source in (until, listener) if listener else (until,):
            waiting.register(source, select.POLLIN)
        while until not in dict(waiting.poll()):
            if listener and (call := listener.receive()):
                listener.answer(call, self._refusal(call))

    def _refusal(self, call: kernel.HeldCall) -> int:
        judge = self.connections if call.name in connections.HELD else self.gaps
        try:
            return judge.refusal(call)
        except (OSError, ValueError, OverflowError, struct.error):  # its arguments cannot be read
            return errno.EPERM

    def _restrict(self) -> kernel.Listener | None:
        held, absent = dict(connections.HELD), list(connections.ABSENT)
        kernel.set_option(kernel.SET_NO_NEW_PRIVILEGES, 1)
        if self.orders.landlock:
            kernel.restrict_files(gaps.rights(self.orders))
            kernel.drop_capabilities()
            held |= gaps.HELD
            absent += gaps.ABSENT
        try:
            return kernel.Listener(held, absent)
        except OSError as error:
            if error.errno == errno.EBUSY and self.orders.nested:
                return None
            raise


def _become(command: list[str]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        kernel.set_option(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
            signal.signal(number, signal.SIG_DFL)
        os.execve(command[0], command, {**os.environ, SUPERVISED: "1"})
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        os._exit(COULD_NOT_START)
