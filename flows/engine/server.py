"""Finding a Prefect server, or starting one on loopback. Nothing here imports Prefect.

Each server that we start asks for a password. Unless the owner has chosen one, it is new at every
start: whoever takes the port after us hears it from a tab that was left open. It reaches our own
processes in their environment, and the owner through files in the home. It is never printed, as
output ends up in logs, and a link that is clicked ends up in the list of processes.
"""

import base64
import contextlib
import html
import ipaddress
import json
import os
import secrets
import socket
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.locks import Busy, is_locked, locked
from ouroboros.redact import redact

HOST, PORT = "127.0.0.1", 4200
GIVEN_RUN = "PREFECT__FLOW_RUN_ID"
"""How Prefect's workers tell a process which run it is for."""
CALL_TIMEOUT_S = 20
START_TIMEOUT_S = 180
STOP_TIMEOUT_S = 10
SERVER_AUTH, CLIENT_AUTH = "PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING"
OWN_HOST = "OUROBOROS_SERVER_HOST"
"""Tells our server that no proxy stands in front of it, and so under which name it is reached."""
SIGN_IN = "/sign-in"
RUNS = "/v2/runs?hide-subflows=true"
"""A cycle's stages would otherwise stand above it."""
CERTIFICATES, SKIP_VERIFY = "PREFECT_API_SSL_CERT_FILE", "PREFECT_API_TLS_INSECURE_SKIP_VERIFY"
CUSTOM_HEADERS = "PREFECT_CLIENT_CUSTOM_HEADERS"
LOGGERS = ("crucible", "flows", "forge", "handoff", "mirror", "ouroboros")
DEFAULTS = {
    # Prefect reports home unless told not to.
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # Our progress shows in each run's log.
    "PREFECT_LOGGING_EXTRA_LOGGERS": ",".join(LOGGERS),
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    # Prefect cuts this to a whole number, and at 0 its server spins on a whole core.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.5",
    # The UI keeps 30 days of runs. The ledger keeps everything.
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": "P30D",
    # Any web page could otherwise ask the browser to press our buttons. No page has this origin.
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "none",
}
# A server for one cycle needs no UI, no schedules and no blocks, and starts sooner without them.
BRIEF = {
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}


_brief = threading.Event()


def has_ui() -> bool:
    """Whether anyone can see this process's runs. `ui` shares the database of a cycle's server."""
    return not _brief.is_set() or (folder() / "ui.url").exists()


def is_any_server_known() -> bool:
    """Whether `server_for_cycle` would find one, and start none."""
    private = home() / "prefect"  # which is not made for the asking
    ours = os.path.exists(private / "ui.url") and is_locked(private / "ui.lock")
    return ours or bool(os.environ.get("PREFECT_API_URL"))


def current_server() -> "Server":
    """Within `server_for_cycle`."""
    return Server(os.environ["PREFECT_API_URL"], brief=_brief.is_set())


def folder() -> Path:
    path = home() / "prefect"
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


@dataclass(frozen=True)
class Server:
    api: str
    process: "subprocess.Popen[bytes] | None" = None
    brief: bool = False
    """It ends with the cycle that started it."""
    hurry: threading.Event = field(default_factory=threading.Event)
    """Once set, nobody waits while it writes its last records and ends."""

    @property
    def ui(self) -> str:
        return redact(f"{self.api.removesuffix('/api')}{RUNS}")

    @property
    def sign_in_page(self) -> Path:
        """Opens the UI of `serve` or `ui`, signed in."""
        return folder() / "open-ui.html"

    @property
    def password_file(self) -> Path:
        return folder() / "password"

    def require_alive(self) -> None:
        if self.process and self.process.poll() is not None:
            raise CannotRun("Prefect's server ended.", f"See {folder() / 'server.log'}.")

    @property
    def address(self) -> str:
        """Where people see its runs. Those of a brief server show in a later `ui`."""
        if self.brief:
            return f"http://{HOST}:{PORT}"
        return redact(self.api.removesuffix("/api"))

    def client(self, timeout: float = CALL_TIMEOUT_S) -> httpx.Client:
        trust = _trust() if self.api.startswith("https:") else False
        return httpx.Client(base_url=self.api, headers=_headers(), verify=trust, timeout=timeout)

    def wait_until_ready(self, check: Callable[[], None] = lambda: None) -> None:
        deadline = time.monotonic() + (START_TIMEOUT_S if self.process else 0)
        while not self._answers():
            check()
            if self.process is None:
                fix = "Start it, or unset PREFECT_API_URL to let Ouroboros run one of its own."
                raise CannotRun(f"No Prefect server answers at {redact(self.api)}.", fix)
            if self.process.poll() is not None or time.monotonic() > deadline:
                fix = (
                    f"See {folder() / 'server.log'}. Deleting that folder loses only the UI's past."
                )
                raise CannotRun("Prefect's server did not start.", fix)

    def _answers(self) -> bool:
        try:
            # Our socket listens from the start, so this waits for the server and does not spin.
            # Only `hello` asks for the password, and only `health` spares building every route.
            with self.client(timeout=1 if self.process else CALL_TIMEOUT_S) as client:
                answer = client.get("health" if self.process else "hello")
        except httpx.InvalidURL:
            return False
        except httpx.HTTPError:
            time.sleep(0.05)
            return False
        if answer.status_code == httpx.codes.UNAUTHORIZED:
            fix = f"Set {CLIENT_AUTH} to its USER:PASSWORD."
            raise CannotRun(f"The Prefect server at {redact(self.api)} does not let us in.", fix)
        return answer.status_code < httpx.codes.INTERNAL_SERVER_ERROR


