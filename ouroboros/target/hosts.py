"""Our end of a host: one version of the target, loaded in its own interpreter and confined."""

import json
import math
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from ouroboros.redact import redact
from ouroboros.target import sandbox
from ouroboros.target.suite import (
    MAX_REPORT_BYTES,
    SuiteRun,
    foreign_import,
    give_orders,
    pytest_command,
)
from ouroboros.target.target import PROBE, Copy
from probe.protocol import Probe

T = TypeVar("T")
Meanwhile = Callable[[], object] | None


class HostLost(Exception):
    """A host died or stopped answering. The message ends with what it printed."""


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class _Requests:
    deliver: Callable[..., Any]

    def __getattr__(self, do: str) -> Any:
        return partial(self.deliver, do)


class Host:
    def __init__(self, copy: Copy, requests: IO[bytes], replies: int, output: IO[bytes]) -> None:
        self.copy = copy
        self._requests, self._replies, self._output = requests, replies, output
        self.deadline = math.inf
        """No answer is waited for past this time, on the monotonic clock."""

    @property
    def probe(self) -> Probe:
        """Each of its methods sends a request, and waits for the reply."""
        return cast(Probe, _Requests(self.ask))

    def ask(self, do: str, **arguments: Any) -> Any:
        self.send(do, **arguments)
        return self.receive()

    def send(self, do: str, **arguments: Any) -> None:
        try:
            self._requests.write(json.dumps({"do": do, **arguments}).encode() + b"\n")
            self._requests.flush()
        except BrokenPipeError:
            raise self._lost("ended") from None

    def receive(self) -> Any:
        give_up = time.monotonic() + self.copy.target.settings.sandbox.timeout + 10
        reply = bytearray()
        while not reply.endswith(b"\n"):
            patience = max(0, min(give_up, self.deadline) - time.monotonic())
            answered = select.select([self._replies], [], [], patience)[0]
            if time.monotonic() >= self.deadline:
                raise OutOfTime
            if not answered:
                raise self._lost("stopped answering")
            if not (chunk := os.read(self._replies, 1 << 20)):
                raise self._lost("ended")
            reply += chunk
            if len(reply) > MAX_REPORT_BYTES:
                raise self._lost("answered at too great a length")
        return json.loads(reply)

    def _lost(self, how: str) -> HostLost:
        last = "\n".join(sandbox.tail(self._output).strip().splitlines()[-8:])
        return HostLost(f"The target's interpreter {how}. {redact(last, 1500)}".strip())


def side_by_side(
    hosts: Sequence[Host],
    request: Callable[[Probe, int], T],
    meanwhile: Meanwhile = None,
) -> list[T]:
    """Make a request of each host at once. `request` is told which of them it is asking.

    `meanwhile` is work of our own for while they are busy. It must not ask them anything.
    """
    try:
        for index, host in enumerate(hosts):
            request(cast(Probe, _Requests(host.send)), index)
        if meanwhile:
            meanwhile()
        return [host.receive() for host in hosts]
    except (HostLost, OutOfTime):
        raise
    except Exception as error:  # a reply that is left unread would answer the next request
        raise HostLost(f"A message to or from the target was lost: {error!r}") from error


def suite_run_from(copy: Copy, reply: Mapping[str, Any]) -> SuiteRun:
    """A host's answer to `test`."""
    unfinished = "the suite did not finish" if reply.get("unfinished") else None
    trouble = unfinished or foreign_import(copy, reply["imported"])
    return SuiteRun(reply["outcomes"], trouble, frozenset(), {}, reply.get("seconds", 0))


@contextmanager
def hosted(
    copy: Copy,
    profile: sandbox.Profile,
    tests: Collection[str] | None,
    hash_seed: int = 0,
    trace_imports: bool = False,
    fresh: bool = False,
    now: float | None = None,
) -> Iterator[Host]:
    """Start a host that collects these tests, or all. It does not wait for the host.

    A `fresh` one runs no pytest and imports nothing of the target. It can only replay. While
    the target is imported, the clock stands at `now`.
    """
    with ExitStack() as stack:
        (requests_in, requests_out), (replies_in, replies_out) = os.pipe(), os.pipe()
        stack.callback(os.close, replies_in)
        requests = stack.enter_context(open(requests_out, "wb", buffering=0))
        output = stack.enter_context(tempfile.TemporaryFile(dir=copy.scratch))
        pipes = (requests_in, replies_out)
        orders = {
            "select": None if tests is None else list(tests),
            "pipes": pipes,
            "now": now or time.time(),
            "trace_imports": trace_imports,
        }
        profile = give_orders(copy, Path(tempfile.mkdtemp(dir=copy.scratch)), orders, profile)
        profile = replace(profile, env={**profile.env, "PYTHONHASHSEED": str(hash_seed)})
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        try:
            command = pytest_command(copy, ["suite.outcomes", "host.plugin"], parallel=False)
            if fresh:
                command = [str(copy.target.environment.python), "-m", f"{PROBE}.host.fresh"]
            stack.enter_context(
                sandbox.started(command, copy.tree, profile, pass_fds=pipes, **streams)
            )
        finally:
            os.close(requests_in)
            os.close(replies_out)
        yield Host(copy, requests, replies_in, output)
