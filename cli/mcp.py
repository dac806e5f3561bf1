"""`ouroboros mcp`: `verify` as a tool for coding agents, over standard input and output.

Each verdict is the command itself in a child process, so that nothing it prints reaches the
protocol, and ending it ends all that it started. A call that would outlast a client's patience
answers `running`. The child goes on, and the next call about the same change waits for it again.
"""

import asyncio
import contextlib
import json
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import anyio
import typer
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from cli.common import HERE, Config, Repo
from cli.verify import open_change, seconds_of
from cli.verify_agents import NEXT_STEPS, RUNNING, Outcome, outcome_of
from ouroboros.errors import CannotRun

DESCRIPTION = (
    "Find out whether a refactoring of Python code keeps its behaviour. It runs the old and the new"
    " version on the tests' calls and on thousands of varied ones. Call it after each refactoring,"
    " and follow `next_step`."
)
Wait = Annotated[str, typer.Option(metavar="TIME", help="Answer `running` after this long.")]
Base = Annotated[str | None, Field(description="The commit before the change. Default: HEAD.")]
Candidate = Annotated[str | None, Field(description="The commit after. Default: the working tree.")]
Calls = Annotated[str | None, Field(description="Python statements to run on both versions.")]


def mcp(repo: Repo = HERE, config: Config = None, wait: Wait = "50s") -> None:
    """It ends when its client does."""
    tool = _Tool(repo.absolute(), config and config.absolute(), seconds_of(wait))

    @contextlib.asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await tool.end_run()

    server = MCPServer("ouroboros", lifespan=lifespan)
    server.tool(description=DESCRIPTION)(tool.verify)
    server.run()


class _Run:
    """One `ouroboros verify`."""

    def __init__(self, key: object, arguments: Sequence[str], calls: str | None) -> None:
        self.key, self.progress = key, ["Starting"]
        self.report = asyncio.create_task(self._run(arguments, calls))

    async def _run(self, arguments: Sequence[str], calls: str | None) -> dict[str, Any]:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".py") as file:
            print(calls or "", file=file, flush=True)
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "cli", "verify", "--json", *arguments),
                *(("--inputs", file.name) if calls else ()),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
            )
            assert process.stdout and process.stderr
            try:
                output, _ = await asyncio.gather(
                    process.stdout.read(), self._listen(process.stderr)
                )
            finally:
                with contextlib.suppress(ProcessLookupError):
                    process.terminate()
                await process.wait()
        report: dict[str, Any] = json.loads(output or "{}")
        if "verdict" not in report:
            raise ToolError(f"{report.get('error', self.progress[-1])} {report.get('fix', '')}")
        return report

    async def _listen(self, lines: asyncio.StreamReader) -> None:
        async for line in lines:
            self.progress.append(line.decode(errors="replace").strip())


class _Tool:
    def __init__(self, repo: Path, config: Path | None, patience: float) -> None:
        self.repo, self.config, self.patience = repo, config, patience
        self._run: _Run | None = None
        self._turn = anyio.Lock()

    async def verify(
        self, context: Context, base: Base = None, candidate: Candidate = None, calls: Calls = None
    ) -> Outcome:
        with anyio.move_on_after(self.patience) as limit:
            async with self._turn:
                run = await self._run_for(base, candidate, calls)
                try:
                    await _follow(run, context)
                except asyncio.CancelledError:
                    if not limit.cancel_called:
                        await self.end_run()
                    raise
                self._run = None
                return outcome_of(run.report.result())
        doing = self._run.progress[-1] if self._run else "Starting"
        return Outcome(verdict=RUNNING, reason=doing, next_step=NEXT_STEPS[RUNNING])

    async def end_run(self) -> None:
        run, self._run = self._run, None
        if run:
            run.report.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([run.report])

    async def _run_for(self, base: str | None, candidate: str | None, calls: str | None) -> _Run:
        """The one that is under way, unless the code has changed since it began."""
        try:
            *_, change = await anyio.to_thread.run_sync(
                open_change, self.repo, self.config, base, candidate, False
            )
        except CannotRun as error:
            raise ToolError(str(error)) from None
        key = change.challenger.key, calls
        if self._run is None or self._run.key != key:
            await self.end_run()
            options = {"base": base, "candidate": candidate, "config": self.config}
            given = [f"--{name}={value}" for name, value in options.items() if value]
            self._run = _Run(key, [*given, str(self.repo)], calls)
        return self._run


async def _follow(run: _Run, context: Context) -> None:
    told = 0
    while not run.report.done():
        if told < len(run.progress):
            told = len(run.progress)
            await context.report_progress(told, message=run.progress[-1])
        await asyncio.wait([run.report], timeout=0.2)