def _headers() -> dict[str, str]:
    """Those that Prefect's client sends. A gateway in front of the server may ask for its own."""
    try:
        custom = json.loads(os.environ.get(CUSTOM_HEADERS) or "{}")
        headers = {name.lower(): value.strip() for name, value in custom.items()}
    except (ValueError, AttributeError):
        fix = 'Give one such as {"X-Team": "shop"}.'
        raise CannotRun(f"{CUSTOM_HEADERS} is not a JSON object of strings.", fix) from None
    auth = base64.b64encode(os.environ.get(CLIENT_AUTH, "").encode()).decode()
    key = os.environ.get("PREFECT_API_KEY")
    proof = f"Basic {auth}" if auth else f"Bearer {key}" if key else ""
    return headers | ({"authorization": proof} if proof else {})


def _trust() -> ssl.SSLContext | bool:
    """The certificates that Prefect's client accepts."""
    if os.environ.get(SKIP_VERIFY, "").lower() in ("1", "true", "t", "yes", "y", "on"):
        return False
    file = os.environ.get(CERTIFICATES)
    try:
        return ssl.create_default_context(cafile=file) if file else True
    except OSError as error:
        cause = f"{CERTIFICATES} names {file}, from which no certificate can be read."
        raise CannotRun(cause, "Give the whole path of a PEM file.") from error


@contextlib.contextmanager
def outage_explained() -> Iterator[None]:
    """Around calls to Prefect. A server that goes away is no fault of ours."""
    try:
        yield
    except httpx.HTTPError as error:
        why = redact(" ".join(str(error).split()) or type(error).__name__, 200).rstrip(".")
        fix = "Run again once it is back: finished work is kept."
        raise CannotRun(f"Prefect's server failed: {why}.", fix) from error


@contextlib.contextmanager
def server_for_cycle() -> Iterator[Server]:
    """PREFECT_API_URL's, else that of `serve` or `ui`, else a new one, which may not be up yet.

    Inside, Prefect can be imported: it would read settings from the working folder.
    """
    with _environment(), contextlib.chdir(folder()), contextlib.ExitStack() as stack:
        named = os.environ.get("PREFECT_API_URL", "").rstrip("/")
        ours, password = _running_ui()
        if ours and named.replace("//localhost:", f"//{HOST}:") in ("", ours):
            server = Server(ours)
            os.environ[CLIENT_AUTH] = password
        elif named:
            server = Server(named)
        else:
            server = stack.enter_context(_started(HOST, 0, BRIEF))
            _brief.set()
            stack.callback(_brief.clear)
        os.environ["PREFECT_API_URL"] = server.api
        yield server


def _running_ui() -> tuple[str, str]:
    """The API and the password of this home's `serve` or `ui`. Both are empty if neither is up."""
    address = folder() / "ui.url"
    if not (address.exists() and is_locked(folder() / "ui.lock")):
        return "", ""
    api, _, password = address.read_text().partition("\n")
    return api, password


@contextlib.contextmanager
def server_for_serving(port: int | None, host: str | None) -> Iterator[Server]:
    """PREFECT_API_URL's, else our own with its UI. It is up, and Prefect can be imported."""
    named = os.environ.get("PREFECT_API_URL")
    if named and (port, host) != (None, None):
        cause = "--port and --host are for a server of our own, but PREFECT_API_URL names one."
        raise CannotRun(cause, "Leave out one or the other.")
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(server_for_cycle() if named else server_with_ui(port, host))
        server.wait_until_ready()
        stack.enter_context(contextlib.chdir(folder()))
        stack.enter_context(outage_explained())
        yield server


