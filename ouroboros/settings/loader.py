"""Finding and reading the settings file."""

import codecs
import difflib
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from ouroboros.errors import CannotRun
from ouroboros.redact import conceal
from ouroboros.settings.model import Settings
from ouroboros.settings.section import Section

FILES = ("ouroboros.toml", "pyproject.toml")


def load_settings(repo: Path, config: Path | None = None) -> Settings:
    """From `config`, else ouroboros.toml, else [tool.ouroboros] in pyproject.toml."""
    own, shared = (repo / name for name in FILES)
    path = config or (own if own.exists() else shared)
    if config is None and not path.exists():
        return Settings()
    return _settings(_our_table(read_toml(path), path.name) or {}, path, repo, str(path))


def settings_among(files: Mapping[str, bytes], repo: Path, where: str) -> Settings | None:
    """From the contents of `FILES` on a branch, if they hold any."""
    for name in (name for name in FILES if name in files):
        table = _our_table(_parse(files[name], name + where), name)
        if table is not None:
            return _settings(table, repo / name, repo, name + where)
    return None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return _parse(path.read_bytes(), str(path))
    except OSError as error:
        raise CannotRun(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error


def _parse(data: bytes, name: str) -> dict[str, Any]:
    try:
        # Windows editors add a BOM, and PowerShell writes UTF-16.
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomllib.loads(data.decode("utf-16" if wide else "utf-8-sig"))
    except UnicodeDecodeError as error:
        raise CannotRun(f"{name} is not UTF-8 text.", "Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise CannotRun(f"{name} is not valid TOML: {error}.", "Correct that line.") from error


def _our_table(table: dict[str, Any], name: str) -> dict[str, Any] | None:
    ours: dict[str, Any] | None = table.get("tool", {}).get("ouroboros")
    return table if ours is None and name != FILES[1] else ours


def _settings(table: dict[str, Any], path: Path, repo: Path, name: str) -> Settings:
    try:
        settings = Settings.model_validate(table)
    except ValidationError as error:
        raise _explain(name, error.errors()[0]) from None
    conceal(_variables(settings))
    if not settings.skills.folders:
        return settings
    return settings.model_copy(update={"skills": settings.skills.named_in(path, repo)})


def _variables(value: object) -> Iterator[str]:
    """Those that settings pass on, or take a key from, in any table."""
    for each in value if isinstance(value, tuple) else ():
        yield from _variables(each)
    for key, inner in value if isinstance(value, Section) else ():
        if key == "env":
            yield from inner
        elif key.endswith("_variable") and inner:
            yield inner
        else:
            yield from _variables(inner)


def _explain(path: str, problem: Mapping[str, Any]) -> CannotRun:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = _keys(Settings)
        nearest = difflib.get_close_matches(str(problem["loc"][-1]), known, n=1, cutoff=0.5)
        fix = f"Did you mean `{known[nearest[0]]}`?" if nearest else "Remove it."
        return CannotRun(f"{path}: unknown setting `{key}`.", fix)
    message = problem["msg"].replace("valid tuple", "list").removeprefix("Value error, ")
    return CannotRun(f"{path}: `{key}`: {message}.", "Correct it; docs/settings.md has examples.")


def _keys(annotation: object, prefix: str = "") -> dict[str, str]:
    """The dotted key of every setting, by its last part."""
    keys: dict[str, str] = {}
    if isinstance(annotation, type) and issubclass(annotation, Section):
        for name, field in annotation.model_fields.items():
            keys = _keys(field.annotation, f"{prefix}{name}.") | keys | {name: prefix + name}
    for inner in get_args(annotation):
        keys |= _keys(inner, prefix)
    return keys
