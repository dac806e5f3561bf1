"""Our cache of bytecode: the target's environment is read-only to us, and often has none."""

import contextlib
import hashlib
import os
import struct
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from ouroboros.files import write_atomically
from ouroboros.home import home

ADOPTED = ".adopted"
MOST_ENTRIES = 10_000  # a few large projects, and some hundred megabytes


def cache() -> Path:
    return home() / "cache/bytecode"


def cached(folder: Path) -> Path:
    """Where the bytecode of that folder is kept."""
    return cache() / folder.relative_to(folder.anchor)


def adopt(entry: Path) -> None:
    """Link, once, the bytecode that an entry of `sys.path` has. Python looks only in the cache.

    It checks each file against its source, and replaces a link that is out of date.
    """
    if (cached(entry) / ADOPTED).exists() or not entry.is_dir():
        return
    with contextlib.suppress(OSError):  # only a head start is lost
        for folder, inner, names in os.walk(entry):
            inner[:] = [name for name in inner if name.isidentifier() and name != "test"]
            if os.path.basename(folder) == "__pycache__":
                _link(Path(folder), [name for name in names if ".opt-" not in name])
        cached(entry).mkdir(parents=True, exist_ok=True)
        (cached(entry) / ADOPTED).touch()


class Shared:
    """The bytecode of a short-lived folder, shared with all others by the content of its sources.

    An entry is named after that content and the compiler, and holds the source's path and the
    bytecode. A source that is `private` has none, as its text may be a secret.
    """

    def __init__(self, folder: Path, private: Collection[Path] = ()) -> None:
        self._cache, self._store = cache(), home() / "cache/compiled"
        self._sources = {
            file: (os.stat(file), hashlib.sha256(Path(file).read_bytes()).hexdigest())
            for file in _python_files(folder, {*map(str, private)})
        }
        self._lent: set[str] = set()

    def lend(self) -> None:
        with contextlib.suppress(OSError):  # only a head start is lost
            tags = defaultdict(list)
            for name in os.listdir(self._store):
                tags[name.partition(".")[0]].append(name[name.find(".") :])
            for file, (status, digest) in self._sources.items():
                for tag in tags[digest]:
                    self._lend(file, status, self._store / f"{digest}{tag}", self._stem(file) + tag)

    def _lend(self, file: str, status: os.stat_result, entry: Path, place: str) -> None:
        was, _, code = entry.read_bytes().partition(b"\0")
        # Python corrects the path in the bytecode that it loads, and pytest before 9.2 does not.
        if "-pytest-" in entry.name:
            if len(was) != len(now := os.fsencode(file)):
                return
            code = code.replace(was, now)
        os.makedirs(os.path.dirname(place), exist_ok=True)
        Path(place).write_bytes(_stamped(code, status))
        os.utime(entry)
        self._lent.add(place)

    def keep(self) -> None:
        """Store what has been compiled since, and drop the entries that were used longest ago."""
        stems = {self._stem(file): file for file in self._sources}
        places = (
            p for folder in {*map(os.path.dirname, stems)} for p in Path(folder).glob("*.pyc")
        )
        with contextlib.suppress(OSError):
            fresh = [
                each for each in places if str(each) not in self._lent and not each.is_symlink()
            ]
            for place in fresh:
                stem, dot, tag = place.name.partition(".")
                if file := stems.get(f"{place.parent}/{stem}"):
                    self._keep(file, place, dot + tag)
            if fresh and len(entries := [*self._store.iterdir()]) > MOST_ENTRIES:
                for old in sorted(entries, key=os.path.getmtime)[: -MOST_ENTRIES // 2]:
                    old.unlink()

    def _keep(self, file: str, place: Path, tag: str) -> None:
        (status, digest), code = self._sources[file], place.read_bytes()
        is_untouched = os.path.exists(file) and os.stat(file).st_ctime_ns == status.st_ctime_ns
        if is_untouched and code == _stamped(code, status):
            write_atomically(self._store / f"{digest}{tag}", os.fsencode(file) + b"\0" + code)
        self._lent.add(str(place))

    def _stem(self, file: str) -> str:
        """Where its bytecode goes, up to the compiler's tag."""
        return f"{self._cache}{file.removesuffix('.py')}"


def _python_files(folder: Path, private: set[str]) -> Iterator[str]:
    for parent, inner, names in os.walk(folder):
        inner[:] = [n for n in inner if n != ".git" and f"{parent}/{n}" not in private]
        files = (f"{parent}/{name}" for name in names if name.endswith(".py"))
        yield from (file for file in files if file not in private and not os.path.islink(file))


def _stamped(code: bytes, source: os.stat_result) -> bytes:
    """With the source's time and size in its header, unless a hash stands there (PEP 552)."""
    stamp = struct.pack("<II", int(source.st_mtime) & 0xFFFFFFFF, source.st_size & 0xFFFFFFFF)
    return code if any(code[4:8]) else code[:8] + stamp + code[16:]


def _link(own: Path, names: list[str]) -> None:
    ours = cached(own.parent)
    ours.mkdir(parents=True, exist_ok=True)
    for name in names:
        with contextlib.suppress(FileExistsError):
            os.symlink(f"{own}/{name}", f"{ours}/{name}")
