"""Writing a spec's files and checking them, without harm to what people wrote."""

import contextlib
import re
from pathlib import Path

from pydantic_core import to_json

from mirror.notes import put_notes, take_notes
from mirror.pages import MEASURED, OVERVIEW, PAGES, SIGNATURE, render
from ouroboros.errors import CannotRun
from ouroboros.files import AS_USUAL, replacing
from ouroboros.records.spec import Spec

DATA = "spec.json"
_OUR_DATA = re.compile(rb'\s*\{\s*"format":\s*"ouroboros-spec"')
_MEASURED = re.compile(f"^{MEASURED[0]}$.*?^{MEASURED[1]}$", re.M | re.S)


def write_spec(spec: Spec, folder: Path) -> None:
    """Write SPEC.md, spec.json, and the pages of a large target."""
    try:
        pages, old = render(spec), _our_pages(folder)
        foreign = [path for path in pages if path not in old and _has_content(folder / path)]
        if _has_content(folder / DATA) and not _is_our_data(folder / DATA):
            foreign.append(DATA)
        if foreign:
            cause = f"{folder / foreign[0]} was not written by Ouroboros, and is left as it is."
            raise CannotRun(cause, "Move it, or name another folder with --out.")
        notes = [note for path, text in old.items() for note in take_notes(text, folder / path)[1]]
        noted = put_notes(pages, notes)
        changed = {
            path: text.encode(errors="surrogateescape")
            for path, text in noted.items()
            if text != old.get(path)
        }
        _replace(folder, changed | {DATA: to_json(spec)})
        for path in old.keys() - pages.keys():
            (folder / path).unlink()
    except OSError as error:
        cause = f"Cannot write the spec to {folder}: {error.strerror}."
        raise CannotRun(cause, "Name a folder that you can write to with --out.") from error


def stale_pages(spec: Spec, folder: Path) -> list[str]:
    """The pages that are missing, left over, or no longer what the source says."""
    try:
        old = _our_pages(folder)
    except OSError as error:
        cause = f"Cannot read the spec in {folder}: {error.strerror}."
        raise CannotRun(cause, "Check its permissions.") from error
    held = {path: _design(take_notes(text, folder / path)[0]) for path, text in old.items()}
    wanted = {path: _design(text) for path, text in render(spec).items()}
    return sorted(path for path in {*held, *wanted} if held.get(path) != wanted.get(path))


def _design(page: str) -> list[str]:
    return [line.rstrip() for line in _MEASURED.sub("", page).splitlines() if line.strip()]


def _our_pages(folder: Path) -> dict[str, str]:
    files = [folder / OVERVIEW, *sorted((folder / PAGES).glob("*.md"))]
    texts = {
        file.relative_to(folder).as_posix(): file.read_text("utf-8-sig", "surrogateescape")
        for file in files
        if file.is_file()
    }
    return {path: text for path, text in texts.items() if text.startswith(SIGNATURE)}


def _has_content(file: Path) -> bool:
    return file.exists() and file.stat().st_size > 0


def _is_our_data(file: Path) -> bool:
    with file.open("rb") as opened:
        return bool(_OUR_DATA.match(opened.read(100)))


def _replace(folder: Path, texts: dict[str, bytes]) -> None:
    """Write all before renaming any, so that a full disk cannot lose a note between two pages."""
    with contextlib.ExitStack() as stack:
        for path, text in texts.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(replacing(folder / path, AS_USUAL)).write_bytes(text)
