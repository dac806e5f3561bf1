"""How other processes talk to the daemon: lines of JSON, on a loopback port of its own.

The port and a token are in a file that only its owner can read. The public port takes no orders.
"""

import asyncio
import contextlib
import hmac
import json
import os
import secrets
import socket
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handoff.releases.front import Unhealthy
from handoff.releases.sleep import POLL_S, Check, carry_on
from ouroboros.campaign.stop import Stopped
from ouroboros.errors import CannotRun
from ouroboros.locks import is_locked

Message = dict[str, Any]

ORDER_BYTES = 10_000_000


class Down(Exception):
    """The daemon is not running, or went away in mid-answer."""


@dataclass(frozen=True)
class Control:
    home: Path
    """The target's."""

    @property
    def lock(self) -> Path:
        return self.home / "service/daemon.lock"

    @property
    def _address(self) -> Path:
        return self.home / "service/control.json"

    @property
    def running(self) -> bool:
        return self.lock.exists() and is_locked(self.lock)

    def ask(self, order: str, timeout: float, check: Check = carry_on, **details: Any) -> Message:
        deadline = time.monotonic() + timeout
        with contextlib.closing(self.listen(order, **details)) as replies:
            while (reply := next(replies)) is None:
                check()
                if time.monotonic() > deadline:
                    cause = f"The service's daemon did not answer in {timeout:g} s."
                    raise CannotRun(cause, "See its output, and restart `ouroboros service`.")
        return reply

    def listen(self, order: str, **details: Any) -> Generator[Message | None]:
        """The replies to an order, with a None for each moment of silence."""
        try:
            if not self.running:  # so the port may be anyone's by now
                raise Down
            address = json.loads(self._address.read_bytes())
            with socket.create_connection(("127.0.0.1", address["port"]), timeout=1) as line:
                line.sendall(_encoded({"token": address["token"], "order": order, **details}))
                yield from _replies(line)
        except OSError as error:
            raise Down from error

    @contextlib.asynccontextmanager
    async def serving(
        self, obey: Callable[[Message, asyncio.StreamReader], AsyncGenerator[Message]]
    ) -> AsyncIterator[None]:
        token = secrets.token_hex(32)

        async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.closing(writer), contextlib.suppress(OSError, ValueError, Stopped):
                order = json.loads(await asyncio.wait_for(reader.readline(), 5))
                given = str(order.get("token") if isinstance(order, dict) else "")
                if hmac.compare_digest(given.encode(), token.encode()):
                    await _reply(obey(order, reader), writer)

        server = await asyncio.start_server(converse, "127.0.0.1", 0, limit=ORDER_BYTES)
        draft = self._address.with_suffix(".new")
        draft.unlink(missing_ok=True)
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            json.dump({"port": server.sockets[0].getsockname()[1], "token": token}, file)
        draft.replace(self._address)
        try:
            yield
        finally:
            self.forget()
            server.close()

    def forget(self) -> None:
        self._address.unlink(missing_ok=True)


async def _reply(replies: AsyncGenerator[Message], writer: asyncio.StreamWriter) -> None:
    try:
        async with contextlib.aclosing(replies):
            async for reply in replies:
                writer.write(_encoded(reply))
                await writer.drain()
    except CannotRun as error:
        unhealthy = isinstance(error, Unhealthy)
        writer.write(_encoded({"error": error.cause, "fix": error.fix, "unhealthy": unhealthy}))


def _replies(line: socket.socket) -> Iterator[Message | None]:
    line.settimeout(POLL_S)
    pending = b""
    while True:
        try:
            received = line.recv(1 << 18)
        except TimeoutError:
            yield None
            continue
        if not received:
            raise Down
        *whole, pending = (pending + received).split(b"\n")
        for reply in map(json.loads, whole):
            if "error" in reply:
                raise (Unhealthy if reply["unhealthy"] else CannotRun)(reply["error"], reply["fix"])
            yield reply
            line.sendall(b"\n")  # ready for more


def _encoded(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"
