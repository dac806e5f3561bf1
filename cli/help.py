"""The list of commands in `--help`, by what people come to do."""

from typing import Any

from typer.core import TyperGroup

GROUPS = {
    "Everyday": "verify run status show rollback stop resume",
    "Getting started": "demo init doctor",
    "Deciding what goes live": "review approve reject revert gates waive hands-off deliver answer",
    "Looking back": "ui history failures note proof",
    "Running unattended": "serve deploy job service record drill",
    "Reading the code": "mirror search",
    "Choosing who rewrites": "agents skills strategy",
    "Backup and recovery": "export import start-over",
}
WORDS = (
    "A cycle is one run. It keeps the rewrites that it can show to be safe on the branch "
    "ouroboros/live, and never touches your checkout. `ouroboros COMMAND --help` says more."
)


class Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(n.ljust(width), self._summary(n)) for n in names.split()])

    def _summary(self, name: str) -> str:
        """Its first sentence, which Typer would cut short."""
        return " ".join((self.commands[name].help or "").split()).partition(". ")[0].rstrip(".")
