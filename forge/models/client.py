"""One question to one model: within the ceilings, within the time, and with a few retries."""

import asyncio
import ipaddress
import json
import os
import time
from dataclasses import replace

import httpx

from forge.agents.agent import Turn
from forge.models.wire import Json, Reply, Request, read_reply, request_for
from ouroboros.contest import Usage
from ouroboros.redact import MASK
from ouroboros.settings.forge import ModelSettings
from ouroboros.target import sandbox

RETRIED = (408, 409, 429)
FIRST_PAUSE = 1.0
LONGEST_PAUSE = 60.0
MAX_REPLY_BYTES = 5_000_000
TEMPLATE_TOKENS = 600
"""Room for what a server adds around the messages and the tool."""


class NoAnswer(Exception):
    """The message says why, and holds no key."""


class _Refused(NoAnswer):
    """The server answered with an error, so no tokens were used."""

    def __init__(self, status: int, text: str, retry_after: str = "") -> None:
        super().__init__(f"it answered {status}: {' '.join(text.split())[:300]}")
        self.status, self.text, self.retry_after = status, text, retry_after


def ask(model: ModelSettings, prompt: str, turn: Turn) -> Reply:
    """Raises `NoAnswer`, or `OverCeiling` before anything is sent."""
    key = _key_of(model)
    request, retries = request_for(model, prompt, key), 0
    while True:
        try:
            return _metered(model, request, key, turn)
        except _Refused as refusal:
            if adapted := _adapted(request, refusal):
                request = adapted
                continue
            pause = _pause(refusal, retries)
            if pause is None or retries == model.retries or pause >= turn.seconds_left():
                raise
        retries += 1
        time.sleep(pause)


def _key_of(model: ModelSettings) -> str | None:
    if model.key_variable is None:
        return None
    key = os.environ.get(model.key_variable, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        raise NoAnswer("the variable that `key_variable` names does not hold a key")
    return key


def _metered(model: ModelSettings, request: Request, key: str | None, turn: Turn) -> Reply:
    sandbox.require_open()  # no request may follow a stop
    seconds = min(model.timeout, turn.seconds_left())
    # No token is shorter than a byte, so this bound holds for every tokenizer.
    size = len(json.dumps(request.body, ensure_ascii=False).encode(errors="replace"))
    most = spent = _priced(model, size + TEMPLATE_TOKENS, model.max_tokens)
    turn.purse.reserve(most)
    try:
        reply = read_reply(model, asyncio.run(asyncio.wait_for(_post(request, key), seconds)))
        spent = _priced(model, *reply.tokens) if reply.tokens else most
        if "tools" in request.body:
            spent += Usage(tool_offers=1, tool_calls=int(reply.called_the_tool))
        return reply
    except _Refused:
        spent = Usage(calls=1)
        raise
    except httpx.ConnectError as error:
        spent = Usage(calls=1)
        raise NoAnswer(f"it cannot be reached: {error}") from None
    except TimeoutError:
        raise NoAnswer(f"it did not answer in {seconds:.3g} s") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise NoAnswer(f"the connection failed: {type(error).__name__}") from None
    except (ValueError, RecursionError) as error:
        raise NoAnswer(f"its reply is malformed: {error}") from None
    finally:
        turn.purse.settle(most, spent)
        turn.spent.append(spent)


async def _post(request: Request, key: str | None) -> Json:
    """Asynchronous only so that one limit covers it all: httpx's own restart with each byte."""
    direct = _is_loopback(httpx.URL(request.url).host)
    async with (
        httpx.AsyncClient(timeout=None, trust_env=not direct) as client,
        client.stream("POST", request.url, headers=request.headers, json=request.body) as response,
    ):
        content = bytearray()
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > MAX_REPLY_BYTES:
                raise ValueError(f"it is larger than {MAX_REPLY_BYTES:,} bytes")
    text = content.decode(errors="replace")
    # Servers echo a bad key. A short one is a local server's placeholder, and may be any word.
    text = text.replace(key, MASK) if key and (len(key) >= 8 or response.is_error) else text
    if not response.is_success:
        raise _Refused(response.status_code, text, response.headers.get("retry-after", ""))
    data = json.loads(text)
    if not isinstance(data, dict):
        raise ValueError("it is not a JSON object")
    if error := data.get("error"):  # OpenRouter reports errors inside a 200
        status = error.get("code") if isinstance(error, dict) else None
        raise _Refused(status if isinstance(status, int) else 200, text)
    return data


def _is_loopback(host: str) -> bool:
    """Code meant for a local model must not leave through a proxy."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _adapted(request: Request, refusal: _Refused) -> Request | None:
    """The request without something that this server says it does not take."""
    body = dict(request.body)
    complaint = refusal.text if refusal.status in (400, 500) else ""
    if "max_tokens" in body and "unsupported_parameter" in complaint and "max_tokens" in complaint:
        body["max_completion_tokens"] = body.pop("max_tokens")
    elif "tools" in body and ("tool" in complaint or "--jinja" in complaint):
        del body["tools"]
    else:
        return None
    return replace(request, body=body)


def _pause(refusal: _Refused, retries: int) -> float | None:
    if refusal.status not in RETRIED and refusal.status < 500:
        return None
    asked = refusal.retry_after
    pause = float(asked) if asked.isdecimal() else FIRST_PAUSE * 2.0**retries
    return pause if pause <= LONGEST_PAUSE else None


def _priced(model: ModelSettings, given: int, made: int) -> Usage:
    money = (given * model.input_price + made * model.output_price) / 1_000_000
    return Usage(calls=1, input_tokens=given, output_tokens=made, money=money)
