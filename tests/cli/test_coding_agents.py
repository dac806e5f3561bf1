"""`verify` in a coding agent's loop: through the SDK's own client, and as a Stop hook."""

import json
import os
import subprocess
import sys
import zlib

import anyio
import psutil
import pytest
from mcp import Client, StdioServerParameters

from tests.processes import picked

RARE = zlib.crc32(b"open sesame")
BEFORE = f"""
import zlib

def toll(word: str):
    if zlib.crc32(word.encode(errors="replace")) == {RARE}:
        return 0
    return len(word)
"""
TEST = "from subject import toll\ndef test_toll():\n    assert toll('ab') == 2\n"


@pytest.fixture
def project(make_project, python):
    settings = f"python = '{python}'\ncrucible.executions = 200"
    return make_project({"subject.py": BEFORE, "test_it.py": TEST, "ouroboros.toml": settings})


def client_for(project, *options):
    arguments = ["-m", "cli", "mcp", str(project.path), *options]
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ}))


def test_an_agent_settles_an_open_question_with_its_own_calls(project):
    project.write({"subject.py": BEFORE.replace("return 0", "return 1")})
    progress = []

    async def hear(done, total, message):
        progress.append(message)

    async def converse():
        async with client_for(project, "--wait", "0.5s") as client:

            async def verify(**arguments):
                while True:
                    result = await client.call_tool("verify", arguments, progress_callback=hear)
                    verdicts.append(result.structured_content["verdict"])
                    if verdicts[-1] != "running":
                        return result.structured_content

            assert (await client.call_tool("verify", {"base": "nowhere"})).is_error
            first = await verify()
            return first, await verify(calls=f"{first['draft']}\ntoll('open sesame')")

    verdicts = []
    first, second = anyio.run(converse)
    assert first["verdict"] == "unproven" and "return 1" in first["draft"]
    assert "running" in verdicts and any("1 test passed" in each for each in progress)
    assert second["verdict"] == "diverged"
    assert "open sesame" in second["problems"][0]["counterexample"]["test"]


def test_a_cancelled_call_leaves_no_process(project):
    project.commit({"test_slow.py": "import time\ndef test_slow():\n    time.sleep(300)"})
    project.write({"subject.py": BEFORE.replace("return 0", "return 1")})

    def running(word):
        children = psutil.Process().children(recursive=True)
        return picked(children, lambda each: word in each.cmdline())

    async def converse():
        async with client_for(project) as client:
            async with anyio.create_task_group() as calls:
                calls.start_soon(client.call_tool, "verify", {})
                while not (started := running("pytest")):
                    await anyio.sleep(0.1)
                started += running("verify")
                calls.cancel_scope.cancel()
            _, alive = await anyio.to_thread.run_sync(psutil.wait_procs, started, 60)
            assert not alive and (await client.list_tools()).tools

    anyio.run(converse)


def test_the_stop_hook_sends_the_agent_back_once_and_never_blocks_on_our_failure(project):
    def hook(**event):
        command = [sys.executable, "-m", "cli", "verify", "--format", "stop-hook"]
        given = json.dumps({"cwd": str(project.path), **event})
        return json.loads(subprocess.check_output(command, input=given, text=True))

    assert hook() == {}
    project.write({"subject.py": BEFORE.replace("len(word)", "len(word.strip())")})
    answer = hook()
    assert answer["decision"] == "block" and "toll(" in answer["reason"]
    assert hook(stop_hook_active=True) == {}
    assert hook(cwd=str(project.path.parent)).keys() == {"systemMessage"}
