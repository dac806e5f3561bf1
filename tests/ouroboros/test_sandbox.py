"""What a confined command can do, under bubblewrap and under Landlock."""

import os
import socket
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from ouroboros.errors import CannotRun
from ouroboros.target import sandbox
from ouroboros.target.environment import installation_of
from ouroboros.target.sandbox import Confinement
from tests import confinement

PYTHON = Path(os.path.realpath(sys.executable))
TRY_EACH = """
import multiprocessing, os, pty, shutil, socket, subprocess, sys
def dial(address, family=socket.AF_INET):
    socket.socket(family).connect(address)
for line in sys.stdin:
    try:
        exec(line)
    except (OSError, subprocess.CalledProcessError):
        print("refused:", line, end="")
"""


@pytest.fixture(params=[Confinement.BUBBLEWRAP, Confinement.LANDLOCK])
def profile(request, tmp_path, monkeypatch):
    confinement.use(request.param, monkeypatch)
    (scratch := tmp_path / "scratch").mkdir()
    env = {"PATH": os.defpath, "TMPDIR": str(scratch)}
    return sandbox.Profile(write=(scratch,), read=(*installation_of(PYTHON),), env=env)


def refused(profile, *lines):
    """Those of these lines of Python that fail."""
    given = "".join(f"{line}\n" for line in lines).encode()
    done = sandbox.run([str(PYTHON), "-c", TRY_EACH], profile.write[0], profile, 60, given)
    assert done.status == 0, done.output
    said = done.output.splitlines()
    return [line.removeprefix("refused: ") for line in said if line.startswith("refused: ")]


def test_nothing_outside_is_changed_even_where_it_can_be_read(profile, tmp_path):
    (shown := tmp_path / "shown").mkdir()
    (file := shown / "file").write_text("precious")
    (hidden := tmp_path / "hidden").write_text("secret")
    before = file.stat()
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as shared:
        harmful = (
            f"open('{hidden}').read()",
            f"open('{file}', 'a')",
            f"os.open('{file}', os.O_TRUNC)",
            f"os.truncate('{file}', 0)",
            f"os.remove('{file}')",
            f"os.rename('{file}', 'mine')",
            f"os.link('{file}', 'hard')",
            f"os.chmod('{file}', 0)",
            f"os.chmod(os.open('{file}', os.O_RDONLY), 0)",
            f"os.symlink('{file}', 'soft'); os.chmod('soft', 0)",
            f"os.utime('file', (0, 0), dir_fd=os.open('{shown}', os.O_RDONLY))",
            f"subprocess.run(['chmod', '-R', '0', '{shown}'], check=True)",
            f"open('{shared.name}', 'r+')",
            f"os.remove('{shared.name}')",
        )
        assert refused(replace(profile, read=(*profile.read, shown)), *harmful) == [*harmful]
    assert (file.read_text(), file.stat().st_ctime_ns) == ("precious", before.st_ctime_ns)


def test_what_suites_usually_do_works(profile):
    assert not refused(
        profile,
        "os.makedirs('a/b'); open('a/f', 'w'); os.rename('a/f', 'a/b/f'); os.chmod('a/b/f', 0o700)",
        "os.symlink('/bin/sh', 'a/sh'); shutil.copytree('a', 'c', True); shutil.rmtree('a')",
        "multiprocessing.Pool(1).map(abs, [1])",
        "pty.openpty(); open(os.devnull, 'w'); open('/dev/stderr', 'a')",
        "child = subprocess.Popen(['sleep', '60']); child.terminate(); child.wait()",
        "server = socket.create_server(('127.0.0.1', 0)); dial(server.getsockname())",
        "s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen(); dial('own', s.family)",
        "subprocess.run('git init -q . && git status -s', shell=True, check=True)",
    )


def test_no_process_outside_gets_a_signal(profile):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as other:
        signals = (f"os.kill({other.pid}, 15)", f"os.killpg({other.pid}, 15)")
        assert refused(profile, *signals) == [*signals]
    assert other.returncode == 0


