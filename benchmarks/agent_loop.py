"""Have the real Claude Code and Codex call `verify`, against a model server on loopback.

    python benchmarks/agent_loop.py

The working tree holds a faulty rewrite. The server has each CLI call the MCP tool, and looks for
the counterexample in what the CLI sends next. For the Stop hook it only ends the turn. A CLI that
is not installed is reported as not run.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

from presets import FILES, Json, Model, items, messages, pointed_at
from projects import git

OUROBOROS = str(Path(sys.executable).with_name("ouroboros"))
TOOL = "mcp__ouroboros__verify"
heard: list[str] = []


def for_claude(request: Json, _: bool) -> Iterator[Json]:
    heard.append(json.dumps(request["messages"]))
    has_tool = any(each["name"] == TOOL for each in request.get("tools", ()))
    return messages(request, [(TOOL, {})] if has_tool else [])


def for_codex(request: Json, _: bool) -> Iterator[Json]:
    heard.append(json.dumps(request["input"]))
    return items(request, {"namespace": "mcp__ouroboros", "name": "verify", "arguments": "{}"})


class Caller(Model):
    streams: ClassVar = {"/messages": for_claude, "/responses": for_codex}


def commands(codex_arguments: list[str]) -> dict[str, list[str]]:
    servers = {"mcpServers": {"ouroboros": {"command": OUROBOROS, "args": ["mcp"]}}}
    hook = {"type": "command", "command": f"{OUROBOROS} verify --format stop-hook"}
    hooks = {"hooks": {"Stop": [{"hooks": [hook]}]}}
    options = 'args=["mcp"], required=true, default_tools_approval_mode="approve"'
    table = f'{{command="{OUROBOROS}", {options}}}'
    claude = ["claude", "--print", "Check the change."]
    return {
        "Claude Code, tool": [*claude, "--mcp-config", json.dumps(servers), "--allowedTools", TOOL],
        "Claude Code, Stop hook": [*claude, "--settings", json.dumps(hooks)],
        "Codex, tool": [
            *("codex", "exec", *codex_arguments),
            *("-c", f"mcp_servers.ouroboros={table}", "Check the change."),
        ],
    }


def faulty_project(repo: Path) -> None:
    repo.mkdir()
    for name, text in {**FILES, "ouroboros.toml": f"python = {sys.executable!r}"}.items():
        (repo / name).write_text(text)
    git(repo, "init")
    git(repo, "add", "--all")
    git(repo, "commit", "--message", "Start")
    (repo / "lib.py").write_text(FILES["lib.py"].replace(">", ">="))


def main() -> None:
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Caller) as server,
        tempfile.TemporaryDirectory() as home,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables, arguments = pointed_at(f"http://127.0.0.1:{server.server_port}")
        env = {**variables, "HOME": home, "PATH": os.environ["PATH"]}
        env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "ENABLE_TOOL_SEARCH": "false"}
        faulty_project(repo := Path(home, "shop"))
        quiet = ["-c", "analytics.enabled=false", "-c", "features.plugins=false"]
        for name, command in commands([*arguments["codex"], *quiet]).items():
            if not shutil.which(command[0]):
                print(f"{name}: not run, as it is not installed")
                continue
            heard.clear()
            done = subprocess.run(
                command, cwd=repo, env=env, input="", capture_output=True, text=True, timeout=300
            )
            if told := sum("fee(20)" in each for each in heard):
                print(f"{name}: the counterexample reached the model in {told} request(s)")
            else:
                print(f"{name}: FAILED\n{done.stdout[-800:]}{done.stderr[-800:]}")
        server.shutdown()


if __name__ == "__main__":
    main()
