import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from handoff.history.base import fetch_base
from handoff.moves import manual
from handoff.moves.advance import advance
from handoff.releases.sleep import carry_on
from tests.handoff.conftest import LIB, TESTS, QuickDesk
from tests.handoff.delivery.github import REPOSITORY, TOKENS, GitHub

GITEA = """
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = error
"""


class Office(QuickDesk):
    def deliver(self, check=carry_on):
        return manual.deliver(self.project.path, self.target.settings, self.ledger, check)

    def undo(self, rewrite=None):
        return manual.undo(self.project.path, self.target.settings, self.ledger, rewrite)[1]

    def catch_up(self, branch="main"):
        base = fetch_base(self.target.clone, branch)
        return advance(self.target, self.live, base, lambda *_: self.judgement("a"))


@pytest.fixture
def project(make_project):
    return make_project({"lib.py": LIB, "test_lib.py": TESTS})


@dataclass
class Site:
    """A repository on a site, and a person who works there."""

    provider: str
    url: str
    repository: str
    tokens: dict

    @property
    def remote(self):
        return self.url.replace("//", f"//person:{self.tokens['person']}@") + f"/{self.repository}"

    @property
    def settings(self):
        where = {"provider": self.provider, "url": self.url, "repository": self.repository}
        return {"mode": "pull-request", "account": "bot", **where}

    def send(self, method, path, **data):
        api = "v1" if self.provider == "gitea" else "v3"
        headers = {"authorization": f"Bearer {self.tokens['person']}"}
        with httpx.Client(headers=headers, trust_env=False, verify=False, timeout=60) as client:
            return client.request(method, f"{self.url}/api/{api}/{path}", json=data or None)

    def ask(self, method, path, **data):
        return (
            self.send(method, f"repos/{self.repository}/{path}", **data).raise_for_status().json()
        )

    def pulls(self):
        return sorted(self.ask("GET", "pulls?state=all"), key=lambda pull: pull["number"])

    def squash(self, number):
        path = f"repos/{self.repository}/pulls/{number}/merge"
        method = "POST" if self.provider == "gitea" else "PUT"
        until(lambda: self.send(method, path, Do="squash", merge_method="squash").is_success)


def until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("It never came true.")


@pytest.fixture(scope="session")
def gitea():
    """Its address, and the tokens of two users."""
    if not (program := shutil.which("gitea")):
        pytest.skip("gitea is not installed")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    user = "nobody" if os.geteuid() == 0 else None  # Gitea is not meant to run as root
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "app.ini")
        config.write_text(GITEA.format(user=user or getpass.getuser(), folder=folder, port=port))
        for path in (folder, config) if user else ():
            shutil.chown(path, user)
        env = {"PATH": os.environ["PATH"], "HOME": folder, "USER": user or getpass.getuser()}
        command, how = [program, "--config", config], {"user": user, "env": env, "cwd": folder}
        subprocess.check_output([*command, "migrate"], **how)
        tokens = {}
        for name in ("person", "bot"):
            who = ["--username", name, "--email", f"{name}@example.com", "--random-password"]
            flags = ["--access-token", "--must-change-password=false"]
            said = subprocess.check_output(
                [*command, "admin", "user", "create", *who, *flags], **how
            )
            tokens[name] = said.decode().split()[-1]
        with subprocess.Popen([*command, "web"], **how) as server:
            try:
                until(lambda: is_listening(port))
                yield f"http://127.0.0.1:{port}", tokens
            finally:
                server.kill()


def is_listening(port):
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def github(tmp_path, monkeypatch):
    monkeypatch.setenv("OUROBOROS_TOKEN", TOKENS["bot"])
    monkeypatch.setattr("handoff.delivery.hosting.FIRST_PAUSE_S", 0.001)
    with GitHub(tmp_path / "github") as server:
        server.site = Site("github", server.url, REPOSITORY, TOKENS)
        yield server
        server.shutdown()


@pytest.fixture(params=["github", pytest.param("gitea", marks=pytest.mark.xdist_group("gitea"))])
def site(request, monkeypatch):
    if request.param == "github":
        return request.getfixturevalue("github").site
    (url, tokens), name = request.getfixturevalue("gitea"), uuid.uuid4().hex
    site = Site("gitea", url, f"person/{name}", tokens)
    site.send("POST", "user/repos", name=name, private=True).raise_for_status()
    path = f"repos/{site.repository}/collaborators/bot"
    site.send("PUT", path, permission="write").raise_for_status()
    monkeypatch.setenv("OUROBOROS_TOKEN", tokens["bot"])
    return site


@pytest.fixture
def office_on(project):
    def make(site, **delivery):
        project.git("remote", "add", "origin", f"{site.remote}.git")
        project.git("push", "--quiet", "origin", "main")
        if site.provider == "gitea":  # it has no pull requests until it has taken in the first push
            until(lambda: site.send("GET", f"repos/{site.repository}/pulls").is_success)
        return Office(project, delivery=site.settings | delivery)

    return make
