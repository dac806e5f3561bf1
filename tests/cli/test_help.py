import typer

from cli.help import GROUPS
from cli.main import app, invoke


def test_help_lists_every_command_once_and_whole_with_the_everyday_ones_first(capsys):
    listed = " ".join(GROUPS.values()).split()
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)
    assert invoke(["--help"]) == 0
    text = capsys.readouterr().out
    assert text.index("Everyday:\n  verify") < text.index("start-over")
    assert "...\n" not in text.partition("Everyday")[2]
