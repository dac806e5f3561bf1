import pytest

from ouroboros.redact import MASK, redact
from ouroboros.target.suite import run_suite

KEY = "q8Zt3Lw0Xn5Rb7Hd2Vm9"
IGNORED = {
    "app/local.py": f"""
        import logging
        SIGNING: str = "{KEY}"
        OLD = ["aa11bb22cc33", "dd44ee55ff66"]
        DATABASES = {{"default": {{"PASSWORD": "opensesame", "HOST": "localhost"}}}}
        PIN = 482913
        TOKEN_LIFETIME = 604800
        REGION = "eu2west1b"
    """,
    "app/prod.yaml": "mail:\n  login: correct horse battery  # ours\n  mode: production\n",
    "app/account.json": '{"blob": "line1Abc9\\nline2Def8", "retries": 100000}',
    "app/db.ini": "[db]\nurl = mysql://shop:h4nter2x@db/shop\n",
    "app/server.xml": "<db><password>x9y8z7w6</password><driver>org.h2.Driver</driver></db>",
    "app/licence": "Lic3nce7Text1\n",
    "app/_version.py": "__version__ = '1.2.dev3+g1a2b3c4d'\n",
    "app.egg-info/scm_version.json": '{"node": "g1a2b3c4d5e6f7a8b9c0d"}\n',
    "app.egg-info/scm_file_list.json": '{"files": [\n"app/translation/i18n.py"\n]}\n',
    "app/rows.csv": "id,name\nA1B2C3D4,ann\n",
}
SECRET = (
    *(KEY, "aa11bb22cc33", "dd44ee55ff66", "opensesame", "482913", "correct horse battery"),
    *("line1Abc9", "line2Def8", "h4nter2x", "x9y8z7w6", "Lic3nce7Text1"),
    *("tr4cked-v4lue", "n0t-c0mmitted", "gr4nted-v4lue", "T0kenInAWebh00kAddress"),
)
PLAIN = (
    "import logging localhost 604800 eu2west1b production 100000 org.h2.Driver changeme1x "
    "1.2.dev3+g1a2b3c4d 1a2b3c4d5e A1B2C3D4 postgres http://localhost:8000 app/translation/i18n.py"
)
TESTS = """
import pytest
from app.local import SIGNING

@pytest.mark.parametrize("key", [SIGNING])
def test_key(key):
    assert key
"""


@pytest.fixture
def opened(make_project, tmp_path):
    env = "export MAIL='tr4cked-v4lue'\nDB_PASSWORD=postgres\nSITE=http://localhost:8000\n"
    project = make_project(
        {
            ".gitignore": "\n".join(IGNORED),
            ".env": env,
            ".env.example": "API_KEY=changeme1x\n",
            "app/__init__.py": "REGION, DRIVER = 'eu2west1b', 'postgres'\n",
            "app/translation/i18n.py": "",
            "test_app.py": TESTS,
        }
    )
    hook = "HOOK=https://chat.example/T0kenInAWebh00kAddress\n"
    project.write({**IGNORED, ".env": f"MAIL=n0t-c0mmitted\n{hook}"})
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/shop.toml").write_text('login = "gr4nted-v4lue"')
    return project.open(sandbox={"read": [str(tmp_path / "etc")]})


def test_values_from_settings_files_are_masked_and_plain_ones_stay(opened):
    assert {secret: redact(secret) for secret in SECRET} == dict.fromkeys(SECRET, MASK)
    assert redact(PLAIN) == PLAIN
    for edited in (KEY.upper(), KEY[::-1], KEY[3:-3]):
        assert redact(f"<{edited}>") == f"<{MASK}>"
    assert redact(f"{KEY[:9]}!{KEY[11:]}") == f"{MASK}!{MASK}"


def test_a_tests_id_shows_the_name_of_a_secret(opened):
    target, version = opened
    with target.copy(version) as copy:
        assert run_suite(copy).outcomes == {"test_app.py::test_key[$SIGNING]": "passed"}
