"""Writing a file so that it appears whole or not at all."""

import contextlib
import uuid
from collections.abc import Iterator
from pathlib import Path

PRIVATE, AS_USUAL = 0o600, 0o666


@contextlib.contextmanager
def replacing(file: Path, mode: int = PRIVATE) -> Iterator[Path]:
    """An empty draft, which takes the file's place if the block ends without an error."""
    draft = file.with_name(f".{uuid.uuid4().hex}.draft")
    draft.touch(mode, exist_ok=False)
    try:
        yield draft
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as draft:
        draft.write_bytes(content)
