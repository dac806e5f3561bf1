"""What a failing test asked for that this machine has, and the sandbox withheld.

The tests are never run in the checkout. The probe notes what they miss in a copy, and we look
whether the checkout, or our own environment, would have had it.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from ouroboros.records import Version
from ouroboros.target.filters import LFS_POINTER, attributes_of
from ouroboros.target.git import git_paths
from ouroboros.target.sandbox import SYSTEM
from ouroboros.target.suite import SuiteRun, run_suite
from ouroboros.target.target import Copy, Target

Needs = Mapping[str, Sequence[str]]
MOST_HINTS = 3
NO_NETWORK = re.compile(
    r"(?i)name resolution|name or service not known|network is unreachable|connection refused"
    r"|could not (connect|translate host)|can't connect|cannot connect|connection to server"
    r"|max retries exceeded|connect(ion)?error|connection attempts failed"
)
# A terminal's variables are read by much code, and are hardly ever why a test fails.
AMBIENT = re.compile(r"(COLOR)?TERM|COLUMNS|LINES|(NO|FORCE)_COLOR|SHELL|PWD|_|PYTHON\w*")
PRIVATE_FOLDERS = ("/proc", "/dev", "/sys")


def find_withheld(
    target: Target, version: Version, failures: Mapping[str, str], select: Collection[str] | None
) -> tuple[SuiteRun, dict[str, str]]:
    """One more run, and sentences for each failure that the sandbox may have caused."""
    with target.copy(version) as copy:
        run = run_suite(copy, select, trusted=True, plugins={"needs": {}})
        needs, stored = run.extras.get("needs", {}), _as_stored(copy)
        hints = {
            test: [
                *_hints(copy, needs.get(test, {}), message),
                *_hints(copy, needs.get("", {}), message),
            ]
            or stored
            for test, message in failures.items()
        }
    few = {test: [*dict.fromkeys(each)][:MOST_HINTS] for test, each in hints.items() if each}
    return run, {test: " ".join(each) for test, each in few.items()}


def _hints(copy: Copy, needs: Needs, message: str) -> Iterator[str]:
    target = copy.target
    # Settings libraries read the whole environment, and then name the field that is missing.
    words = {word.upper() for word in re.findall(r"\b\w+_\w+|\b[A-Z]{4,}\b", message)}
    quoted = (name for name in needs.get("libraries", ()) if name in message)
    asked = {*needs.get("variables", ()), *quoted, *words} - {*copy.test_profile().env}
    if names := sorted(
        name for name in asked if name in os.environ and not AMBIENT.fullmatch(name)
    ):
        listed = ", ".join(f'"{name}"' for name in names)
        yield f"The sandbox withholds your variables: give it `env = [{listed}]` under [sandbox]."
    if target.confined and not target.settings.sandbox.network:
        hosts = needs.get("hosts", ())
        remote = [host for host in hosts if not re.match(r"localhost|127\.|::1|None|0\.0\.", host)]
        if remote or NO_NETWORK.search(message):
            where = f", so {(remote or hosts)[0]} is out of reach" if hosts else ""
            yield f"The sandbox withholds the network{where}: set `network = true` under [sandbox]."
    yield from filter(None, (_file_hint(copy, Path(file)) for file in needs.get("files", ())))
    for program in needs.get("programs", ()):
        found = shutil.which(program)
        if found and not shutil.which(program, path=copy.test_profile().env["PATH"]):
            yield (
                f'The sandbox withholds the program {found}: set `env = ["PATH"]` and '
                f'`read = ["{os.path.dirname(found)}"]` under [sandbox].'
            )


def _file_hint(copy: Copy, file: Path) -> str | None:
    repo, home = copy.target.repo, copy.scratch / "home"
    if file.is_relative_to(copy.checkout):
        path = os.path.relpath(file, copy.tree)
        if not os.path.exists(repo / path) or "__pycache__" in path or ".git" in file.parts:
            return None
        if git_paths(repo, "ls-files", "--others", "--exclude-standard", "--", path):
            return f'{path} is not committed: commit it, or set `generated = ["{path}"]`.'
        return f'Copies lack {path}, as git ignores it: set `generated = ["{path}"]`.'
    if file.is_relative_to(home):
        path = str(file.relative_to(home))
        advice = f'set `env = ["HOME"]` and `read = ["~/{path}"]` under [sandbox]'
        exists = os.path.exists(Path.home() / path)
        return f"The sandbox withholds ~/{path}: {advice}." if exists else None
    seen = (copy.scratch, *copy.test_profile().read, *SYSTEM, *PRIVATE_FOLDERS)
    hidden = not any(file.is_relative_to(str(folder)) for folder in seen)
    if copy.target.confined and hidden and os.path.exists(file):
        return f'The sandbox withholds {file}: set `read = ["{file}"]` under [sandbox].'
    return None


def _as_stored(copy: Copy) -> list[str]:
    """Files that are there, but not as the checkout has them."""
    target = copy.target
    tracked = git_paths(copy.tree, "ls-files")
    for path, conversions in attributes_of(target.repo, tracked).items():
        ours, theirs = copy.tree / path, target.repo / path
        if not ours.is_file() or not theirs.is_file() or not conversions[0].startswith("filter"):
            continue
        if LFS_POINTER.match(ours.read_bytes()):
            return [f"Copies hold only the LFS pointer of {path}: run `git lfs pull`."]
        if path not in target.converted and ours.read_bytes() != theirs.read_bytes():
            advice = "." if path.endswith(".py") else f': set `generated = ["{path}"]`.'
            return [f"Copies hold {path} as git stores it, without its {conversions[0]}{advice}"]
    return []
