"""The one client for GitHub and Gitea. It checks whose token it holds before it writes."""

import base64
import itertools
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import httpx

from handoff.releases.waiting import Check, carry_on, pause
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.ledger.handoffs import Undelivered
from ouroboros.redact import MASK, redact
from ouroboros.settings.handoff import DeliverySettings, is_loopback

FIRST_PAUSE_S = 1.0
LONGEST_PAUSE_S = 60.0
"""What takes longer is left to a later cycle. It is also GitHub's pause when it names none."""
PAGE = 50
DUPLICATE = (409, 422)  # on Gitea, and on GitHub


class Later(Exception):
    """Delivery has to wait, through nobody's mistake. The message says for what."""

    def __init__(self, why: str, not_before: float = 0) -> None:
        super().__init__(why)
        self.not_before = not_before


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    branch: str
    author: str
    open: bool
    merged: bool
    merge_commit: str
    title: str
    body: str

    @classmethod
    def of(cls, data: dict[str, Any]) -> Self:
        merged = bool(data.get("merged") or data.get("merged_at"))
        return cls(
            number=data["number"],
            url=data["html_url"],
            branch=data["head"]["ref"],
            author=(data.get("user") or {}).get("login", ""),
            open=data["state"] == "open",
            merged=merged,
            merge_commit=(merged and data.get("merge_commit_sha")) or "",
            title=data["title"],
            body=data.get("body") or "",
        )


def not_before(ledger: Ledger) -> float:
    """A rate limit outlasts the client that met it."""
    return max((each.not_before for each in ledger.all(Undelivered, last=10)), default=0)


def api_of(settings: DeliverySettings) -> str:
    if settings.provider == "gitea":
        return f"{settings.url}/api/v1"
    public = httpx.URL(settings.url).host in ("github.com", "www.github.com")
    return "https://api.github.com" if public else f"{settings.url}/api/v3"


