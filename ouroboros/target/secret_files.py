"""Finding the secrets in the settings files that the target's code can read.

Those are `.env` files, tracked or not, and the files that reach a copy from outside git. Whatever
their format, each is read as lines that hold values, which may have a name. In a settings file
every value is a secret unless it is plainly none: a word, a number, a path, or text that is in
the tracked code too. In data and generated code, the name or the look of a value must give it away.
"""

import ast
import contextlib
import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import NamedTuple

from ouroboros.records import Version
from ouroboros.redact import LOOKS_RANDOM, SECRET_VARIABLE, SHORTEST_SECRET
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, git_bytes, lines

LARGEST_FILE_BYTES = 256_000
# Beyond these it is data, whatever it is called.
MOST_VALUES_IN_A_FILE, MOST_FILES_IN_A_FOLDER = 500, 30

ENV_FILE = re.compile(r"\.env(rc|[._-].+)?|.+\.env|\.secrets(\..+)?")
EXAMPLE = re.compile(r"(?i)example|sample|template|\.dist$")
SETTINGS_NAME = re.compile(
    r"(?i)setting|conf|secret|credential|local(?!e)|private|passw|(\b|_)(env|keys?|token|auth)(\b|_)"
)
SETTINGS_FORMAT = re.compile(r"(rc|\.(ini|cfg|toml|ya?ml|json|properties|pem))$")
SECRET_NAME = re.compile(
    rf"{SECRET_VARIABLE.pattern}|(\b|_)(keys?|pass(phrase|code)?|pwd?|pin|salt|pepper|auth)(\b|_)"
)
# As in TOKEN_LIFETIME and SECRET_FILE. These are about a secret, or about the build.
PLAIN_NAME = re.compile(
    r"(?i)(^|[_.-])(ttl|age|lifetime|timeout|seconds|length|size|file|path|dir|header|backend"
    r"|module|version|revision|commit|commit_id|sha)_*$"
)
DESCRIBED_COMMIT = re.compile(r"g[0-9a-f]{7,40}")  # as a build records it
WORDS = r"(?:[A-Z]?[a-z]+|[A-Z]+)\d?"
PLAIN_VALUE = re.compile(rf"[\d\W]+|[~./]*({WORDS})(([_./:-]+)({WORDS}|\d+))*/?")

NAME = r"""["']?(?P<name>[A-Za-z_][\w.-]{0,80})["']?\]?\s*(?::[\w\[\], |]{1,80}=|[=:,])\s*"""
QUOTED = re.compile(rf"""(?:{NAME}[bru]?)?(?P<text>"(?:[^"\\]|\\.)+"|'(?:[^'\\]|\\.)+')""")
UNQUOTED = re.compile(r"\s*(?:export |- )?(?P<name>[A-Za-z_][\w.-]*)\s*(?:=|:\s)\s*(?P<text>.+)")
TAGGED = re.compile(r"<(?P<name>[\w.-]+)[^<>]*>(?P<text>[^<>]+)</")
ALONE = re.compile(r"\s*(?:- )?(?P<text>[^\s\"'()\[\]<>]+)\s*")


class Value(NamedTuple):
    name: str
    text: str

    @property
    def has_secret_name(self) -> bool:
        return bool(SECRET_NAME.search(self.name))

    @property
    def looks_random(self) -> bool:
        return bool(LOOKS_RANDOM.fullmatch(self.text)) and not PLAIN_VALUE.fullmatch(self.text)


def find_secrets(
    clone: Clone,
    version: Version,
    ignored: Mapping[str, Path],
    converted: Collection[str],
    readable: Collection[str],
) -> dict[str, str]:
    """By a name that is unique, and fit to stand for the secret in a test's id."""
    tracked = [path for path in clone.modes(version) if _is_env_file(PurePath(path))]
    found = [
        value
        for path, content in clone.read_many(version, tracked).items()
        for value in _suspects(PurePath(path), content, is_settings=True)
    ]
    decrypted = [clone.repo / path for path in converted if _may_be_settings(PurePath(path))]
    edited = [clone.repo / path for path in tracked]
    files = sorted({*ignored.values(), *decrypted, *edited, *_granted(clone.repo, readable)})
    neighbours = Counter(file.parent for file in files)
    for file in files:
        if SETTINGS_NAME.search(file.name) or neighbours[file.parent] <= MOST_FILES_IN_A_FOLDER:
            found += _suspects(file, _content(file), _may_be_settings(file))
    public = _in_tracked_code(clone, version, {value.text for value in found}, tracked)
    public.update(clone.modes(version))  # a build lists the project's own files
    return _by_name(
        value
        for value in found
        if value.text not in public or (value.has_secret_name and value.looks_random)
    )


