"""Files of recorded requests: a JSON object on each line, or a web server's access log."""

import collections
import contextlib
import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from handoff.releases.sleep import Check
from handoff.service.control import Control
from handoff.service.messages import Request, end_to_end, header, with_body, without_secrets
from handoff.service.tap import tapped
from ouroboros.errors import CannotRun
from ouroboros.redact import MASK

LOGGED = re.compile(r'(?:^|")([A-Z]{3,10}) (/\S*)(?: HTTP/[\d.]+"?|$)')
NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
VISIBLE = "".join(map(chr, range(33, 127)))
FORMAT = 'Give each line as {"method": "GET", "path": "/a?b=1"}, or as an access log has it.'


def read_traffic(file: Path) -> list[Request]:
    try:
        lines = file.read_bytes().decode("utf-8-sig", errors="replace").split("\n")
    except OSError as error:
        fix = "Correct `service.shadow.traffic`, or make the file with `ouroboros record`."
        raise CannotRun(f"Cannot read {file}: {error.strerror}.", fix) from error
    requests = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith("{"):
            try:
                requests.append(_request(**json.loads(line)))
            except (ValueError, TypeError, AttributeError):
                raise CannotRun(f"Line {number} of {file} is no request.", FORMAT) from None
        elif not line.startswith("#") and (logged := LOGGED.search(line)):
            requests.append(_request(logged[2], logged[1]))
    if not requests:
        raise CannotRun(f"{file} holds no request.", FORMAT)
    return requests


def record(control: Control, most: int, seconds: float, check: Check) -> Iterator[str]:
    """Lines for live's safe requests, without their credentials and cookies. Raises Down."""
    deadline = time.monotonic() + seconds
    with contextlib.closing(tapped(control, collections.Counter())) as copies:
        for copied in copies:
            check()
            if most <= 0 or time.monotonic() > deadline:
                return
            if copied and copied.request.safe:
                request, most = copied.request, most - 1
                target = without_secrets(request.target, None)
                if MASK in unquote(target):
                    target = re.sub(rf"(?<=[?&])[^=&]+={re.escape(MASK)}&?", "", target)
                headers = dict(request.storable_headers)
                line = {"method": request.method, "path": target.rstrip("?&"), "headers": headers}
                yield json.dumps(line)


def _request(
    path: str, method: str = "GET", headers: dict[str, str] | None = None, body: object = ""
) -> Request:
    given = dict(headers or {})
    if not isinstance(body, str):
        body, given = json.dumps(body), {"content-type": "application/json"} | given
    named = all(map(NAME.fullmatch, (method, *given)))
    if not named or not path.startswith("/") or not all(v.isprintable() for v in given.values()):
        raise ValueError
    lowered = {name.lower(): value.strip() for name, value in given.items()}
    pairs = end_to_end((name.encode(), value.encode()) for name, value in lowered.items())
    if header(pairs, b"host") is None:
        pairs.insert(0, (b"host", b"localhost"))
    return with_body(Request(method.upper(), quote(path, safe=VISIBLE), pairs), body.encode())
