"""`ouroboros demo`."""

import logging
import tempfile
from pathlib import Path

from cli.common import (
    Answer,
    Config,
)
from cli.run import run
from handoff.history.commits import IDENTITY
from ouroboros.home import home
from ouroboros.target.git import git

log = logging.getLogger(__name__)

EXAMPLE = Path(__file__).with_name("example")
# So that no tool, ours included, takes the example for part of Ouroboros and tidies it.
SUFFIX = ".txt"


def demo(config: Config = None) -> Answer:
    repo = make_example()
    log.info("The example project is in %s", repo)
    return run(repo, config=config)


def make_example() -> Path:

    home().mkdir(parents=True, exist_ok=True)
    repo = Path(tempfile.mkdtemp(prefix="demo-", dir=home()))
    for original in EXAMPLE.rglob(f"*{SUFFIX}"):
        copy = repo / original.relative_to(EXAMPLE).with_suffix("")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(original.read_bytes())
    git(repo, "init", "--quiet", "--initial-branch=main")
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--no-gpg-sign", "--message", "Start the shop", env=IDENTITY)
    return repo
