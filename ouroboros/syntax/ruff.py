"""Our own ruff, which reads no project's settings."""

import subprocess

from ruff import find_ruff_bin


def run_ruff(verb: str, *arguments: str, code: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    """With `-` among its arguments, it reads `code`."""
    command = [find_ruff_bin(), verb, "--isolated", "--no-cache", *arguments]
    return subprocess.run(command, input=code, capture_output=True, check=False)