class Hosting:
    def __init__(
        self,
        settings: DeliverySettings,
        check: Check = carry_on,
        timeout: float = 20,
        retries: int = 3,
        not_before: float = 0,
    ) -> None:
        self.settings, self._check, self._retries = settings, check, retries
        self._token = os.environ.get(settings.token_variable, "").strip()
        if not self._token or not (self._token.isascii() and self._token.isprintable()):
            fix = f"Set it to an access token of `{settings.account}` on {settings.url}."
            raise CannotRun(f"The variable {settings.token_variable} holds no token.", fix)
        self._local = is_loopback(httpx.URL(settings.url).host)
        self._repository = f"/repos/{settings.repository}"
        self._identified = False
        self._not_before = not_before
        headers = {"authorization": f"Bearer {self._token}", "user-agent": "ouroboros"}
        if settings.provider == "github":
            headers |= {"accept": "application/vnd.github+json"}
            headers |= {"x-github-api-version": "2022-11-28"}
        self._http = httpx.Client(
            base_url=api_of(settings), headers=headers, timeout=timeout, trust_env=not self._local
        )

    def close(self) -> None:
        self._http.close()

    @property
    def git_url(self) -> str:
        return f"{self.settings.url}/{self.settings.repository}.git"

    def git_environment(self) -> dict[str, str]:
        """Gives git this token and no other, outside its arguments, which anyone can read."""
        self.identify()
        pair = base64.b64encode(f"{self.settings.account}:{self._token}".encode()).decode()
        config = {
            "http.extraHeader": f"Authorization: Basic {pair}",
            "http.followRedirects": "false",
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "30",
            "credential.helper": "",
        } | ({"http.proxy": ""} if self._local else {})
        env = {"GIT_CONFIG_COUNT": str(len(config))}
        for number, (key, value) in enumerate(config.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env

    def identify(self) -> None:
        if not self._identified:
            login, wanted = self._json(self._send("GET", "/user"))["login"], self.settings.account
            if login.casefold() != wanted.casefold():
                cause = f"{self.settings.token_variable} is a token of `{login}`, not `{wanted}`."
                raise CannotRun(cause, "Use that account's token, or correct `delivery.account`.")
            self._identified = True

    def pull(self, number: int) -> Pull | None:
        response = self._send("GET", f"{self._repository}/pulls/{number}")
        if response.status_code == 404:
            self._json(self._send("GET", self._repository))  # a bad token gives 404 too
            return None
        return Pull.of(self._json(response))

    def pulls(self, state: str) -> Iterator[Pull]:
        """Our account's, newest first."""
        size = "per_page" if self.settings.provider == "github" else "limit"
        for page in itertools.count(1):
            # By number and not by the link's address, which would take the token wherever it led.
            query = {"state": state, "page": page, size: PAGE}
            response = self._send("GET", f"{self._repository}/pulls", params=query)
            listed = [*map(Pull.of, self._json(response))]
            yield from (
                p for p in listed if p.author.casefold() == self.settings.account.casefold()
            )
            if not listed or "next" not in response.links:
                return

    def open_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        wanted = {"head": branch, "base": base, "title": title, "body": body}
        response = self._write("POST", "pulls", wanted)
        if response.status_code in DUPLICATE:  # an attempt whose answer was lost had worked
            for pull in self.pulls("open"):
                if pull.branch == branch:
                    return pull
        return Pull.of(self._json(response))

    def edit_pull(self, number: int, **changes: str) -> None:
        self._json(self._write("PATCH", f"pulls/{number}", changes))

    def comment(self, number: int, body: str) -> None:
        self._json(self._write("POST", f"issues/{number}/comments", {"body": body}, once=True))

    def _write(
        self, method: str, path: str, body: dict[str, str], once: bool = False
    ) -> httpx.Response:
        self.identify()
        return self._send(method, f"{self._repository}/{path}", once, json=body)

    def _send(self, method: str, path: str, once: bool = False, **more: Any) -> httpx.Response:
        """`once` is for what would happen twice if an answer were lost."""
        for attempt in range(self._retries + 1):
            self._wait_for_turn()
            try:
                response = self._http.request(method, path, **more)
            except httpx.HTTPError as error:
                trouble = f"cannot be reached: {self.cleared(str(error) or type(error).__name__)}"
            else:
                if self._is_limited(response):
                    trouble = "limits our rate of requests"
                    continue
                if response.status_code < 500:
                    return response
                trouble = f"answers {response.status_code}"
            if once:
                break
            self._not_before = max(self._not_before, time.time() + FIRST_PAUSE_S * 2**attempt)
        raise Later(f"{self.settings.url} {trouble}", self._not_before)

    def _wait_for_turn(self) -> None:
        seconds = self._not_before - time.time()
        if seconds > LONGEST_PAUSE_S:
            why = f"{self.settings.url} limits our rate for another {seconds:.0f} s"
            raise Later(why, self._not_before)
        pause(seconds, self._check)

    def _is_limited(self, response: httpx.Response) -> bool:
        """Also notes when the next request may go: even a success can spend the last one."""
        headers, status = response.headers, response.status_code
        after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
        if after.isdecimal():
            self._not_before = time.time() + int(after)
        elif headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            self._not_before = int(reset)
        elif status == 429 or (status == 403 and "rate limit" in response.text.lower()):
            self._not_before = time.time() + LONGEST_PAUSE_S
        else:
            return False
        return status in (403, 429)

    def _json(self, response: httpx.Response) -> Any:
        asked = f"{response.request.method} {response.request.url.path}"
        where = "`url`, `provider` and `repository` under [delivery]"
        if not response.is_success:
            cause = f"{self.settings.url} answers {response.status_code} to {asked}"
            token = f"that {self.settings.token_variable} may write to the repository"
            raise CannotRun(
                f"{cause}: {self.cleared(response.text)}", f"Check {where}, and {token}."
            )
        try:
            return response.json()
        except ValueError:
            cause = f"{self.settings.url} does not answer {asked} with JSON."
            raise CannotRun(cause, f"Check {where}.") from None

    def cleared(self, text: str) -> str:
        return redact(" ".join(text.replace(self._token, MASK).split()), 200)
