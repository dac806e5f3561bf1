"""One question to one model: within the ceilings, within the time, and with a few retries."""

import asyncio
import ipaddress
import json
import os
import re
import time
from dataclasses import replace

import httpx

from forge.agents.agent import Allowance
from forge.models.wire import CUT_OFF, ApiRequest, Json, Question, Reply, read_reply, request_for
from ouroboros.records.contest import Usage
from ouroboros.redact import MASK
from ouroboros.settings.forge import ModelSettings
from ouroboros.target import sandbox

RETRIED = (408, 409, 429)  # a timeout, a conflict and a rate limit pass, as a 5xx does
COMPLAINTS = (400, 404, 422, 500)
"""How servers refuse a parameter: OpenRouter with 404, and llama-server with 500."""
TOO_MUCH_ROOM = re.compile(r"max_(completion_)?tokens|maximum context length")
FIRST_PAUSE = 1.0  # seconds, doubled at each retry
LONGEST_PAUSE = 60.0  # rather than wait longer, the next model is asked
MAX_REPLY_BYTES = 5_000_000  # far above any answer, and a bound on a server gone wrong
TEMPLATE_TOKENS = 600
"""Room for what a server adds around the messages and the tool."""
REASONING_TOKENS = 8192
"""Thinking counts against the length of an answer, so this much is given beside the code."""
TOKEN_LENGTH = 3
"""Characters of code in a token, erring low."""
LEAST_ROOM = 2048
"""Every server takes this much, so one that refuses it has another complaint."""
LEAST_SECONDS = 120  # a local server may first have to load its model
SLOW_TOKENS_A_SECOND = 25
"""A request has the time to fill its room at this pace."""


class NoAnswer(Exception):
    """The message says why, and holds no key."""


class _Refused(NoAnswer):
    """The server answered with an error, so no tokens were used."""

    def __init__(self, status: int, text: str, retry_after: str = "") -> None:
        super().__init__(f"it answered {status}: {' '.join(text.split())[:300]}")
        self.status, self.text, self.retry_after = status, text, retry_after


class _Dropped(NoAnswer):
    """The connection broke after it was made, so tokens may have been used."""


def ask(model: ModelSettings, question: Question, turn: Allowance) -> Reply:
    """A whole answer. Raises `NoAnswer`, or `OverCeiling` before anything is sent."""
    key = _key_of(model)
    room = model.max_tokens or REASONING_TOKENS + (question.code_length or 0) // TOKEN_LENGTH
    request, reply = _sent(model, request_for(model, question, room, key), key, turn)
    if reply.trouble == CUT_OFF and not model.max_tokens and request.room == room:
        _, reply = _sent(model, request.with_room(2 * room), key, turn)  # it thought at length
    if reply.trouble:
        raise NoAnswer(reply.trouble)
    return reply


def _sent(
    model: ModelSettings, request: ApiRequest, key: str | None, turn: Allowance
) -> tuple[ApiRequest, Reply]:
    """The request as the server took it in the end, and the reply."""
    retries = 0
    while True:
        try:
            return request, _metered(model, request, key, turn)
        except (_Refused, _Dropped) as error:
            if isinstance(error, _Refused) and (adapted := _adapted(model, request, error)):
                request = adapted
                continue
            pause = _pause(error, retries)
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


def _metered(model: ModelSettings, request: ApiRequest, key: str | None, turn: Allowance) -> Reply:
    sandbox.require_open()  # no request may follow a stop
    patience = model.timeout or max(LEAST_SECONDS, request.room / SLOW_TOKENS_A_SECOND)
    seconds = min(patience, turn.seconds_left())
    # No token is shorter than a byte, so this bound holds for every tokenizer.
    size = len(json.dumps(request.body, ensure_ascii=False).encode(errors="replace"))
    most = spent = _priced(model, size + TEMPLATE_TOKENS, request.room)
    turn.budget.reserve(most)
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
    except (httpx.NetworkError, httpx.RemoteProtocolError) as error:
        raise _Dropped(f"the connection was dropped: {type(error).__name__}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise NoAnswer(f"the connection failed: {type(error).__name__}") from None
    except (ValueError, RecursionError) as error:
        raise NoAnswer(f"its reply is malformed: {error}") from None
    finally:
        turn.budget.settle(most, spent)
        turn.spent.append(spent)


async def _post(request: ApiRequest, key: str | None) -> Json:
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


def _adapted(model: ModelSettings, request: ApiRequest, refusal: _Refused) -> ApiRequest | None:
    """The request without something that this server says it does not take."""
    body = dict(request.body)
    complaint = refusal.text.lower() if refusal.status in COMPLAINTS else ""
    if "max_tokens" in body and "unsupported_parameter" in complaint and "max_tokens" in complaint:
        body["max_completion_tokens"] = body.pop("max_tokens")
    elif "temperature" in body and "temperature" in complaint:
        del body["temperature"]
    elif "tools" in body and any(word in complaint for word in ("tool", "function", "--jinja")):
        del body["tools"]
    elif not model.max_tokens and request.room > LEAST_ROOM and TOO_MUCH_ROOM.search(complaint):
        return request.with_room(max(LEAST_ROOM, request.room // 2))
    else:
        return None
    return replace(request, body=body)


def _pause(error: _Refused | _Dropped, retries: int) -> float | None:
    pause = FIRST_PAUSE * 2.0**retries
    if isinstance(error, _Refused):
        if error.status not in RETRIED and error.status < 500:
            return None
        pause = float(error.retry_after) if error.retry_after.isdecimal() else pause
    return pause if pause <= LONGEST_PAUSE else None


def _priced(model: ModelSettings, given: int, made: int) -> Usage:
    money = (given * model.input_price + made * model.output_price) / 1_000_000
    return Usage(calls=1, input_tokens=given, output_tokens=made, money=money)
