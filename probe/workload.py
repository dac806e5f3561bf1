"""Records the calls that a user's own script makes. A `sitecustomize` imports this."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from types import FrameType
from typing import Any

from .observe.recorder import Recorder
from .orders import FOLDER, ORDERS, REPORT, send_report
from .values import names


def start() -> None:
    os.environ["OUROBOROS_ORDERS"] = FOLDER  # the script may start further interpreters
    names.shared.update(ORDERS["shared"])
    recorder = Recorder(ORDERS["record"], keep_all=True)

    def finish() -> None:
        sys.settrace(None)
        REPORT.update(recorder.report())
        send_report()

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        return recorder.trace(frame, frame.f_code)

    atexit.register(finish)
    threading.settrace(trace)
    sys.settrace(trace)
