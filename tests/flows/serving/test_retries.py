import asyncio

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from flows.engine import middleware


@pytest.mark.parametrize(("collisions", "status"), [(0, 200), (2, 200), (3, 503)])
def test_a_write_that_collides_is_made_again_with_its_whole_body(collisions, status, monkeypatch):
    monkeypatch.setattr(middleware, "PAUSES_S", (0, 0))
    bodies = []

    async def write(request):
        bodies.append(await request.body())
        if len(bodies) <= collisions:
            raise RuntimeError("database is locked")
        return Response()

    async def chunks():
        yield b"roll"
        yield b"back"

    async def ask():
        busy = {Exception: lambda *_: Response(status_code=503)}
        app = Starlette(routes=[Route("/", write, methods=["POST"])], exception_handlers=busy)
        transport = httpx.ASGITransport(middleware.Retrying(app), raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport) as client:
            return await client.post("http://127.0.0.1/", content=chunks())

    assert asyncio.run(ask()).status_code == status
    assert bodies == [b"rollback"] * min(collisions + 1, 3)
