"""Settings of a running service, and of delivery. See docs/services.md and docs/delivery.md."""

import ipaddress
from collections.abc import Mapping
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from ouroboros.settings.section import Section

Command = Annotated[tuple[str, ...], Field(min_length=1)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class ShadowSettings(Section):
    requests: NonNegativeInt = 100
    wait: NonNegativeFloat = 120
    traffic: str | None = None
    writes: bool = False
    skip: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    variables: Mapping[str, str] = {}
    queue: PositiveInt = 100
    body_kb: PositiveInt = 1024

    @field_validator("ignore")
    @classmethod
    def _names_fields(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        for rule in rules:
            if not rule.rpartition(" ")[2].startswith(("body", "header.")):
                raise ValueError(f'"{rule}" names no field, such as "body.id" or "header.etag"')
        return rules


class WatchSettings(Section):
    seconds: NonNegativeFloat = 60
    errors: float = Field(default=0.01, ge=0, lt=1)
    slowdown: float = Field(default=2, gt=1)


class CommandSettings(Section):
    deploy: Command
    switch: Command
    health: Command
    timeout: PositiveFloat = 300


class ServiceSettings(Section):
    start: tuple[str, ...] = ()
    health: str = Field(default="/health", pattern=r"^/[!-~]*$")
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8000, ge=0, le=65535)
    env: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    start_timeout: PositiveFloat = 60
    timeout: PositiveFloat = 60
    drain: NonNegativeFloat = 30
    shadow: ShadowSettings = ShadowSettings()
    watch: WatchSettings = WatchSettings()
    commands: CommandSettings | None = None

    @model_validator(mode="after")
    def _can_be_run_and_shadowed(self) -> Self:
        if not self.commands and not self.start:
            raise ValueError("a service needs `start`, or a table [service.commands]")
        if self.commands and self.shadow.requests and not (self.start and self.shadow.traffic):
            raise ValueError(
                "behind your own proxy, shadowing needs `start` and `shadow.traffic`; "
                "`shadow.requests = 0` promotes without it"
            )
        return self


class DeliverySettings(Section):
    mode: Literal["branch", "merge", "pull-request"] = "branch"
    provider: Literal["github", "gitea"] = "github"
    url: str = ""
    repository: str = Field(default="", pattern=r"^([\w.-]+/[\w.-]+)?$")
    account: str = ""
    token_variable: str = Field(default="OUROBOROS_TOKEN", pattern=r"^[A-Z_][A-Z0-9_]*$")
    max_rewrites: PositiveInt = 5
    max_lines: PositiveInt = 200

    @field_validator("url")
    @classmethod
    def _keeps_the_token_safe(cls, url: str) -> str:
        if not url:
            return url
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("it should be the site's address, such as https://github.com")
        if parts.username:
            raise ValueError("it must hold no credentials: `token_variable` names those")
        if parts.scheme == "http" and not is_loopback(parts.hostname):
            raise ValueError("a token is sent only over https, or to this machine")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _has_what_its_mode_needs(self) -> Self:
        for key in ("url", "repository", "account"):
            if self.mode == "pull-request" and not getattr(self, key):
                raise ValueError(f'mode "pull-request" needs `{key}`')
        return self
