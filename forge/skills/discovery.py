"""From the skills folders and the entry points to skills, with no manifest."""

import functools
import hashlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from types import ModuleType

from forge.skills.guard import Broken, bounded
from forge.skills.skill import Agent, Skill
from forge.syntax.rule import Rule
from ouroboros.errors import CannotRun

GROUP = "ouroboros.skills"
NAME = re.compile(r"\w[\w.-]{0,59}")
FRONT_MATTER = re.compile(r"\A---\n(.*?)^---$", re.S | re.M)
REQUIRES = re.compile(r"^requires:(.*(?:\n\s*- .*)*)", re.M)

File = tuple[Path, bytes | str]
"""With its content, or why it cannot be read."""


def files_in(folders: Sequence[Path]) -> Iterator[File]:
    for folder in folders:
        try:
            paths = sorted(folder.iterdir()) if folder.exists() else []
        except OSError as error:
            cause = f"Cannot read the skills folder {folder}: {error.strerror}."
            raise CannotRun(cause, "Correct it, or move it away.") from error
        for path in filter(_is_a_skill, paths):
            try:
                yield path, path.read_bytes()
            except OSError as error:
                yield path, f"it cannot be read: {error.strerror}"


def name_of(path: Path) -> str:
    """Until a rule or an agent says otherwise."""
    return path.stem.replace("_", "-") if path.suffix == ".py" else path.stem


def from_file(path: Path, content: bytes | str) -> Skill:
    name = name_of(path)
    if isinstance(content, str):
        return Skill(name, str(path), problem=content)
    read = _brief if path.suffix == ".md" else functools.partial(_module, path)
    return _loaded(name, str(path), lambda: (read(content), content))


def installed(skip: Sequence[str]) -> Iterator[Skill]:
    for point in sorted(metadata.entry_points(group=GROUP), key=lambda point: point.name):
        origin = f"{point.dist.name} {point.dist.version}" if point.dist else point.value
        if point.name not in skip:
            yield _loaded(point.name, origin, functools.partial(_entered, point, origin))


def _is_a_skill(path: Path) -> bool:
    hidden = path.name.startswith((".", "_")) or path.name.lower() == "readme.md"
    return path.suffix in (".py", ".md") and not hidden


def _entered(point: metadata.EntryPoint, origin: str) -> tuple[object, bytes]:
    value = point.load()
    file = getattr(sys.modules[point.module], "__file__", None)
    code = Path(file).read_bytes() if file and Path(file).is_file() else b""
    return value, origin.encode() + code


def _module(path: Path, content: bytes) -> ModuleType:
    """Run from the bytes that were hashed, and under a name that shadows nothing."""
    module = ModuleType(f"_ouroboros_skill_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    exec(compile(content, path, "exec", dont_inherit=True), vars(module))
    return module


def _brief(content: bytes) -> ModuleType:
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise Broken("it is not UTF-8 text") from None
    front = FRONT_MATTER.match(text)
    requires = REQUIRES.search(front[1]) if front else None
    module = ModuleType("brief")
    vars(module)["BRIEF"] = text[front.end() if front else 0 :]
    vars(module)["REQUIRES"] = NAME.findall(requires[1]) if requires else []
    return module


def _loaded(name: str, origin: str, load: Callable[[], tuple[object, bytes]]) -> Skill:
    try:
        value, content = bounded(load)
        made, requires = _parts(value)
    except Broken as error:
        return Skill(name, origin, problem=str(error))
    own = name if isinstance(made, str) else made.name
    if not (isinstance(own, str) and NAME.fullmatch(own)):
        return Skill(name, origin, problem="a name is up to 60 letters, digits, dots and dashes")
    return Skill(own, origin, hashlib.sha256(content).hexdigest(), made, requires)


def _parts(value: object) -> tuple[Rule | Agent | str, tuple[str, ...]]:
    if isinstance(value, Rule | Agent | str):
        return value, ()
    kinds = {"RULE": Rule, "AGENT": Agent, "BRIEF": str}
    defined = [key for key in kinds if hasattr(value, key)]
    if len(defined) != 1:
        raise Broken("it must define exactly one of RULE, AGENT and BRIEF")
    made, requires = getattr(value, defined[0]), getattr(value, "REQUIRES", ())
    if not isinstance(made, kinds[defined[0]]):
        raise Broken(f"its {defined[0]} is no {kinds[defined[0]].__name__}")
    if not isinstance(requires, list | tuple) or not all(isinstance(r, str) for r in requires):
        raise Broken("its REQUIRES is no list of names")
    assert isinstance(made, Rule | Agent | str)
    return made, tuple(requires)
