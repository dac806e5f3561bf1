"""Run each real coding CLI through its preset, in the sandbox, against a model server on loopback.

    python benchmarks/presets.py [PRESET...]

The server speaks just enough of each API to have the CLI make one edit, and the keys are made up.
A CLI that is not installed is reported as not run. No cycle runs, so nothing is promoted.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar

import forge
from forge.commands.presets import PRESETS
from forge.commands.programs import find_program
from ouroboros.records import Unit, Version
from ouroboros.records.spec import Spec
from ouroboros.settings import Settings
from ouroboros.target import open_clone, open_target
from ouroboros.target.parity import measure_baseline

OLD = "    if weight > 20:\n        amount = 9\n    else:\n        amount = 5\n    return amount\n"
NEW = "    return 9 if weight > 20 else 5\n"
FILES = {
    "lib.py": f"def fee(weight):\n{OLD}",
    "test_lib.py": "from lib import fee\n\n\ndef test_fee():\n    assert fee(1) + fee(30) == 14\n",
}
EDIT = {"file_path": "lib.py", "old_string": OLD, "new_string": NEW}
Json = dict[str, Any]


def anthropic(request: Json, working: bool) -> Iterator[Json]:
    """Claude Code edits only a file that it has read."""
    return messages(request, [("Read", {"file_path": "lib.py"}), ("Edit", EDIT)] if working else [])


def messages(request: Json, steps: list[tuple[str, Json]]) -> Iterator[Json]:
    """Anthropic's stream for the next of these tool calls, or for the end of the turn."""
    done = json.dumps(request["messages"]).count('"tool_result"')
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"m{done}", "role": "assistant", "model": request["model"], "content": []}
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": "Done."}
    if calls := request.get("tools") and steps[done:]:
        block = {"type": "tool_use", "id": f"call{done}", "name": calls[0][0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(calls[0][1])}
    yield {"type": "message_start", "message": {**message, "type": "message", "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def responses(request: Json, working: bool) -> Iterator[Json]:
    """Codex is asked to run a shell command, which shows that its commands can start."""
    arguments = json.dumps({"cmd": f"cat > lib.py <<'END'\ndef fee(weight):\n{NEW}END"})
    return items(request, {"name": "exec_command", "arguments": arguments} if working else None)


def items(request: Json, call: Json | None) -> Iterator[Json]:
    """OpenAI's stream for one tool call, and then for the end of the turn."""
    text = [{"type": "output_text", "text": "Done."}]
    item: Json = {"type": "message", "role": "assistant", "content": text}
    if call and "function_call_output" not in json.dumps(request["input"]):
        item = {"type": "function_call", **call}
    yield {"type": "response.created", "response": {"id": "r"}}
    yield {"type": "response.output_item.done", "item": {**item, "id": "i", "call_id": "c"}}
    yield {"type": "response.completed", "response": {"id": "r"}}


def gemini(request: Json, working: bool) -> Iterator[Json]:
    part: Json = {"text": "Done."}
    if working and "functionResponse" not in json.dumps(request["contents"]):
        part = {"functionCall": {"name": "replace", "args": {**EDIT, "instruction": "Shorten."}}}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def chat(request: Json, working: bool) -> Json:
    """Aider takes the whole file from a model that it does not know."""
    text = f"lib.py\n```\ndef fee(weight):\n{NEW}```\n" if working else "Ready."
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    return {"id": "c", "model": request["model"], "choices": [{**choice, "finish_reason": "stop"}]}


class Model(BaseHTTPRequestHandler):
    streams: ClassVar = {"/messages": anthropic, "/responses": responses, "GenerateContent": gemini}

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        request, working = json.loads(body), b"so that it is simpler" in body
        stream = next((each for word, each in self.streams.items() if word in self.path), None)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if stream else "application/json")
        self.end_headers()
        for event in stream(request, working) if stream else ():
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if not stream:
            self.wfile.write(json.dumps(chat(request, working)).encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Quiet."""


def pointed_at(url: str) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The variables, and each preset's arguments, that send every request to our server."""
    variables = {key: "" for preset in PRESETS.values() for key in (*preset.keys, *preset.optional)}
    variables |= dict.fromkeys(
        ("ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"), "a-made-up-key"
    )
    variables |= {"ANTHROPIC_BASE_URL": url, "GOOGLE_GEMINI_BASE_URL": url}
    provider = f'{{name="local", base_url="{url}/v1", env_key="CODEX_API_KEY"}}'
    return variables | {"OPENAI_API_BASE": f"{url}/v1"}, {
        "codex": [
            "-m",
            "local",
            "-c",
            "model_provider=local",
            "-c",
            f"model_providers.local={provider}",
        ],
        "gemini": ["--model", "gemini-2.5-pro"],
        "aider": ["--model", "openai/local"],
    }


def outcome(repo: Path, preset: str, arguments: list[str]) -> str:
    agents = [{"preset": preset, "scope": "module", "arguments": arguments, "timeout": 300}]
    settings = Settings.model_validate({"python": sys.executable, "agents": agents})
    clone = open_clone(repo)
    version = Version(base=clone.fetch("HEAD"))
    target = open_target(clone, version.base, settings)
    baseline = measure_baseline(target, version)
    contest = forge.hold_contest(target, version, Unit(path="lib.py"), Spec(), baseline)
    if not contest.ranked:
        return f"FAILED: {[each.detail for each in contest.refused] or 'it changed nothing'}"
    (tried,) = forge.try_agents(target, version)
    where = "in bubblewrap" if target.confined else "unconfined"
    return f"FAILED: {tried.failure}" if tried.failure else f"made a candidate {where}"


def main() -> int:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    variables, arguments = pointed_at(f"http://127.0.0.1:{server.server_port}")
    for name, value in variables.items():
        os.environ.update({name: value}) if value else os.environ.pop(name, None)
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OUROBOROS_HOME"], repo = f"{scratch}/home", Path(scratch, "repo")
        repo.mkdir()
        for name, text in FILES.items():
            (repo / name).write_text(text)
        git = ["git", "-C", str(repo), "-c", "user.name=Bench", "-c", "user.email=bench@localhost"]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
            subprocess.run([*git, *command], check=True)
        for preset in sys.argv[1:] or PRESETS:
            told = "not run, as it is not installed"
            if find_program(preset):
                told = outcome(repo, preset, arguments.get(preset, []))
            failures += told.startswith("FAILED")
            print(f"{preset}: {told}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
