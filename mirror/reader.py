"""Reading files into facts: a few of them here, many in worker processes.

Workers are started afresh, as forking under Prefect's threads can hang. They also hold LibCST,
whose native parser can overflow the stack and take its process with it.
"""

import ast
import gc
import marshal
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mirror import sizes
from mirror.facts import File, Reading, facts_of
from ouroboros.errors import CannotRun
from ouroboros.syntax import source

WORKER_BYTES = 400_000  # less is read before a worker has started
MOST_WORKERS = 8  # bounds the memory on a machine with many cores
FILES_AT_ONCE = 200  # share one ruff process, without holding every tree in memory
LOWERING_SECONDS = 120  # only there to end a parser that hangs


def read_files(files: Sequence[File]) -> dict[str, Reading]:
    """By path."""
    worth = sum(len(file.code) for file in files) // WORKER_BYTES
    count = min(worth, os.cpu_count() or 1, MOST_WORKERS)
    if count > 1:
        by_size = sorted(files, key=lambda file: len(file.code))
        with ThreadPoolExecutor(count) as pool:
            shares = pool.map(_in_worker, (by_size[start::count] for start in range(count)))
            found = {path: each for share in shares for path, each in share.items()}
    else:
        found = _read(files)
    newer = [f for f in files if isinstance(why := found[f.path], str) and source.UNPARSED in why]
    return found | _lower(newer)


def _lower(files: Sequence[File]) -> dict[str, Reading]:
    """A file that brings the worker down keeps the reason that `ast` gave."""
    try:
        return _in_worker(files, lower=True) if files else {}
    except (_Crashed, subprocess.TimeoutExpired):
        half = len(files) // 2
        return _lower(files[:half]) | _lower(files[half:]) if half else {}


class _Crashed(CannotRun):
    pass


def _in_worker(files: Sequence[File], *, lower: bool = False) -> dict[str, Reading]:
    done = subprocess.run(
        [sys.executable, "-c", "import mirror.reader; mirror.reader.work()"],
        cwd=Path(__file__).parent.parent,  # not the target, which may have its own `mirror`
        input=marshal.dumps(([tuple(file) for file in files], lower)),
        capture_output=True,
        timeout=LOWERING_SECONDS + len(files) if lower else None,
        check=False,
    )
    if done.returncode:
        last = done.stderr.decode(errors="replace").strip()[-500:] or f"status {done.returncode}"
        error = _Crashed if done.returncode < 0 else CannotRun
        raise error(f"A process that read the sources failed: {last}", "Check memory and disk.")
    readings: dict[str, Reading] = marshal.loads(done.stdout)
    return readings


def work() -> None:
    gc.set_threshold(100_000)  # trees hold no cycles, and searching them for some is slow
    files, lower = marshal.loads(sys.stdin.buffer.read())
    sys.stdout.buffer.write(marshal.dumps(_read([File(*file) for file in files], lower=lower)))


def _read(files: Sequence[File], *, lower: bool = False) -> dict[str, Reading]:
    found: dict[str, Reading] = {}
    for start in range(0, len(files), FILES_AT_ONCE):
        unsized = []
        for file in files[start : start + FILES_AT_ONCE]:
            try:
                tree = _parse(file.code, lower)
                unsized.append((file.path, facts_of(file, tree), sizes.bare(tree)))
            except (source.Unreadable, RecursionError, ValueError) as error:
                found[file.path] = _reason(error)
        texts = sizes.formatted([text for _, _, text in unsized])
        for (path, facts, _), text in zip(unsized, texts, strict=True):
            try:
                sizes.add_sizes(facts, text)
                found[path] = facts
            except (source.Unreadable, RecursionError, ValueError) as error:
                found[path] = _reason(error)
    return found


def _parse(code: bytes, lower: bool) -> ast.Module:
    if lower:
        from mirror.lowering import lowered  # LibCST takes half a second to import

        return lowered(code) or source.parse(code)
    return source.parse(code)


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return source.TOO_DEEP
    return str(error) if isinstance(error, source.Unreadable) else f"cannot be measured: {error}"
