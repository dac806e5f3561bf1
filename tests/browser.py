"""Headless Chromium, driven through its DevTools pipe. It can resolve no name but loopback's."""

import base64
import contextlib
import itertools
import json
import os
import shutil
import subprocess
import tempfile
import time

import pytest

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    *("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe"),
    *("--hide-scrollbars", "--disable-dev-shm-usage"),
)
ON_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
PATIENCE_S = 90


@contextlib.contextmanager
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = ["sh", "-c", ON_PIPES, "sh", program, *FLAGS, f"--user-data-dir={profile}"]
        command += ["--no-sandbox"] * (os.geteuid() == 0)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield Page(process)  # it ends when its pipe does


class Page:
    def __init__(self, process):
        self._process, self._ids, self._unread, self._session = process, itertools.count(1), b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        self.resize(1400, 1000)

    def call(self, method, **params):
        asked = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(asked).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._next_message()).get("id") != asked["id"]:
            pass
        return answer.get("result", {})

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        return answer.get("result", {}).get("value")

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, url):
        self.call("Page.navigate", url=url)

    def go(self, path):
        """Within the open app, which spares loading it again."""
        self.evaluate(f"history.pushState({{}}, '', {json.dumps(path)})")

    def close(self):
        self._process.stdin.close()

    @property
    def text(self):
        return self.evaluate("document.body?.innerText") or ""

    def wait_for(self, *texts, within="body"):
        found = f"[...document.querySelectorAll({json.dumps(within)})].map(e => e.innerText).join()"
        self._until(lambda: all(text in (self.evaluate(found) or "") for text in texts), texts)

    def click(self, text, among="a, button, [role=tab], [role=menuitem]"):
        """On the last such element with that line of text. Not by its place, which may shift."""
        script = f"""(() => {{
            const it = [...document.querySelectorAll({json.dumps(among)})].findLast(
                each => each.innerText.split("\\n").includes({json.dumps(text)}));
            for (const kind of ["pointerdown", "mousedown", "click"])
                it?.dispatchEvent(new PointerEvent(kind, {{bubbles: true, cancelable: true}}));
            return Boolean(it);
        }})()"""
        self._until(lambda: self.evaluate(script), text)

    def type(self, selector, text):
        script = f"""(it => {{
            it?.focus();
            return it && document.execCommand("insertText", false, {json.dumps(text)});
        }})(document.querySelector({json.dumps(selector)}))"""
        self._until(lambda: self.evaluate(script), selector)

    def screenshot(self, file):
        file.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def _until(self, look, wanted):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := look()):
            assert time.monotonic() < deadline, f"{wanted} is not in:\n{self.text}"
            time.sleep(0.2)
        return found

    def _next_message(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1()
            assert more, "Chromium has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
