"""What stands in front of Prefect in a server of ours. Prefect itself checks the password."""

import asyncio
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from flows.engine.server import HOST, RUNS, SIGN_IN

PAUSES_S = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
# Where Prefect's own login form keeps the password. Unlike a cookie, it stays with our port.
SIGN_IN_PAGE = f"""<!doctype html><title>Ouroboros</title><script>
if (location.hash) localStorage.setItem("prefect-password", location.hash.slice(1));
location.replace("{RUNS}");
</script>"""


class BrowserGuard:
    """Signs the owner's browser in, and keeps the other pages in that browser out.

    Without `host`, a proxy may stand in front under any name, and the password alone decides.
    """

    def __init__(self, app: ASGIApp, host: str) -> None:
        self.app, self.host = app, host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def unframed(message: Message) -> None:
            if message["type"] == "http.response.start":  # a page could lure a click onto a button
                MutableHeaders(scope=message)["x-frame-options"] = "SAMEORIGIN"
            await send(message)

        await self._responder(scope)(scope, receive, unframed)

    def _responder(self, scope: Scope) -> ASGIApp:
        if scope["type"] == "lifespan":
            return self.app
        if self.host and self._is_foreign(Headers(scope=scope)):
            if scope["type"] == "websocket":
                return WebSocketClose()
            return PlainTextResponse("Only the UI's own pages may ask.", HTTPStatus.FORBIDDEN)
        if scope["type"] == "http" and scope["path"] == SIGN_IN:
            return HTMLResponse(SIGN_IN_PAGE)
        return self.app

    def _is_foreign(self, headers: Headers) -> bool:
        asked = headers.get("host", "")
        name = asked.rpartition(":")[0] or asked  # the port may be a tunnel's
        # A web page can point a name of its own at loopback, and so pass for our origin.
        if name.strip("[]") not in ("localhost", HOST, self.host):
            return True
        return headers.get("origin") not in (None, f"http://{asked}")


class Retrying:
    """Prefect answers 503 when two writes meet in SQLite, and expects to be asked again.

    Its own client then waits for seconds, and its UI drops the click. So we ask again for them.
    """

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
