"""Findings of the target's own ruff and mypy, under its settings and at its versions."""

import json
import logging
import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from ruff import find_ruff_bin

from forge.taste.style import LINTER_KEYS, RUFF_FILES, settings_in
from ouroboros.errors import CannotRun
from ouroboros.records import Version
from ouroboros.redact import redact
from ouroboros.target import Copy, Target, sandbox
from ouroboros.target.declarations import Declarations
from ouroboros.target.environment import installation_of
from ouroboros.target.tools import OUR_PYTHON, Installer

log = logging.getLogger(__name__)

TIMEOUT = 600  # seconds: mypy's first run on a large project takes minutes
MYPY_FINDING = re.compile(r"^(.+?):\d+(?::\d+)*: error: (.*?)(?:  \[([\w-]+)\])?$", re.M)
RUFF_VERSION_KEYS = (
    *(f"{name}:required-version" for name in RUFF_FILES),
    "pyproject.toml:tool.ruff.required-version",
)
SPELLING_RULES = re.compile(r"(UP|D|ANN|N|Q|COM|FA|TCH?|EM)\d+")
"""ruff's rules on how a thing is written, which find no bugs."""
HABIT = 3  # findings of one such rule in a file, which show that nobody is held to it
HOOKS = {"ruff": "ruff-pre-commit", "mypy": "mirrors-mypy"}
"""The repositories from which pre-commit takes each."""

Findings = list[tuple[str, str]]
"""The code and the message of each."""

_mypy_cache_lock = threading.Lock()


class Unchecked(Exception):
    """A linter could not run, so nothing is known."""


@dataclass(frozen=True)
class Linter:
    command: tuple[str, ...]
    origin: str
    read: tuple[Path, ...] = ()


def new_finding(linter: str, before: Findings, after: Findings) -> str | None:
    """Messages hold names and numbers that a rewrite changes, so only the codes are counted."""
    usual = Counter(code for code, _ in before)
    habits = {
        c for c, count in usual.items() if count >= HABIT and SPELLING_RULES.fullmatch(c or "")
    }
    codes = Counter(code for code, _ in after if code not in habits) - usual
    added = sorted((found for found in after if found[0] in codes), key=before.__contains__)
    return next((f"{linter} finds {code}: {message}" for code, message in added), None)


def ruff_findings(copy: Copy, path: str, content: bytes) -> Findings:
    arguments = ["check", "--no-cache", "--no-fix", "--no-fix-only", "--exit-zero", "--quiet"]
    arguments += ["--output-format=json", "--force-exclude", f"--stdin-filename={path}", "-"]
    status, output, errors = _run(copy, program_for("ruff", copy, path), arguments, stdin=content)
    if status != 0:
        raise Unchecked(_advice("ruff", errors))
    return [(found["code"], found["message"]) for found in json.loads(output or "[]")]


def ruff_fixed(copy: Copy, path: str, content: bytes, codes: Sequence[str]) -> bytes:
    """With ruff's safe fixes for these codes. As it was, if ruff cannot make them."""
    arguments = ["check", "--no-cache", "--fix-only", "--no-unsafe-fixes", "--exit-zero", "--quiet"]
    arguments += [f"--fixable={','.join(codes)}", f"--stdin-filename={path}", "-"]
    status, output, _ = _run(copy, program_for("ruff", copy, path), arguments, stdin=content)
    return output.encode() if status == 0 and output else content


def mypy_findings(copy: Copy, path: str, content: bytes) -> Findings:
    cache, file = copy.target.home / "mypy", copy.tree / path
    cache.mkdir(parents=True, exist_ok=True)
    folder = _settings_folder(copy, path, "mypy") or copy.tree  # mypy looks only where it starts
    arguments = [f"--cache-dir={cache}", "--follow-imports=silent", "--no-pretty"]
    arguments += ["--no-color-output", "--show-error-codes", "--hide-error-context"]
    arguments += [f"--python-executable={copy.target.environment.python}"]
    arguments.append(os.path.relpath(file, folder))
    program = program_for("mypy", copy, path)
    with _mypy_cache_lock:
        original = file.read_bytes()
        file.write_bytes(content)
        try:
            status, output, errors = _run(copy, program, arguments, folder, write=(cache,))
        finally:
            file.write_bytes(original)
    found = [(code, message) for _, message, code in MYPY_FINDING.findall(output)]
    if status != bool(found):
        raise Unchecked(_advice("mypy", output + errors))
    return found


LINTERS = {"ruff": ruff_findings, "mypy": mypy_findings}


def check_linters(target: Target, version: Version) -> list[str]:
    """Try each linter on one source for each of its settings files, and say how it went.

    It raises if no source could be rewritten, as every candidate would be refused.
    """
    sources, notes, failures = target.sources(version), [], []
    blocked: set[str] = set()
    with target.copy(version) as copy:
        for (linter, folder), paths in _by_settings(copy, sources).items():
            path = max(paths, key=lambda each: (copy.tree / each).stat().st_size)
            where = f" in {os.path.relpath(folder, copy.tree)}" if folder != copy.tree else ""
            try:
                LINTERS[linter](copy, path, (copy.tree / path).read_bytes())
                notes.append(f"{linter}{where}: {program_for(linter, copy, path).origin}")
            except Unchecked as error:
                blocked.update(paths)
                failures.append((linter, str(error)))
                notes.append(f"{linter}{where} cannot run, so nothing there is rewritten")
    if failures and blocked.issuperset(sources):
        linter, cause = failures[0]
        fix = f"Install what {linter} needs in the project's environment, or repair its settings."
        others = [name for name in target.settings.forge.linters if name != linter]
        raise CannotRun(
            cause, f"{fix} Or do without: linters = {json.dumps(others)} under [forge]."
        )
    for _, cause in failures:
        log.warning("%s", cause)
    return notes