@contextlib.contextmanager
def server_with_ui(port: int | None, host: str | None = None) -> Iterator[Server]:
    """Cycles that start while this one is up report to it."""
    host, port = _allowed(host or HOST), PORT if port is None else port
    address = folder() / "ui.url"
    ui = {"PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder() / "ui")}
    with _environment(), contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(folder() / "ui.lock", wait=False))
        except Busy:
            raise CannotRun("The UI is already being served.", "Use that one, or end it.") from None
        address.unlink(missing_ok=True)
        server = stack.enter_context(_started(host, port, ui))
        os.environ["PREFECT_API_URL"] = server.api
        server.wait_until_ready()
        password = os.environ[CLIENT_AUTH]
        stack.enter_context(_published(server.password_file, password))
        stack.enter_context(_published(server.sign_in_page, _leading_in(server, password)))
        stack.enter_context(_published(address, f"{server.api}\n{password}"))
        yield server


@contextlib.contextmanager
def _published(file: Path, text: str) -> Iterator[None]:
    """A file for the owner alone, which appears whole and is gone afterwards."""
    draft = file.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(file)
    try:
        yield
    finally:
        file.unlink(missing_ok=True)


def _leading_in(server: Server, password: str) -> str:
    """A page that hands the password to the UI. A browser does not send what follows a `#`."""
    encoded = base64.b64encode(password.encode()).decode()
    link = html.escape(f"{server.api.removesuffix('/api')}{SIGN_IN}#{encoded}")
    return (
        f'<!doctype html><meta http-equiv="refresh" content="0;url={link}">'
        f'<title>Ouroboros</title><a href="{link}">Open the Prefect UI</a>\n'
    )


def _allowed(host: str) -> str:
    """Whoever reaches the server can read the target's code, roll it back and waive its gates."""
    try:
        address = ipaddress.ip_address(HOST if host == "localhost" else host)
    except ValueError:
        raise CannotRun(f"`{host}` is not an IP address.", f"Give one such as {HOST}.") from None
    user, _, password = os.environ.get(SERVER_AUTH, "").partition(":")
    if not address.is_loopback and not (user and password):
        fix = f"Set {SERVER_AUTH} to USER:PASSWORD, or leave out --host."
        raise CannotRun(
            f"On {host} other machines could reach the UI, so choose its password.", fix
        )
    return str(address)


@contextlib.contextmanager
def _environment() -> Iterator[None]:
    before = dict(os.environ)
    ours = {"OUROBOROS_HOME": str(home()), "PREFECT_HOME": str(folder())}
    proxied = ",".join(
        filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), HOST))
    )
    os.environ.update(DEFAULTS | before | ours | {"no_proxy": proxied, "NO_PROXY": proxied})
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def _started(host: str, port: int, settings: dict[str, str]) -> Iterator[Server]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = f"Cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}."
        raise CannotRun(cause, "Choose another with --port.") from error
    port = listener.getsockname()[1]
    near = {"0.0.0.0": HOST, "::": "::1"}.get(host, host)
    api = f"http://[{near}]:{port}/api" if ":" in near else f"http://{near}:{port}/api"
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{os.environ['no_proxy']},{near}"
    chosen = os.environ.get(SERVER_AUTH)
    os.environ[CLIENT_AUTH] = chosen or f"ui:{secrets.token_urlsafe(32)}"
    variables = {
        "PREFECT_API_URL": api,
        "PREFECT_SERVER_API_PORT": str(port),
        "PREFECT_SERVER_UI_API_URL": "/api",
        SERVER_AUTH: os.environ[CLIENT_AUTH],
        OWN_HOST: "" if chosen else near,
    }
    with listener, (folder() / "server.log").open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "flows.engine.server_process", str(listener.fileno())],
            cwd=folder(),
            env=os.environ | settings | variables,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C must leave it up to record the stop
        )
    server = Server(api, process, brief=settings is BRIEF)
    try:
        yield server
    finally:
        hurried = server.hurry.is_set()
        try:
            process.communicate(timeout=0 if hurried else STOP_TIMEOUT_S)  # it ends with its input
        except subprocess.TimeoutExpired:
            if hurried:
                threading.Thread(target=process.wait, daemon=True).start()
            else:
                process.kill()
                process.wait()