def _is_env_file(path: PurePath) -> bool:
    return bool(ENV_FILE.fullmatch(path.name)) and not EXAMPLE.search(path.name)


def _may_be_settings(path: PurePath) -> bool:
    return any(pattern.search(path.name) for pattern in (SETTINGS_NAME, SETTINGS_FORMAT))


def _granted(repo: Path, readable: Collection[str]) -> Iterator[Path]:
    """The files that `sandbox.read` names, and the settings files in the folders that it names."""
    for path in (repo / os.path.expanduser(each) for each in readable):
        yield path
        yield from (file for file in sorted(path.glob("*")) if _may_be_settings(file))


def _content(file: Path) -> bytes:
    with contextlib.suppress(OSError):  # then the target's code cannot read it either
        if file.is_file() and file.stat().st_size <= LARGEST_FILE_BYTES:
            return file.read_bytes()
    return b""


def _suspects(path: PurePath, content: bytes, is_settings: bool) -> list[Value]:
    if b"\0" in content:
        return []
    is_code = path.suffix == ".py"
    rows = content.decode("utf-8-sig", "surrogateescape").splitlines()
    values = [
        value
        for row in rows
        for value in _values_in(row, is_code)
        if len(value.text) >= SHORTEST_SECRET and not PLAIN_NAME.search(value.name)
        if value.has_secret_name or not DESCRIBED_COMMIT.fullmatch(value.text)
    ]
    is_data = len(values) > MOST_VALUES_IN_A_FILE and not SETTINGS_NAME.search(path.name)
    if is_settings and not is_data:
        return [v for v in values if v.has_secret_name or not PLAIN_VALUE.fullmatch(v.text)]
    if (is_code or len(rows) == 1) and not is_data:
        return [value for value in values if value.has_secret_name or value.looks_random]
    return [value for value in values if value.has_secret_name and value.looks_random]


def _values_in(line: str, is_code: bool) -> Iterator[Value]:
    for found in QUOTED.finditer(line):
        name = found["name"] or ""
        yield Value(name, found["text"][1:-1])
        if (first := Value("", name)).looks_random:  # in a list, what precedes a value is no name
            yield first
        if "\\" in found["text"]:
            yield from (Value(name, part) for part in _unescaped(found["text"]))
    for found in TAGGED.finditer(line):
        yield Value(found["name"], found["text"].strip())
    if (named := UNQUOTED.fullmatch(line)) and named["text"][0] not in "\"'":
        text = re.split(r"\s+#", named["text"])[0].strip()
        if text.isdigit() or not is_code:
            yield Value(named["name"], text)
    # A line of a key has no name, but may end in the `=` of base64.
    is_named = named is not None and named["text"] != "="
    if not is_named and (alone := ALONE.fullmatch(line)):
        value = Value("", alone["text"])
        if value.looks_random or not is_code:
            yield value


def _unescaped(quoted: str) -> list[str]:
    """The string as code sees it, and each of its lines."""
    try:
        with warnings.catch_warnings(action="ignore"):
            text = ast.literal_eval(quoted)
    except (SyntaxError, ValueError):
        return []
    return [text, *text.splitlines()]


def _in_tracked_code(
    clone: Clone, version: Version, texts: Collection[str], env_files: Collection[str]
) -> set[str]:
    if not (wanted := [text for text in texts if "\n" not in text and "\0" not in text]):
        return set()
    others = [f":(exclude,literal){clone.from_root(path)}" for path in env_files]
    search = ("grep", "-I", "-h", "--only-matching", "--fixed-strings", "-f", "-", version.base)
    try:
        found = git_bytes(clone.path, *search, "--", *others, stdin=lines(wanted))
    except GitFailed:  # as when nothing matches
        return set()
    return set(os.fsdecode(found).splitlines())


def _by_name(values: Iterable[Value]) -> dict[str, str]:
    names = {value.text: value.name or "SECRET" for value in values}
    secrets, uses = {}, Counter[str]()
    for text, name in names.items():
        uses[name] += 1
        secrets[name if uses[name] == 1 else f"{name}~{uses[name]}"] = text
    return secrets