def _by_settings(copy: Copy, sources: Sequence[str]) -> dict[tuple[str, Path], list[str]]:
    by_folder: dict[str, list[str]] = {}
    for path in (path for path in sources if (copy.tree / path).is_file()):
        by_folder.setdefault(os.path.dirname(path), []).append(path)
    groups: dict[tuple[str, Path], list[str]] = {}
    for linter in copy.target.settings.forge.linters:
        for paths in by_folder.values():
            if folder := _settings_folder(copy, paths[0], linter):
                groups.setdefault((linter, folder), []).extend(paths)
    return groups


def _settings_folder(copy: Copy, path: str, linter: str) -> Path | None:
    return next((folder for folder, _ in settings_in(copy.tree, path, LINTER_KEYS[linter])), None)


def program_for(linter: str, copy: Copy, path: str) -> Linter:
    """The one in the target's environment, else one at the version that it pins, else ours."""
    target = copy.target
    python = target.environment.python
    if linter == "mypy" and "mypy" in target.environment.plugins:
        return Linter((str(python), "-m", "mypy"), "the project's own")
    if linter == "ruff" and python.with_name("ruff").is_file() and not _is_refused(copy, path):
        return Linter((str(python.with_name("ruff")),), "the project's own")
    if pin := _pinned(linter, copy, path):
        try:
            venv = Installer(target.repo, target.settings).tool(linter + pin)
        except CannotRun as error:
            raise Unchecked(error.cause) from error
        read = (venv, *installation_of(OUR_PYTHON))
        return Linter(_isolated(linter, venv / "bin/python"), f"{pin}, as the project pins", read)
    ours = (Path(sys.prefix), *installation_of(Path(sys.executable)), Path(find_ruff_bin()))
    command = (find_ruff_bin(),) if linter == "ruff" else _isolated(linter, Path(sys.executable))
    return Linter(command, "ours, as the project has none", ours)


def _isolated(linter: str, python: Path) -> tuple[str, ...]:
    return (
        (str(python.with_name("ruff")),) if linter == "ruff" else (str(python), "-I", "-m", linter)
    )


def _required_ruff(copy: Copy, path: str) -> str | None:
    found = (str(value) for _, value in settings_in(copy.tree, path, RUFF_VERSION_KEYS))
    return next((f"=={each}" if each[:1].isdigit() else each for each in found), None)


def _is_refused(copy: Copy, path: str) -> bool:
    """Whether the ruff in the environment is another than the settings require."""
    installed = dict(each.partition("==")[::2] for each in copy.target.environment.packages)
    try:
        required = SpecifierSet(_required_ruff(copy, path) or "")
    except InvalidSpecifier:
        return False
    return "ruff" in installed and installed["ruff"] not in required


def _pinned(linter: str, copy: Copy, path: str) -> str | None:
    if linter == "ruff" and (required := _required_ruff(copy, path)):
        return required
    hook = rf"{HOOKS[linter]}\S*.*\s+(?:#.*\s+)*rev:(?:.*frozen:)?\s*['\"]?v?(\d+\.[\d.]+)"
    pinned = re.compile(rf"""(?m)(?:^|['"]){linter}\s*==\s*(\d[\w.]*)|{hook}""")
    for project in Declarations(copy.tree).upwards():
        names = (
            "pyproject.toml",
            *project.requirement_files(full=True),
            ".pre-commit-config.yaml",
        )
        if found := next(filter(None, (pinned.search(project.text(n)) for n in names)), None):
            return f"=={found[1] or found[2]}"
    return None


def _run(
    copy: Copy,
    program: Linter,
    arguments: Sequence[str],
    folder: Path | None = None,
    stdin: bytes = b"",
    write: tuple[Path, ...] = (),
) -> tuple[int | None, str, str]:
    """Confined, as it may be the target's program, or run the target's plugins."""
    least = copy.profile()
    env = {**least.env, "MYPY_NUM_WORKERS": "0"}  # its workers do not start in the sandbox
    profile = replace(
        least, read=(*least.read, *program.read), write=(*least.write, *write), env=env
    )
    # The findings go to a file: the sandbox keeps only the end of what is printed.
    report = copy.scratch / f"findings-{threading.get_ident()}"
    command = ["sh", "-c", 'exec "$@" >"$0"', str(report), *program.command, *arguments]
    done = sandbox.run(command, folder or copy.tree, profile, TIMEOUT, stdin)
    output = report.read_bytes().decode(errors="replace") if report.exists() else ""
    return done.status, output, done.output


def _advice(linter: str, output: str) -> str:
    said = redact(" ".join(output.split())[-400:])
    return f"{linter} does not run with the target's settings, so it can pass nothing: {said}"
