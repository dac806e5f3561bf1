"""Copies of live requests, handed to another process. The proxy never waits for it."""

import asyncio
import collections
import contextlib
from collections.abc import AsyncGenerator, Generator
from dataclasses import dataclass, field
from typing import NamedTuple

from handoff.service.control import Control, Message
from handoff.service.messages import Request, why_not_copied, with_body
from ouroboros.settings.handoff import ServiceSettings

POLL_S = 0.02
QUEUE_FULL = "the queue was full"


class Copied(NamedTuple):
    request: Request
    status: int | None = None
    """Live's answer, unless the request was recorded."""


@dataclass(eq=False)
class _Tap:
    queue: collections.deque[Copied] = field(default_factory=collections.deque)
    left_out: collections.Counter[str] = field(default_factory=collections.Counter)


class Taps:
    """The daemon's side. All of it runs in the proxy's thread."""

    def __init__(self, service: ServiceSettings) -> None:
        self._service, self._open = service, set[_Tap]()

    def offer(self, request: Request, body: bytes | None, status: int) -> None:
        for tap in self._open:
            why = why_not_copied(request, self._service)
            if not why and body is not None and len(tap.queue) < self._service.shadow.queue:
                tap.queue.append(Copied(with_body(request, body), status))
            else:
                tap.left_out[why or ("too large" if body is None else QUEUE_FULL)] += 1

    async def flow(self, wanted: asyncio.StreamReader) -> AsyncGenerator[Message]:
        """A batch for each line that the reader sends, so that nothing piles up on the way."""
        self._open.add(tap := _Tap())
        try:
            while True:
                await asyncio.sleep(0 if tap.queue else POLL_S)
                batch, left_out = [*map(_packed, tap.queue)], dict(tap.left_out)
                tap.queue.clear()
                tap.left_out.clear()
                yield {"copies": batch, "left_out": left_out}
                if not await wanted.readline():
                    return
        finally:
            self._open.discard(tap)


def tapped(control: Control, left_out: collections.Counter[str]) -> Generator[Copied | None]:
    """Live requests, with a None for each moment of silence. Raises Down."""
    with contextlib.closing(control.listen("tap")) as replies:
        for reply in replies:
            if reply:
                left_out.update(reply["left_out"])
                yield from map(_unpacked, reply["copies"])
            yield None


def _packed(copied: Copied) -> Message:
    method, target, headers, body = copied.request
    pairs = [[part.decode("latin-1") for part in pair] for pair in headers]
    return {"request": [method, target, pairs, body.decode("latin-1")], "status": copied.status}


def _unpacked(packed: Message) -> Copied:
    method, target, pairs, body = packed["request"]
    headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in pairs]
    return Copied(Request(method, target, headers, body.encode("latin-1")), packed["status"])
