"""Which calls the observer understands, and which leave for code that it knows nothing about.

A call is known if all that it does shows in an observation: in values, files, output, traffic or
the state of the process. Whatever is not listed here is foreign, so a gap in these tables can cost
a doubt, but never hides a difference.
"""

from __future__ import annotations

import functools
import sys
import types
from enum import Enum
from typing import Any, NamedTuple

from ..orders import MODULES, SOURCES, TREE


class Role(Enum):
    """The value of a landmark says what it does. Only its place among the effects is traced."""

    KNOWN = "known"
    FOREIGN = "foreign"
    DEFERS = "defers"
    """It is known, but calls the function that it is given, perhaps later."""
    SLEEP = "sleep"
    RENAME = "rename"
    FLUSH = "flush"
    COPY = "copy"
    """Each of these takes other facts along with a file's bytes."""
    STAND_IN = "calls"
    READ = "reads a file"
    WRITE = "writes a file"
    PRINT = "prints"


class Callee(NamedTuple):
    role: Role
    name: str
    receiver: Any = None
    """The object whose method it is."""
    has_options: bool = False
    """Whether a flag or a number that it is given may do something that no observation shows."""


PURE = """
    abc argparse array ast base64 binascii bisect builtins calendar cmath codecs collections
    configparser contextlib contextvars copy csv dataclasses datetime decimal difflib email enum
    fnmatch fractions functools genericpath gettext glob hashlib heapq hmac html inspect ipaddress
    itertools json keyword math mimetypes ntpath numbers operator pickle posixpath pprint re
    reprlib shlex statistics string struct textwrap tomllib traceback types typing unicodedata
    urllib uuid weakref xml zlib zoneinfo numpy pandas typing_extensions
    blake2 collections_abc elementtree md5 pydatetime sha1 sha2 sha256 sha3 sre weakrefset
"""
OBSERVED = """
    atexit io locale logging os pathlib random secrets shutil sys tempfile time warnings
    py_warnings subprocess sqlite3 aiosqlite psycopg httpx httpx2 requests django sqlalchemy
    starlette fastapi asyncio concurrent thread
    threading.Lock threading.RLock threading.acquire threading.release threading.Condition
    threading.current_thread threading.local
    posix.fspath posix.getcwd posix.chdir posix.getpid posix.umask posix.urandom posix.close
    posix.lseek posix.isatty
"""
# What these are given matters, and shows nowhere.
UNOBSERVED = """
    sqlite3.connect sqlite3.Connection asyncio.timeout_at asyncio.shield asyncio.Semaphore
    asyncio.BoundedSemaphore asyncio.Queue asyncio.streams asyncio.call_later asyncio.call_at
    concurrent.ThreadPoolExecutor concurrent.ProcessPoolExecutor logging.handlers logging.config
    os.execvp os.execlp asyncio.notify asyncio.notify_all atexit.register
"""
WITH_OPTIONS = {
    *("io", "os", "pathlib", "shutil", "tempfile", "logging", "sqlite3", "asyncio", "concurrent"),
    "builtins.print",
}
# The flags and numbers of those that do show. Any other, such as `buffering`, is traced.
SHOWN_OPTIONS = {
    *("size", "n", "hint", "length", "pos", "whence", "mode", "text", "default", "result"),
    *("exist_ok", "parents", "missing_ok", "strict", "topdown", "level", "exc_info", "stack_info"),
}
NAMED = {
    Role.KNOWN: PURE + OBSERVED,
    Role.FOREIGN: UNOBSERVED,
    Role.DEFERS: """
        asyncio.to_thread asyncio.run_in_executor asyncio.call_soon concurrent.submit
        concurrent.map contextlib.callback django.on_commit starlette.add_task
        fastapi.add_task starlette.run_in_threadpool
    """,
    Role.SLEEP: "time.sleep asyncio.sleep anyio.sleep",
    Role.RENAME: "posix.rename posix.replace pathlib.rename pathlib.replace shutil.move",
    Role.FLUSH: "io.flush",
    Role.COPY: "shutil.copy shutil.copy2 shutil.copymode shutil.copystat shutil.copytree",
    Role.PRINT: "builtins.print click.echo click.secho",
    Role.READ: """
        io.read io.readline io.readlines pathlib.read_text pathlib.read_bytes json.load pickle.load
        pathlib.exists pathlib.is_file pathlib.stat pathlib.iterdir genericpath.exists
        genericpath.isfile posix.stat posix.lstat posix.fstat posix.listdir posix.scandir
        posix.access posix.readlink posix.read
    """,
    Role.WRITE: """
        io.write io.writelines io.truncate pathlib.write_text pathlib.write_bytes json.dump
        pickle.dump csv.writerow csv.writerows pathlib.mkdir pathlib.touch pathlib.unlink
        pathlib.rmdir pathlib.chmod os.makedirs posix.mkdir posix.remove posix.unlink posix.rmdir
        posix.chmod posix.symlink posix.write shutil.rmtree shutil.copyfile
    """,
}
ROLES = {name: role for role, listed in NAMED.items() for name in listed.split()}
"""By `package.function`, by module or by package, without the underscore of a C module."""
PROBE = __package__.partition(".")[0]
METHODS = (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)


