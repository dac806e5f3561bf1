import subprocess
import sys

import pytest

from cli.commands import COMMANDS, GROUPS
from cli.main import invoke


def test_help_lists_every_command_once_and_whole_with_the_everyday_ones_first(capsys):
    assert sum(map(len, GROUPS.values())) == len(COMMANDS)
    assert invoke(["--help"]) == 0
    text = capsys.readouterr().out
    assert text.index("Everyday:\n  verify") < text.index("start-over")
    assert "...\n" not in text.partition("Everyday")[2]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_loads_and_has_help_of_its_own(name, capsys):
    assert invoke([name, "--help"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert f"Usage: ouroboros {name} " in text and COMMANDS[name].summary in text
    assert "--json" in text or "Commands:" in text
    assert "--tell" not in text


def test_loading_a_command_does_not_import_prefect():
    """Its settings, such as that it reports nothing, must be in place before that."""
    script = (
        "import sys; from cli.commands import COMMANDS, load\n"
        "for name in COMMANDS: load(name); assert 'prefect' not in sys.modules, name"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
