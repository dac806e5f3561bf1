"""Findings under the target's own ruff and mypy settings."""

import json
import re
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ruff import find_ruff_bin

from ouroboros.target import Copy, sandbox

MYPY_TIMEOUT = 600
MYPY_FINDING = re.compile(r"^(.+?):\d+(?::\d+)*: error: (.*?)(?:  \[([\w-]+)\])?$", re.M)

Findings = list[tuple[str, str]]
"""The code and the message of each."""

_mypy_cache_lock = threading.Lock()


class Unchecked(Exception):
    """A linter could not run, so nothing is known."""


def new_finding(linter: str, before: Findings, after: Findings) -> str | None:
    """Messages hold names and numbers that a rewrite changes, so only the codes are counted."""
    codes = Counter(code for code, _ in after) - Counter(code for code, _ in before)
    added = sorted((found for found in after if found[0] in codes), key=before.__contains__)
    return next((f"{linter} finds {code}: {message}" for code, message in added), None)


def ruff_findings(copy: Copy, path: str, content: bytes) -> Findings:
    command = [find_ruff_bin(), "check", "--no-cache", "--no-fix", "--no-fix-only", "--exit-zero"]
    command += ["--output-format=json", "--force-exclude", f"--stdin-filename={path}", "-"]
    done = subprocess.run(command, input=content, cwd=copy.tree, capture_output=True, check=False)
    if done.returncode:
        raise Unchecked(_advice("ruff", done.stderr.decode(errors="replace")))
    return [(found["code"], found["message"]) for found in json.loads(done.stdout or "[]")]


def mypy_findings(copy: Copy, path: str, content: bytes) -> Findings:
    """Confined, as mypy runs the target's plugins. Its own mypy if it has one, else ours."""
    environment = copy.target.environment
    cache = copy.target.home / "mypy"
    cache.mkdir(parents=True, exist_ok=True)
    command = [str(environment.python), "-m", "mypy"]
    if not any(environment.folders[0].glob("lib/*/site-packages/mypy")):
        command = [sys.executable, "-I", "-m", "mypy", f"--python-executable={environment.python}"]
    command += [f"--cache-dir={cache}", "--follow-imports=silent", "--no-pretty"]
    command += ["--no-color-output", "--show-error-codes", "--hide-error-context", path]
    least = copy.profile()
    # All the findings go to a file: the sandbox keeps only the end of what is printed.
    report = copy.scratch / "mypy.txt"
    profile = replace(
        least,
        read=(*least.read, Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve()),
        write=(*least.write, cache),
        env={**least.env, "MYPY_NUM_WORKERS": "0"},  # its workers do not start in the sandbox
    )
    file = copy.tree / path
    with _mypy_cache_lock:
        original = file.read_bytes()
        file.write_bytes(content)
        try:
            logged = ["sh", "-c", 'exec "$@" >"$0" 2>&1', str(report), *command]
            done = sandbox.run(logged, copy.tree, profile, MYPY_TIMEOUT)
            output = report.read_text(errors="replace") if report.exists() else done.output
        finally:
            file.write_bytes(original)
    found = [(code, message) for _, message, code in MYPY_FINDING.findall(output)]
    if done.status != bool(found):
        raise Unchecked(_advice("mypy", output))
    return found


def _advice(linter: str, output: str) -> str:
    return (
        f"{linter} does not run with the target's settings. Repair them, or leave it out of "
        f"`linters` under [forge]. It said: {output.strip()[-300:]}"
    )


LINTERS = {"ruff": ruff_findings, "mypy": mypy_findings}