def test_only_the_services_that_were_recorded_are_reached(profile, tmp_path):
    def listening(address, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        servers.append(server := socket.socket(family, kind))
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server.getsockname()

    servers, local = [], ("127.0.0.1", 0)
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        used = (f"dial({listening(local)})", f"dial({listening(f'{folder}/a', 1)!r}, 1)")
        datagrams = listening(local, kind=socket.SOCK_DGRAM)
        child = f"import socket; socket.create_connection({listening(local)})"
        others = (
            f"dial({listening(local)})",
            f"dial({listening(f'{folder}/b', socket.AF_UNIX)!r}, socket.AF_UNIX)",
            f"dial({listening('', socket.AF_UNIX)!r}, socket.AF_UNIX)",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {datagrams})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendmsg([b'x'], [], 0, {datagrams})",
            f"subprocess.run([sys.executable, '-c', {child!r}], check=True)",
        )
        assert refused(profile, *used) == [*used]
        granted = replace(profile, network=True, read=(*profile.read, Path(folder)))
        assert not refused(replace(granted, record=tmp_path / "record"), *used)
        recorded = frozenset((tmp_path / "record").read_text().split("\0")[:-1])
        narrowed = replace(granted, services=recorded, refusals=tmp_path / "refusals")
        assert refused(narrowed, *used, *others) == [*others]
        seal = "import resource; resource.setrlimit(10, (0, -1))"
        assert not narrowed.refusals.exists()
        assert refused(narrowed, seal, *used) == [*used]
        assert narrowed.refusals.read_text() == (tmp_path / "record").read_text()
    for server in servers:
        server.close()


@pytest.mark.parametrize("way", [*Confinement])
def test_the_whole_process_tree_ends_with_its_time(tmp_path, monkeypatch, way):
    confined = confinement.use(way, monkeypatch) is not Confinement.NONE
    os.mkfifo(tmp_path / "held")
    reader = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    profile = sandbox.Profile(write=(tmp_path,), env={"PATH": os.defpath}, confined=confined)
    script = f"{'setsid' if confined else ''} sh -c 'echo up; sleep 300' > held & sleep 300"
    done = sandbox.run(["sh", "-c", script], tmp_path, profile, 1.5)
    os.set_blocking(reader, True)
    with os.fdopen(reader) as held:  # which ends only once the grandchild has
        assert (done.status, held.read()) == (None, "up\n")


def test_under_landlock_the_tree_ends_when_we_are_killed(tmp_path, monkeypatch):
    confinement.use(Confinement.LANDLOCK, monkeypatch)
    ours = f"""
        import os, pathlib
        from ouroboros.target import sandbox
        sandbox.bubblewrap_trouble = lambda: "It is not installed."
        command = ["sh", "-c", "setsid sh -c 'echo up; sleep 300' & sleep 300"]
        profile = sandbox.Profile(env={{"PATH": os.defpath}})
        with sandbox.started(command, pathlib.Path({str(tmp_path)!r}), profile) as process:
            process.wait()
        """
    command = [sys.executable, "-c", textwrap.dedent(ours)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"up\n"
        process.kill()
        assert process.stdout.read() == b""  # which comes only once all of them have ended


def test_with_no_way_to_confine_nothing_runs_until_settings_say_so(make_project, monkeypatch):
    monkeypatch.setattr(sandbox, "bubblewrap_trouble", lambda: "It is not installed.")
    monkeypatch.setattr(sandbox, "supervisor_trouble", lambda landlock: "not implemented")
    project = make_project({"lib.py": ""})
    with pytest.raises(CannotRun, match=r"(?s)not installed.*`bubblewrap = false`"):
        project.open()
    target, _ = project.open(sandbox={"bubblewrap": False})
    assert target.confinement is Confinement.NONE
