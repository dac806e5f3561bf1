"""The probe's adapters, in this process, as a test that Ouroboros writes uses them."""

import asyncio
import socket
import ssl
import subprocess
import threading
import urllib.request
from collections import defaultdict
from sqlite3 import connect

import httpx
import pytest
import requests
from requests.adapters import HTTPAdapter, Retry

from crucible.boundary.values import damaged
from probe.boundary import threads
from probe.boundary.calls import answer, offline, varied
from probe.boundary.httpx import watch_httpx
from probe.boundary.locks import name_locks, watch_locks
from probe.boundary.postgres import with_parameters
from probe.boundary.processes import watch_processes
from probe.boundary.requests import watch_requests
from probe.boundary.sockets import watch_sockets
from probe.boundary.sqlite import watch_sqlite
from probe.boundary.steps import watch_steps
from probe.boundary.urllib import watch_urllib


@pytest.fixture
def url():
    """Of a socket of ours that takes no connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}/"


def made(function, *args, changes=()):
    with varied(function, 0, *changes) as call:
        result = function(*args)
        if asyncio.iscoroutine(result):
            asyncio.run(result)
    return call


def test_a_lock_is_seen_wherever_it_is_kept(monkeypatch):
    hidden = threading.RLock()

    def bump(locks, key):
        with locks[key], hidden:
            threading.Event().set()  # whose own lock is not the project's business

    watch_locks(monkeypatch)
    call = made(bump, defaultdict(threading.Lock), "a", changes=[name_locks])
    assert call.sent("lock") == [
        *(("takes", "the lock for 'a'"), ("takes", "another lock")),
        *(("releases", "another lock"), ("releases", "the lock for 'a'")),
    ]


def test_a_connection_is_seen_by_whatever_name_it_is_opened(monkeypatch):
    def count():
        connect(":memory:", 1, 0, None, True).execute("SELECT ?", [7]).connection.close()

    watch_sqlite(monkeypatch)
    assert made(count).sent("sql") == ["SELECT 7"]


def test_postgresqls_parameters_are_put_in_their_places():
    statement = with_parameters("SELECT '$1' WHERE a = $2 AND b = $3 LIMIT $1", [50, "o'c", None])
    assert statement == "SELECT '$1' WHERE a = 'o''c' AND b = NULL LIMIT 50"


def test_a_request_says_what_it_verifies_and_when_it_is_sent_again(monkeypatch, url):
    def fetch():
        unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unchecked.check_hostname = False
        urllib.request.urlopen(url, context=unchecked)
        httpx.get(url, verify=False)
        session = requests.Session()
        session.mount("http://", HTTPAdapter(max_retries=Retry(3, status_forcelist={503, 502})))
        session.get(url)

    for watch in (watch_urllib, watch_httpx, watch_requests):
        watch(monkeypatch)
    first, second, third = made(fetch, changes=[offline]).sent("request")
    assert (first["TLS"], second["TLS"]) == ("no host is verified", "unverified")
    assert third["retries"] == {"total": 3, "status_forcelist": [502, 503]}


def test_a_datagram_is_not_taken_for_silence(monkeypatch):
    def report(sock):
        sock.sendto(b"hits:1|c", sock.getsockname())

    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind(("127.0.0.1", 0))
        watch_sockets(monkeypatch)
        assert made(report, sock).sent("lost")


def test_a_thread_that_outlives_a_varied_call_sends_nothing(monkeypatch, url):
    go, errors = threading.Event(), []

    def later():
        go.wait()
        try:
            urllib.request.urlopen(url)
        except OSError as error:
            errors.append(type(error))

    def notify(thread):
        thread.start()

    monkeypatch.setattr(threads, "THREAD_SECONDS", 0)
    threads.watch_threads(monkeypatch)
    watch_urllib(monkeypatch)
    thread = threading.Thread(target=later, daemon=True)
    call = made(notify, thread, changes=[offline, threads.wait_for_threads])
    go.set()
    thread.join()
    assert (len(call.sent("lost")), errors) == (1, [PermissionError])


def test_a_process_is_seen_with_its_signals_and_its_input(monkeypatch):
    def impatient():
        subprocess.run(["cat"], input=b"a", timeout=5, check=False)

    async def feed():
        process = await asyncio.create_subprocess_exec("true", stdin=subprocess.PIPE)
        await process.communicate(b"b")

    watch_processes(monkeypatch)
    (killed,) = made(impatient, changes=[answer("process", 0, error="timeout")]).sent("process")
    (fed,) = made(feed).sent("process")
    assert (killed["signals"], fed["input"]) == ([9], b"b")


def test_a_signal_to_a_process_that_has_ended_is_no_traffic(monkeypatch):
    def read():
        subprocess.run(["true"], stdout=subprocess.PIPE, encoding="ascii", check=False)

    watch_processes(monkeypatch)
    call = made(read, changes=[answer("process", 0, stdout=b"\xff")])
    assert isinstance(call.outcome.error, UnicodeError)
    assert "signals" not in call.sent("process")[0]


def test_a_time_limit_is_seen_however_it_is_spelt():
    async def wait():
        await asyncio.wait_for(asyncio.sleep(0), timeout=5)
        async with asyncio.timeout(7):
            await asyncio.sleep(0)
        await asyncio.sleep(0)

    assert made(wait, changes=[watch_steps]).seen["time limits"] == [5, "sleep", 7, "sleep"]


def test_each_part_of_an_answer_may_be_missing_or_null():
    others = [*damaged({"items": [{"n": 1}]}, [])]
    assert others[:2] == [{}, {"items": []}]
    assert {"items": [{}]} in others
    assert {"items": [{"n": None}]} in others


@pytest.mark.parametrize("own", [0, 1])
def test_only_the_calls_own_tasks_count_as_left_running(own):
    tasks = []

    async def handle():
        tasks.extend(asyncio.create_task(asyncio.Event().wait()) for _ in range(own))

    async def serve():
        loop = asyncio.get_running_loop()
        loop.call_soon(lambda: tasks.append(loop.create_task(asyncio.Event().wait())))
        await handle()

    with varied(handle, 0, watch_steps) as call:
        asyncio.run(serve())
    assert (len(tasks), call.seen["tasks left running"]) == (own + 1, own)
