import pytest

from ouroboros.ledger import open_ledger


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("OUROBOROS_LEDGER", request.getfixturevalue("postgres"))
    return request.param


@pytest.fixture
def ledger(database, tmp_path):
    opened = open_ledger(tmp_path)
    assert opened.engine.name == database
    return opened
