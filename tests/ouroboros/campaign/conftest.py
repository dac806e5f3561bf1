import pytest

from ouroboros.ledger import open_ledger


@pytest.fixture
def ledger(tmp_path):
    return open_ledger(tmp_path)
