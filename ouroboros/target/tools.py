"""Running installers, and the programs that we install for a target outside its environment."""

import hashlib
import logging
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from uv import find_uv_bin

from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.locks import locked
from ouroboros.redact import conceal, redact
from ouroboros.settings import Settings
from ouroboros.target import sandbox
from ouroboros.target.environment import installation_of

log = logging.getLogger(__name__)

# How this machine reaches its package indexes.
INDEX_VARIABLES = re.compile(
    r"UV_(?!PYTHON$|CACHE|PROJECT|WORKING|ENV_FILE|NO_SYNC|NO_DEV|LOCKED|SYSTEM_PYTHON).*"
    r"|POETRY_(HTTP_BASIC|CERTIFICATES|REPOSITORIES)_.*|PDM_PYPI_.*|PIP_(EXTRA_)?INDEX_URL"
    r"|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|PIP_CERT|NETRC|(?i:(https?|all|no)_proxy)"
)
FILE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NETRC")
INSTALLERS = ("uv", "pypoetry", "pdm")
"""Their folders among the user's settings."""
INSTALL_TIMEOUT_S = 1800
OUR_PYTHON = Path(os.path.realpath(sys.executable))


class InstallFailed(Exception):
    """The message is the end of what the installer printed."""


@dataclass(frozen=True)
class Installer:
    """Runs confined, but with the network and the user's settings for package indexes."""

    repo: Path
    settings: Settings

    def run(
        self,
        command: Sequence[str | Path],
        cwd: Path,
        place: Path,
        read: Sequence[Path] = (),
        **variables: str,
    ) -> None:
        """It may write to `place`, and to the installers' cache."""
        profile = self._profile(place)
        profile = replace(profile, read=(*profile.read, *read), env={**profile.env, **variables})
        done = sandbox.run([*map(str, command)], cwd, profile, INSTALL_TIMEOUT_S)
        if done.status != 0:
            raise InstallFailed(redact(done.output[-1500:].strip(), None) or "It ran out of time.")

    def tool(
        self, *requirements: str, python: Path = OUR_PYTHON, constraints: Sequence[str] = ()
    ) -> Path:
        """An environment with these packages alone. It is made once, for all targets."""
        key = repr((requirements, os.path.realpath(python), constraints))
        place = tools() / hashlib.sha256(key.encode()).hexdigest()[:16]
        with locked(place.with_suffix(".lock")):
            if not (place / "installed").exists():
                log.info("Installing %s in Ouroboros's own cache", " and ".join(requirements))
                shutil.rmtree(place, ignore_errors=True)
                place.mkdir()
                self._install_tool(place, python, requirements, constraints)
                (place / "installed").touch()
        return place / "venv"

    def _install_tool(
        self, place: Path, python: Path, requirements: Sequence[str], constraints: Sequence[str]
    ) -> None:
        (place / "constraints.txt").write_text("\n".join(constraints))
        uv, real = find_uv_bin(), Path(os.path.realpath(python))
        install = [uv, "pip", "install", "--python=venv", "--constraints=constraints.txt", "--"]
        try:
            for command in (
                [uv, "venv", "--no-project", f"--python={real}", "venv"],
                [*install, *requirements],
            ):
                self.run(command, place, place, installation_of(real))
        except InstallFailed as error:
            raise CannotRun(
                f"Could not install {' and '.join(requirements)}:\n{error}",
                "Let uv reach a package index (UV_DEFAULT_INDEX names one), or install that "
                "in the project's own .venv.",
            ) from None

    def _profile(self, place: Path) -> sandbox.Profile:
        cache, granted = home() / "cache/uv", self.settings.sandbox
        cache.mkdir(parents=True, exist_ok=True)
        conceal(granted.env)
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        passed = {
            name: value
            for name, value in os.environ.items()
            if INDEX_VARIABLES.fullmatch(name) or name in granted.env
        }
        if index := passed.get("PIP_INDEX_URL"):
            passed.setdefault("UV_INDEX_URL", index)
        own = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(place),
            "LANG": "C.UTF-8",
            "XDG_CONFIG_HOME": str(config),
            "UV_CACHE_DIR": str(cache),
            "UV_PYTHON_INSTALL_DIR": str(cache / "python"),
            "UV_LINK_MODE": "copy",
            "POETRY_CACHE_DIR": str(cache / "poetry"),
            "PDM_CACHE_DIR": str(cache / "pdm"),
        }
        read = (
            *(Path(find_uv_bin()), Path("/etc/uv"), tools(), *installation_of(OUR_PYTHON)),
            *(config / name for name in INSTALLERS),
            *(Path(passed[name]) for name in FILE_VARIABLES if passed.get(name)),
            *(self.repo / os.path.expanduser(folder) for folder in granted.read),
        )
        return sandbox.Profile(
            write=(place, cache),
            read=read,
            env=passed | own,
            network=True,
            memory_mb=granted.memory_mb,
            confined=granted.bubblewrap,
        )


def tools() -> Path:
    return home() / "cache/tools"
