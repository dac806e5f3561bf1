"""Finding and reading the settings file."""

import codecs
import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from ouroboros.errors import CannotRun
from ouroboros.settings.model import Settings
from ouroboros.settings.section import Section


def load_settings(repo: Path, config: Path | None = None) -> Settings:
    """From `config`, else ouroboros.toml, else [tool.ouroboros] in pyproject.toml."""
    own, shared = repo / "ouroboros.toml", repo / "pyproject.toml"
    path = config or (own if own.exists() else shared)
    if config is None and not path.exists():
        return Settings()
    table = read_toml(path)
    if path.name == shared.name or "ouroboros" in table.get("tool", {}):
        table = table.get("tool", {}).get("ouroboros", {})
    try:
        settings = Settings.model_validate(table)
    except ValidationError as error:
        raise _explain(path, error.errors()[0]) from None
    if not settings.skills.folders:
        return settings
    return settings.model_copy(update={"skills": settings.skills.named_in(path, repo)})


def read_toml(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        # Windows editors add a BOM, and PowerShell writes UTF-16.
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomllib.loads(data.decode("utf-16" if wide else "utf-8-sig"))
    except OSError as error:
        raise CannotRun(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    except UnicodeDecodeError as error:
        raise CannotRun(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise CannotRun(f"{path} is not valid TOML: {error}.", "Correct that line.") from error


def _explain(path: Path, problem: Mapping[str, Any]) -> CannotRun:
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
