"""Handing a notice to Prefect: as an event for automations, and to notification blocks."""

import inspect
import logging

import prefect.blocks.notifications  # noqa: F401 so that its kinds of block can be loaded
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.events import Event
from prefect.events.clients import get_events_client
from prefect.utilities.asyncutils import run_coro_as_sync

from flows.notices import Notice
from ouroboros.errors import CannotRun
from ouroboros.redact import redact

log = logging.getLogger(__name__)

LONGEST_BODY = 2000


def emit(target: str, notice: Notice) -> None:
    """Not `emit_event`, which returns before it knows whether the server has the event."""
    event = Event.model_validate(
        {
            "event": f"ouroboros.{notice.occasion}",
            "resource": {
                "prefect.resource.id": f"ouroboros.target.{target}",
                "prefect.resource.name": target,
            },
            "payload": {"title": notice.title, "body": _body(notice), "about": notice.about},
        }
    )

    async def deliver() -> None:
        async with get_events_client(checkpoint_every=1) as client:
            await client.emit(event)

    run_coro_as_sync(deliver())


def send(slug: str, target: str, notice: Notice) -> None:
    block = load(slug)
    try:
        with block.raise_on_failure():
            sending = block.notify(_body(notice), f"Ouroboros, {target}: {notice.title}")
            if inspect.iscoroutine(sending):  # some kinds of block are asynchronous, some are not
                run_coro_as_sync(sending)
    except Exception as error:
        # Its message may quote a webhook's address, which is a secret.
        fix = "Check the block in the Prefect UI. The notice is tried again."
        raise CannotRun(f"The block failed with {type(error).__name__}.", fix) from None
    log.info("Notified %s: %s", slug, notice.title)


def load(slug: str) -> NotificationBlock:
    try:
        block = Block.load(slug, _sync=True)  # type: ignore[call-arg]
    except (ValueError, KeyError) as error:
        fix = "Make it under Blocks in the Prefect UI, or correct `notify.blocks`."
        raise CannotRun(f"Prefect has no block `{slug}`.", fix) from error
    if not isinstance(block, NotificationBlock):
        fix = "Name one such as a Slack Webhook in `notify.blocks`."
        raise CannotRun(f"The block `{slug}` cannot send notifications.", fix)
    return block


def _body(notice: Notice) -> str:
    return redact(notice.body, LONGEST_BODY)
