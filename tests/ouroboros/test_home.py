import stat

import pytest

from ouroboros.errors import CannotRun
from ouroboros.home import home as find_home


@pytest.mark.parametrize("held", [None, [], ["ledger.db", "notes.txt"]])
def test_a_new_home_and_an_open_one_are_closed(held, tmp_path, monkeypatch):
    folder = tmp_path / "state/ouroboros"
    if held is not None:
        folder.mkdir(parents=True)
        folder.chmod(0o775)
        for name in held:
            (folder / name).touch()
    monkeypatch.setenv("OUROBOROS_HOME", str(folder))
    assert stat.S_IMODE(find_home().stat().st_mode) == 0o700


@pytest.mark.parametrize(("mode", "held"), [(0o1777, "ledger.db"), (0o755, "index.html")])
def test_a_folder_that_others_use_is_refused_and_left_open(mode, held, home):
    (home / held).touch()
    home.chmod(mode)
    with pytest.raises(CannotRun, match="has other uses"):
        find_home()
    assert stat.S_IMODE(home.stat().st_mode) == mode
