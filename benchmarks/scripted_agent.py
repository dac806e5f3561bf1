"""Command agents of known quality, for learning.py.

    python scripted_agent.py poor | costly

`poor` drops a guard from the unit. `costly` spends CPU, as a local model would, and then offers
ruff's fixes, which are mostly sound and gain less than the rules.
"""

import ast
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from slips import slips

THINKING_SECONDS = 3


def poor(text: str) -> str:
    found = (new for kind, _, new in slips(ast.parse(text).body[0]) if kind == "dropped guard")
    return next((f"{ast.unparse(new)}\n" for new in found), text)


def costly(text: str) -> str:
    while time.process_time() < THINKING_SECONDS:
        pass
    ruff = Path(sys.executable).with_name("ruff"), "check", "--isolated", "--no-cache"
    options = "--select=SIM,C4,RET,PIE,PERF", "--fix-only", "--unsafe-fixes", "-"
    return subprocess.check_output([*ruff, *options], input=text, text=True)


def main() -> None:
    rewrite = {"poor": poor, "costly": costly}[sys.argv[1]]
    path, qualname = os.environ["OUROBOROS_UNIT"].split("::")
    lines = Path(path).read_text().splitlines(keepends=True)
    node = ast.parse("".join(lines))
    for name in qualname.split("."):
        node = next(child for child in node.body if getattr(child, "name", "") == name)
    span = slice(node.lineno - 1, node.end_lineno)
    new = rewrite(textwrap.dedent("".join(lines[span])))
    lines[span] = [textwrap.indent(new, " " * node.col_offset)]
    Path(path).write_text("".join(lines))


if __name__ == "__main__":
    main()
