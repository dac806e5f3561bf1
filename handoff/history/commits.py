"""A rewrite as a commit in our clone, with the gain and the evidence in its message."""

import os
import tempfile
import textwrap
from pathlib import Path

from ouroboros.records import Edits, Judgement, Version
from ouroboros.records.contest import Candidate
from ouroboros.records.release import Release
from ouroboros.redact import redact
from ouroboros.report.markdown import MENTION
from ouroboros.target.clone import Clone
from ouroboros.target.git import git
from ouroboros.wording import evidence, gain

IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Ouroboros"), ("EMAIL", "ouroboros@localhost"))
}
WIDTH = 72


def version_of(clone: Clone, release: Release) -> Version:
    edits = clone.edits(release.base, release.commit) if release.rewrites else {}
    return Version(base=release.base, edits=edits)


def message(candidate: Candidate, judgement: Judgement) -> str:
    name = candidate.unit.qualname or candidate.unit.path
    paragraphs = (
        f"{candidate.hypothesis.strip().rstrip('.')}.",
        f"Gain: {gain(candidate.gain)}.",
        f"Evidence: {evidence(judgement)}.",
    )
    body = (textwrap.fill(_as_text(each), WIDTH) for each in paragraphs)
    trailers = (
        f"Ouroboros-Rewrite: {candidate.id}\n"
        f"Ouroboros-Unit: {candidate.unit}\n"
        f"Ouroboros-Agent: {candidate.agent}\n"
    )
    return "\n\n".join((f"Simplify {name}", *body, trailers))


def _as_text(paragraph: str) -> str:
    """Once it is pushed, `@name` in a message notifies a person, and `fixes #1` closes an issue."""
    text = redact(paragraph, None).replace("\0", "")
    return MENTION.sub(lambda found: f"{found[0][:-1]}\N{ZERO WIDTH SPACE}{found[0][-1]}", text)


def commit(clone: Clone, parent: str, edits: Edits, text: str) -> str:
    scratch = clone.path.with_name("scratch")
    scratch.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch, prefix=f"{os.getpid()}-") as folder:
        env = {**IDENTITY, "GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": folder}
        env |= {"GIT_DIR": str(clone.path), "GIT_LITERAL_PATHSPECS": "1"}
        file = Path(folder, "content")

        def run(*args: str) -> str:
            return git(Path(folder), *args, env=env)

        run("read-tree", parent)
        for name, content in edits.items():
            path = clone.from_root(name)
            if content is None:
                run("update-index", "--force-remove", "--", path)
                continue
            file.write_bytes(content)
            blob = run("hash-object", "-w", "--no-filters", str(file))
            mode = run("ls-files", "--stage", "--", path).partition(" ")[0] or "100644"
            run("update-index", "--add", "--cacheinfo", mode, blob, path)
        file.write_bytes(text.encode())
        return run("commit-tree", "--no-gpg-sign", "-p", parent, "-F", str(file), run("write-tree"))
