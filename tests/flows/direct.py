"""Whole cycles without Prefect's bookkeeping, which would be most of their time."""

import contextlib
import threading
from types import SimpleNamespace
from unittest import mock


@contextlib.contextmanager
def without_prefect():
    """Flows and tasks become plain calls. Pages are still made, and then dropped."""
    from flows import artifacts, run
    from flows.engine import wrappers

    def call(name, body, *arguments, **labels):
        return body(*arguments)

    server = SimpleNamespace(brief=True, wait_until_ready=lambda *_: None, hurry=threading.Event())
    with (
        mock.patch.multiple(
            wrappers,
            task=call,
            subflow=call,
            run_cycle_flow=lambda body, *_: body(),
            end_leftovers=lambda *_: None,
        ),
        mock.patch.object(artifacts, "publish", lambda *_, **__: None),
        mock.patch.object(run, "server_for_cycle", lambda: contextlib.nullcontext(server)),
    ):
        yield
