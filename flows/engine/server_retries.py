"""Prefect answers 503 when two writes meet in SQLite, and expects to be asked again.

Its own client then waits for seconds, and its UI drops the click. So our server asks itself again.
"""

import asyncio
from http import HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send

PAUSES_S = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)


class Retrying:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        heard: list[Message] = []
        for pause in PAUSES_S:
            if await self._answered(dict(scope), _replaying(heard, receive), send):
                return None
            await asyncio.sleep(pause)
        return await self.app(scope, _replaying(heard, receive), send)

    async def _answered(self, scope: Scope, receive: Receive, send: Send) -> bool:
        busy = False

        async def unless_busy(message: Message) -> None:
            nonlocal busy
            busy = busy or message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
            if not busy:
                await send(message)

        try:
            await self.app(scope, receive, unless_busy)
        except Exception:  # Starlette raises what it has already answered
            if not busy:
                raise
        return not busy


def _replaying(heard: list[Message], receive: Receive) -> Receive:
    """What earlier attempts have read of the request, and then the rest of it."""
    again = heard[::-1]

    async def replay() -> Message:
        if again:
            return again.pop()
        heard.append(message := await receive())
        return message

    return replay
