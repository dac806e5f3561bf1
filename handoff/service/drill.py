"""A service's part of the drill, with processes and a proxy of its own."""

import functools

from handoff.releases.front import Unhealthy
from handoff.releases.sleep import Check
from handoff.service.http_client import health_trouble
from handoff.service.process import running
from handoff.service.proxy import Proxy, listen
from handoff.service.router import Router
from ouroboros.records.release import Release
from ouroboros.settings.handoff import ServiceSettings
from ouroboros.target import Target


def rehearse(
    target: Target, service: ServiceSettings, release: Release, earlier: Release, check: Check
) -> str | None:
    """Serve `release`, switch back to `earlier`, and drain. Returns the trouble, if any."""
    router = Router(service, functools.partial(running, target, service))
    with listen("127.0.0.1", 0) as listener, Proxy(router, service).serving(listener):
        try:
            for each in (release, earlier):
                router.route_to(router.ready(each, check))
                router.tidy(router.turns)
                if trouble := health_trouble(listener.getsockname()[1], service.health, 10):
                    return f"{each.commit[:10]} is not served: {trouble}"
        except Unhealthy as error:
            return error.cause.rstrip(".")
        finally:
            router.close()
    return None
