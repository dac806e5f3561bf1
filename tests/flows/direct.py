"""Whole cycles without Prefect's bookkeeping, which would be most of their time."""

import contextlib
import logging
import threading
from types import SimpleNamespace
from unittest import mock

from ouroboros.report import markdown
from ouroboros.report.answers import answers
from ouroboros.report.blocks import Links


@contextlib.contextmanager
def without_prefect():
    """Flows and tasks become plain calls. Pages are still made, and then dropped."""
    import prefect

    from flows import artifacts, run
    from flows.engine import runs
    from flows.pages import cycle

    def call_flow(flow, *arguments, **named):
        state = flow.fn(*arguments, **named)
        if isinstance(state.data, Exception):
            raise state.data

    def make_pages(_, handoff, report, spec):
        summary = cycle.summary(handoff, report, answers(handoff.ledger, report), Links({}))
        markdown.render([*summary, *cycle.details(handoff, report, spec)])

    server = SimpleNamespace(brief=True, wait_until_ready=lambda *_: None, hurry=threading.Event())
    with (
        mock.patch.object(prefect.Flow, "__call__", call_flow),
        mock.patch.object(prefect.Task, "__call__", lambda task, *given: task.fn(*given)),
        mock.patch.object(prefect, "get_run_logger", lambda: logging.getLogger("run")),
        mock.patch.multiple(
            runs,
            run_cycle_flow=lambda flow, *_, **named: flow(**named),
            rename=lambda _: None,
            lead_with=lambda _: None,
            end_leftovers=lambda *_: None,
        ),
        mock.patch.object(artifacts, "publish_cycle", make_pages),
        mock.patch.object(run, "server_for_cycle", lambda: contextlib.nullcontext(server)),
    ):
        yield
