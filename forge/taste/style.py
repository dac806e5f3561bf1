"""The target's style, from its settings and from the file itself."""

import configparser
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tokenize import INDENT
from typing import Any

from forge.lines import logical_lines, tokens_of
from ouroboros.syntax.versions import oldest_python
from ouroboros.target.git import root_of

WIDTHS = (79, 88, 100, 120)  # PEP 8's, Black's, and the two usual wider ones
UNDECLARED_PYTHON = (3, 8)  # older than any that we run on, so new syntax is never assumed
RUFF_FILES = (".ruff.toml", "ruff.toml")
WIDTH_KEYS = (
    *(f"{name}:line-length" for name in RUFF_FILES),
    *("pyproject.toml:tool.ruff.line-length", "pyproject.toml:tool.black.line-length"),
    *(f"{name}:flake8.max-line-length" for name in (".flake8", "setup.cfg", "tox.ini")),
    *(f"{name}:pycodestyle.max-line-length" for name in ("setup.cfg", "tox.ini")),
)
PYTHON_KEYS = (
    "pyproject.toml:project.requires-python",
    "pyproject.toml:tool.poetry.dependencies.python",
    "setup.cfg:options.python_requires",
    "setup.py:python_requires",
)
LINTER_KEYS = {
    "ruff": (*(f"{name}:" for name in RUFF_FILES), "pyproject.toml:tool.ruff"),
    "mypy": ("mypy.ini:", ".mypy.ini:", "pyproject.toml:tool.mypy", "setup.cfg:mypy"),
}


@dataclass(frozen=True)
class Style:
    width: int = 88
    indent: str = "    "
    quote: str = '"'
    python: tuple[int, int] = UNDECLARED_PYTHON
    """The oldest that the target supports."""
    linters: frozenset[str] = frozenset()
    """Those that it has settings for."""


def read_style(tree: Path, path: str, text: str) -> Style:
    def settings(keys: tuple[str, ...]) -> Iterator[Any]:
        return (value for _, value in settings_in(tree, path, keys))

    widths = (int(width) for width in settings(WIDTH_KEYS) if str(width).isdigit())
    indents = (token.string for token in tokens_of(text) if token.type == INDENT)
    quotes = Counter(t.string[-1] for line in logical_lines(text) for t in line.literals)
    return Style(
        width=next(widths, None) or _usual_width(text),
        indent=next(indents, "    "),
        quote=max("\"'", key=quotes.__getitem__),
        python=oldest_python(str(next(settings(PYTHON_KEYS), ""))) or UNDECLARED_PYTHON,
        linters=frozenset(name for name, keys in LINTER_KEYS.items() if [*settings(keys)]),
    )


def settings_in(tree: Path, path: str, keys: tuple[str, ...]) -> Iterator[tuple[Path, Any]]:
    """Each value that these keys have for a file, with its folder, the nearest first."""
    root, file = root_of(tree), tree.resolve() / path
    for folder in (each for each in file.parents if each.is_relative_to(root)):
        yield from ((folder, v) for key in keys if (v := _setting(folder, key)) is not None)


def _usual_width(text: str) -> int:
    """What 99 lines in 100 fit. A short or narrow file shows too little to be held to 79."""
    lengths = sorted(map(len, text.splitlines())) or [0]
    usual = lengths[len(lengths) * 99 // 100]
    widths = WIDTHS if len(lengths) >= 100 and usual > 70 else WIDTHS[1:]
    return next((width for width in widths if usual <= width), WIDTHS[-1])


def _setting(folder: Path, key: str) -> Any:
    name, _, dotted = key.partition(":")
    value: Any = _read(folder / name)
    for part in filter(None, dotted.split(".")):
        value = value.get(part) if isinstance(value, Mapping) else None
    return value


def _read(file: Path) -> Mapping[str, Any] | None:
    if not file.is_file():
        return None
    text = file.read_text("utf-8-sig", errors="replace")
    if file.suffix == ".py":
        return dict(re.findall(r"""(\w+)\s*=\s*["']([^"'\n]*)["']""", text))
    try:
        if file.suffix == ".toml":
            return tomllib.loads(text)
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text)
    except (tomllib.TOMLDecodeError, configparser.Error):
        return {}
    return {name: dict(section) for name, section in parser.items()}
