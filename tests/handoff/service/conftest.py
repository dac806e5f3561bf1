import collections
import contextlib
import http.client
import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples/service"
TOTAL = "items * PRICE + postage"


def until(condition):
    for _ in range(3000):
        if result := condition():
            return result
        time.sleep(0.02)
    pytest.fail("It never came true.")


class Backend(ThreadingHTTPServer):
    """A real server in this process. It stands in for a `Process`."""

    death = None

    def __init__(self, serve):
        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
            do_GET = do_HEAD = do_POST = serve

            def answer(self, body=b"", status=200, headers=()):
                self.send_response(status)
                for pair in (*headers, ("Content-Length", len(body))):
                    self.send_header(*pair)
                self.end_headers()
                self.wfile.write(body if self.command != "HEAD" else b"")

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_port
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def end_gently(self):
        self.death = "it was ended"
        self.shutdown()
        self.server_close()


@pytest.fixture
def backend():
    made = []
    yield lambda serve: made.append(Backend(serve)) or made[-1]
    for each in made:
        each.end_gently()


@pytest.fixture
def example(make_project):
    return make_project({file.name: file.read_bytes() for file in EXAMPLE.glob("*.py")})


@contextlib.contextmanager
def daemon(project, settings):
    """`ouroboros service`, with its address as `url`."""
    config = project.path.with_name("service.toml")
    config.write_text(f"python = {json.dumps(str(project.python))}\n{settings}")
    command = [sys.executable, "-c", "from cli.main import main; main()", "service"]
    command += [project.path, "--config", config]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stdout.readline().split()[4]
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def load(url):
    """Counts the answers by status, on one connection and with no retry."""
    statuses, over = collections.Counter(), threading.Event()

    def client():
        line = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
        while not over.wait(0.04):
            try:
                line.request("GET", "/quote?items=7", headers={"Cookie": "sid=my-secret-cookie"})
                answer = line.getresponse()
                statuses[answer.status, json.load(answer).get("total")] += 1
            except (OSError, ValueError, http.client.HTTPException) as error:
                statuses[repr(error)] += 1
                line.close()
        line.close()

    thread = threading.Thread(target=client)
    thread.start()
    try:
        yield statuses
    finally:
        over.set()
        thread.join()
