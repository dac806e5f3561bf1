"""subprocess. In a varied call no program is run: a shell prints what it would have printed."""

from __future__ import annotations

import asyncio
import fcntl
import inspect
import os
import subprocess
import termios
from typing import Any

from .calls import intercept
from .traffic import TRAFFIC, own_traffic

STREAMS = {None: "inherited", -1: "pipe", -2: "stdout", -3: "discarded"}
OTHER_OPTIONS = {
    **dict.fromkeys(("executable", "user", "group", "extra_groups", "process_group")),
    "shell": False,
    "start_new_session": False,
    "close_fds": True,
    "restore_signals": True,
    "pass_fds": (),
    "umask": -1,
}
"""With their defaults."""
# An answer travels in an argument, of which Linux takes 128 kB, and a byte takes four characters.
MAX_OUTPUT_BYTES = 30_000


class WatchedInput:
    def __init__(self, stream: Any, sent: dict[str, Any]) -> None:
        self.stream, self.sent = stream, sent

    def write(self, data: Any) -> Any:
        self.sent["input"] += as_bytes(data)
        return self.stream.write(data)

    def writelines(self, lines: Any) -> None:
        for line in lines:
            self.write(line)

    def __enter__(self) -> WatchedInput:
        return self

    def __exit__(self, *error: object) -> None:
        self.stream.close()

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.stream, name)
        return WatchedInput(found, self.sent) if name == "buffer" else found


def as_bytes(data: Any) -> bytes:
    return data.encode(errors="replace") if isinstance(data, str) else bytes(data or b"")


def has_unread_output(pipe: Any) -> bool:
    return bool(pipe and not pipe.closed) and any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))


def process_facts(given: dict[str, Any]) -> dict[str, Any]:
    command, wanted = given["args"], given.get("env")
    is_text = isinstance(command, (str, bytes, os.PathLike))
    env = os.environ if wanted is None else wanted
    facts = {
        "command": [os.fsdecode(part) for part in ([command] if is_text else command)],
        "folder": given.get("cwd") and os.fsdecode(given["cwd"]),
        "variables set": {k: v for k, v in sorted(env.items()) if os.environ.get(k) != v},
        "variables removed": sorted(name for name in os.environ if name not in env),
        "input": b"",
        "timeout": None,
    }
    for name in ("stdin", "stdout", "stderr"):
        facts[name] = STREAMS.get(given.get(name), "a file")
    for name, default in OTHER_OPTIONS.items():
        if given.get(name, default) != default:
            facts[name] = given[name]
    return {**facts, "preexec_fn": True} if given.get("preexec_fn") else facts


def stand_in_command(answer: dict[str, Any]) -> list[str]:
    streams = (answer.get(name, b"") for name in ("stdout", "stderr"))
    out, err = ("".join(f"\\{byte:03o}" for byte in data) for data in streams)
    status = answer.get("status", 0)
    end = f"exit {status}" if status >= 0 else f"kill {status} $$"
    return ["/bin/sh", "-c", f'printf "$1"; printf "$2" >&2; {end}', "sh", out, err]


def watch_processes(patch: Any) -> None:
    popen: Any = subprocess.Popen
    signature = inspect.signature(popen.__init__)

    def start(original: Any, args: Any, kwargs: Any) -> Any:
        if not (TRAFFIC.listeners or TRAFFIC.is_offline()):
            return original(*args, **kwargs)
        given = dict(signature.bind(*args, **kwargs).arguments)
        process, sent, command = given.pop("self"), process_facts(given), given["args"]
        if sent["stdin"] == "a file":
            TRAFFIC.note("lost", "a process reads from a file or another process")
        key, answer = TRAFFIC.ask("process", sent, True)
        if answer is not None and answer.get("error") == "missing":
            if not given.get("shell"):
                raise FileNotFoundError(2, os.strerror(2), sent["command"][0])
            answer = {"status": 127}
        if answer is not None:
            given.update(args=stand_in_command(answer), shell=False, executable=None, cwd=None)
        with own_traffic():
            original(process, **given)
        process.args, process.watched = command, (key, sent, {**(answer or {})})
        process.stdin = process.stdin and WatchedInput(process.stdin, sent)
        return None

    def wait(original: Any, args: Any, kwargs: Any) -> Any:
        process = args[0]
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        if not hasattr(process, "watched"):
            return original(*args, **kwargs)
        key, sent, answer = process.watched
        if given.get("timeout") is not None:
            sent["timeout"] = sent.get("timeout") or given["timeout"]
            if answer.pop("error", None) == "timeout":
                raise subprocess.TimeoutExpired(process.args, given["timeout"])
        if isinstance(process.stdin, WatchedInput):
            process.stdin = process.stdin.stream
        sent["input"] += as_bytes(given.get("input"))
        sent.setdefault("end", "waited for")
        try:
            result = original(*args, **kwargs)
        except UnicodeError:  # it has said all that it had to, and `run` kills it only to be sure
            process.has_ended = True
            raise
        process.has_ended = True
        if any(map(has_unread_output, (process.stdout, process.stderr))):
            sent["end"] = "waited for with its output unread"  # more would fill the pipe
        if key:
            known = TRAFFIC.answers.setdefault(key, {})
            known["status"] = process.returncode
            for name, data in zip(("stdout", "stderr"), result if type(result) is tuple else ()):
                known[name] = as_bytes(data)[:MAX_OUTPUT_BYTES]
        return result

    def signal(original: Any, args: Any, kwargs: Any) -> Any:
        if not hasattr(args[0], "watched"):
            return original(*args, **kwargs)
        if not hasattr(args[0], "has_ended"):
            _, sent, _ = args[0].watched
            sent.setdefault("signals", []).extend(map(int, (*args[1:], *kwargs.values())))
        with own_traffic():
            return original(*args, **kwargs)

    def write_async(original: Any, args: Any, kwargs: Any) -> Any:
        if isinstance(pipe := args[0].get_extra_info("pipe"), WatchedInput):
            pipe.sent["input"] += as_bytes(args[1])
        return original(*args, **kwargs)

    intercept(patch, popen.__init__, start)
    intercept(patch, popen.send_signal, signal)
    intercept(patch, vars(asyncio.unix_events)["_UnixWritePipeTransport"].write, write_async)
    intercept(patch, popen.communicate, wait)
    intercept(patch, popen.wait, wait)
