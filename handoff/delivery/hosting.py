"""The one client for GitHub and Gitea. Before it writes, it checks the token."""

import base64
import itertools
import logging
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import httpx

from handoff.history.base import config_variables
from handoff.releases.sleep import Check, carry_on, pause
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.ledger.handoffs import Undelivered
from ouroboros.redact import MASK, redact
from ouroboros.settings.handoff import DeliverySettings, is_loopback

log = logging.getLogger(__name__)

FIRST_PAUSE_S = 1.0
LONGEST_PAUSE_S = 60.0
"""What takes longer is left to a later cycle. It is also GitHub's pause when it names none."""
PAGE = {"github": ("per_page", 100), "gitea": ("limit", 50)}
"""How each site is asked for its largest page."""
BOT = "[bot]"
DUPLICATE = (409, 422)  # on Gitea, and on GitHub


class Postponed(Exception):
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
    host = httpx.URL(settings.url).host.removeprefix("www.")
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}"
    return f"{settings.url}/api/v3"  # Enterprise Server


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
        self._identified, self._has_user = False, True
        self._not_before = not_before
        headers = {"authorization": f"Bearer {self._token}", "user-agent": "ouroboros"}
        if settings.provider == "github":
            # We name no version of the API: each is retired in time, and we use only its basics.
            headers |= {"accept": "application/vnd.github+json"}
        self._http = httpx.Client(
            base_url=api_of(settings),
            headers=headers,
            timeout=timeout,
            verify=httpx.create_ssl_context(),  # which heeds SSL_CERT_FILE, even with no proxy
            trust_env=not self._local,
        )

    def close(self) -> None:
        self._http.close()

    @property
    def git_url(self) -> str:
        return f"{self.settings.url}/{self.settings.repository}.git"

    def git_environment(self) -> dict[str, str]:
        """Gives git this token and no other, outside its arguments, which anyone can read."""
        self.identify()
        user = self.settings.account if self._has_user else "x-access-token"
        pair = base64.b64encode(f"{user}:{self._token}".encode()).decode()
        config = {
            "http.extraHeader": f"Authorization: Basic {pair}",
            "http.followRedirects": "false",
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "30",
            "credential.helper": "",
        } | ({"http.proxy": ""} if self._local else {})
        if authority := os.environ.get("SSL_CERT_FILE"):  # a company's own, which git ignores
            config["http.sslCAInfo"] = authority
        return config_variables([*config.items()])

    def identify(self) -> None:
        if self._identified:
            return
        response, wanted = self._send("GET", "/user"), self.settings.account
        variable = self.settings.token_variable
        if self.settings.provider == "github" and response.status_code == 403:
            # The token of an App or of Actions has no user. A pull request will show whose it is.
            self._json(self._send("GET", self._repository))
            self._has_user = False
        elif (login := self._json(response)["login"]).casefold() != wanted.casefold():
            cause = f"{variable} is a token of `{login}`, not `{wanted}`."
            raise CannotRun(cause, "Use that account's token, or correct `delivery.account`.")
        self._identified = True

    def pull(self, number: int) -> Pull | None:
        response = self._send("GET", f"{self._repository}/pulls/{number}")
        if response.status_code == 404:
            self._json(self._send("GET", self._repository))  # a bad token gives 404 too
            return None
        return Pull.of(self._json(response))

    def pulls(self, state: str, newer_than: int = 0) -> Iterator[Pull]:
        """Our account's, newest first, down to a number."""
        listed = itertools.takewhile(lambda pull: pull.number > newer_than, self._listed(state))
        return filter(self._is_ours, listed)

    def pull_from(self, branch: str, state: str = "all") -> Pull | None:
        """The newest from a branch of ours."""
        found = self.pulls(state)
        if self.settings.provider == "github":  # Gitea has no such filter
            owner = self.settings.repository.partition("/")[0]
            found = self._listed(state, head=f"{owner}:{branch}")
        return next((pull for pull in found if pull.branch == branch), None)

    def open_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        wanted = {"head": branch, "base": base, "title": title, "body": body}
        response = self._write("POST", "pulls", wanted)
        # An attempt whose answer was lost may have worked.
        if response.status_code in DUPLICATE and (pull := self.pull_from(branch, "open")):
            return pull
        pull = Pull.of(self._json(response))
        if not self._is_ours(pull):
            log.warning("The token is that of `%s`: correct `delivery.account`.", pull.author)
        return pull

    def _is_ours(self, pull: Pull) -> bool:
        account = self.settings.account.casefold()
        return pull.author.casefold() in (account, account + BOT)

    def _listed(self, state: str, **filters: str) -> Iterator[Pull]:
        size, most = PAGE[self.settings.provider]
        for page in itertools.count(1):
            # By number and not by the link's address, which would take the token wherever it led.
            query = {"state": state, "page": page, size: most, **filters}
            response = self._send("GET", f"{self._repository}/pulls", params=query)
            yield from (listed := [*map(Pull.of, self._json(response))])
            if not listed or "next" not in response.links:
                return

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
        raise Postponed(f"{self.settings.url} {trouble}", self._not_before)

    def _wait_for_turn(self) -> None:
        seconds = self._not_before - time.time()
        if seconds > LONGEST_PAUSE_S:
            why = f"{self.settings.url} limits our rate for another {seconds:.0f} s"
            raise Postponed(why, self._not_before)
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
