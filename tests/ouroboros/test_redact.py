import base64
from urllib.parse import quote

import pytest

from ouroboros import redact as module
from ouroboros.redact import MASK, redact
from ouroboros.settings import load_settings

SECRET = "Zq7/wé+4Lx\\90pTr2vKe8Ys1"
SETTINGS = """
sandbox.env = ["SHOP_PIN", "DJANGO_SETTINGS_MODULE", "SHOP_DB"]
agents = [{name = "a", kind = "command", command = ["a"], env = ["AGENT_LOGIN"]}]
"""


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_concealed", set())
    (tmp_path / "ouroboros.toml").write_text(SETTINGS)
    load_settings(tmp_path)


@pytest.mark.parametrize("name", ["SHOP_PIN", "AGENT_LOGIN"])
def test_a_variable_that_settings_name_is_masked_in_every_spelling(name, monkeypatch):
    monkeypatch.setenv(name, SECRET)
    encoded = base64.b64encode(SECRET.encode()).decode().rstrip("=")
    for spelling in (SECRET, ascii(SECRET)[1:-1], quote(SECRET, safe=""), encoded, SECRET[:-1]):
        assert redact(f"test_it[{spelling}]") == f"test_it[{MASK}]"
    assert redact(f"{SECRET[:12]}...{SECRET[-12:]}") == f"{MASK}...{MASK}"


def test_an_address_loses_its_password_and_plain_values_stay(monkeypatch):
    monkeypatch.setenv("SHOP_DB", "postgresql://shop:h4nter2x@localhost/shop")
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "shop.settings")
    monkeypatch.setenv("NOT_NAMED", "ordinary")
    text = "ordinary shop.settings: localhost refused "
    assert redact(f"{text}h4nter2x") == text + MASK
