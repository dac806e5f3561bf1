"""Which names outside the target have which effects."""

import functools
from enum import StrEnum


class Kind(StrEnum):
    FILES = "files"
    NETWORK = "network"
    PROCESSES = "processes"
    ENVIRONMENT = "environment"
    CLOCK = "clock"
    RANDOMNESS = "randomness"
    CONSOLE = "console"
    GLOBALS = "globals"
    ARGUMENTS = "arguments"


# By kind and owner. A name also stands for all that is reached through it.
_NAMES = {
    Kind.FILES: {
        "builtins": "open",
        "bz2 codecs dbm gzip io lzma shelve tarfile tokenize": "open",
        "fcntl": "flock lockf",
        "glob": "glob iglob",
        "os": "access chmod chown fdopen fsync link listdir lstat makedirs mkdir open read "
        "readlink remove removedirs rename replace rmdir scandir stat symlink truncate unlink "
        "utime walk write",
        "os.path": "exists getatime getctime getmtime getsize isdir isfile islink lexists "
        "realpath samefile",
        "pathlib.Path": "chmod exists glob lstat open rename replace resolve stat touch walk",
        "shutil": "copy copy2 copyfile copymode copystat copytree disk_usage make_archive move "
        "rmtree unpack_archive which",
        "sqlite3": "connect",
        "tempfile": "NamedTemporaryFile TemporaryDirectory TemporaryFile mkdtemp mkstemp",
        "zipfile": "ZipFile",
    },
    Kind.NETWORK: {
        "aiohttp": "ClientSession request",
        "asyncio": "open_connection start_server",
        "ftplib": "FTP FTP_TLS",
        "http.client": "HTTPConnection HTTPSConnection",
        "http.server": "HTTPServer ThreadingHTTPServer",
        "httpx requests": "AsyncClient Client Session delete get head options patch post put "
        "request stream",
        "psycopg psycopg2 pymysql": "connect",
        "smtplib": "SMTP SMTP_SSL",
        "socket": "create_connection create_server getaddrinfo getfqdn gethostbyname socket",
        "urllib.request": "urlopen urlretrieve",
        "urllib3": "PoolManager request",
    },
    Kind.PROCESSES: {
        "asyncio": "create_subprocess_exec create_subprocess_shell",
        "concurrent.futures": "ProcessPoolExecutor",
        "multiprocessing": "Pool Process",
        "os": "_exit abort execl execv execve execvp execvpe fork kill killpg popen posix_spawn "
        "system waitpid",
        "signal": "alarm raise_signal signal",
        "subprocess": "Popen call check_call check_output getoutput getstatusoutput run",
        "webbrowser": "open",
    },
    Kind.ENVIRONMENT: {
        "getpass": "getuser",
        "locale": "getlocale getpreferredencoding setlocale",
        "os": "chdir environ environb getcwd getenv putenv umask unsetenv",
        "os.path": "expanduser expandvars",
        "pathlib.Path": "cwd expanduser home",
        "socket": "gethostname",
        "sys": "argv",
    },
    Kind.CLOCK: {
        "asyncio": "sleep",
        "datetime.date datetime.datetime": "now today utcnow",
        "time": "monotonic monotonic_ns perf_counter perf_counter_ns process_time sleep time "
        "time_ns",
    },
    Kind.RANDOMNESS: {
        "numpy": "random",
        "os": "getrandom urandom",
        "random": "Random SystemRandom betavariate choice choices expovariate gauss getrandbits "
        "normalvariate randbytes randint random randrange sample seed shuffle triangular uniform",
        "secrets": "SystemRandom choice randbelow randbits token_bytes token_hex token_urlsafe",
        "uuid": "uuid1 uuid4 uuid7",
    },
    Kind.CONSOLE: {
        "builtins": "breakpoint input print",
        "click typer": "confirm echo prompt secho",
        "getpass": "getpass",
        "logging logging.getLogger": "critical debug error exception info log warning",
        "pprint": "pp pprint",
        "sys": "stderr stdin stdout",
        "warnings": "warn",
    },
}
_KINDS = {
    f"{owner}.{name}": kind
    for kind, table in _NAMES.items()
    for owners, names in table.items()
    for owner in owners.split()
    for name in names.split()
}

# These say enough on a receiver of any type, as hardly anything but a path has them.
PATH_METHODS = frozenset(
    {"is_dir", "is_file", "is_symlink", "iterdir", "mkdir", "read_bytes", "read_text", "rglob"}
    | {"rmdir", "symlink_to", "unlink", "write_bytes", "write_text"}
)
CHANGES_RECEIVER = frozenset(
    {"add", "append", "appendleft", "clear", "discard", "extend", "extendleft", "insert", "pop"}
    | {"popitem", "popleft", "remove", "reverse", "setdefault", "sort", "update", "move_to_end"}
    | {"difference_update", "intersection_update", "__setitem__", "__delitem__"}
)
CHANGES_FIRST_ARGUMENT = frozenset(
    {"builtins.setattr", "builtins.delattr", "random.shuffle", "bisect.insort"}
    | {"heapq.heapify", "heapq.heappop", "heapq.heappush", "heapq.heapreplace"}
)


def path_effect(callee: str) -> tuple[Kind, str] | None:
    _, dot, method = callee.rpartition(".")
    return (Kind.FILES, f".{method}()") if dot and method in PATH_METHODS else None


@functools.lru_cache(maxsize=4096)
def effect_of(name: str) -> tuple[Kind, str] | None:
    """The kind of effect that using a dotted name has, and the part of it that says so."""
    name = name.replace(".()", "")
    while name:
        if name in _KINDS:
            return _KINDS[name], name.removeprefix("builtins.")
        name = name.rpartition(".")[0]
    return None