@functools.lru_cache(maxsize=4096)
def role_of(module: str, name: str = "") -> Role:
    if module in MODULES:
        return Role.KNOWN
    file = str(getattr(sys.modules.get(module), "__file__", ""))
    is_a_tests = file.startswith(f"{TREE}/") and file not in SOURCES and "-packages/" not in file
    if is_a_tests or module in ("script", "unittest.mock", f"{PROBE}.values.standins"):
        return Role.STAND_IN
    package = module.partition(".")[0]
    if package == PROBE:
        return Role.KNOWN
    package = package.lstrip("_")
    return ROLES.get(f"{package}.{name}") or ROLES.get(module) or ROLES.get(package, Role.FOREIGN)


def is_foreign(value: Any) -> bool:
    """Whether it is an object of a class that we know nothing about, or a library's namespace."""
    kind = type(value)
    if kind is types.ModuleType:
        return value.__name__ not in MODULES
    owner = value if issubclass(kind, type) else kind
    return role_of(str(owner.__module__)) is Role.FOREIGN


def callee_of(function: Any) -> Callee:
    try:
        return _callee_of(function)
    except Exception:  # a proxy may refuse to be looked at
        return Callee(Role.FOREIGN, type(function).__name__)


def _callee_of(function: Any) -> Callee:
    kind = type(function)
    if kind is functools.partial:
        return callee_of(function.func)
    if hasattr(kind, "_extract_mock_name"):
        return Callee(Role.STAND_IN, function._extract_mock_name())
    receiver = function.__self__ if kind in METHODS else None
    if type(receiver) is types.ModuleType:
        receiver = None
    module = getattr(function, "__module__", None)
    if module is None:  # a method that is written in C
        owner = getattr(function, "__objclass__", receiver)
        module = (owner if isinstance(owner, type) else type(owner)).__module__
    name = getattr(function, "__name__", None)
    if type(name) is not str:  # an object that can be called
        name, receiver = kind.__name__, function
    role = role_of(str(module), name)
    # A known method, such as `update`, may work through the methods of a foreign object.
    if role is Role.KNOWN and receiver is not None and module not in MODULES:
        role = Role.FOREIGN if is_foreign(receiver) else role
    if role is Role.FOREIGN:
        name = f"{module}.{getattr(function, '__qualname__', name)}"
    package = str(module).partition(".")[0].lstrip("_")
    return Callee(role, name, receiver, not WITH_OPTIONS.isdisjoint((package, f"{package}.{name}")))


def is_foreign_manager(manager: Any) -> bool:
    """One that `contextlib` makes belongs to the generator or the object inside it."""
    if type(manager).__module__ != "contextlib":
        return is_foreign(manager)
    inner = getattr(manager, "gen", None)
    frame = getattr(inner, "gi_frame", None) or getattr(inner, "ag_frame", None)
    if frame is None:
        return is_foreign(getattr(manager, "thing", None))
    return role_of(str(frame.f_globals.get("__name__"))) is Role.FOREIGN
