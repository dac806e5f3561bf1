import pytest

from ouroboros.errors import CannotRun
from ouroboros.redact import redact
from ouroboros.settings import Settings, load_settings


def test_none_is_required(tmp_path):
    assert load_settings(tmp_path) == Settings()


def test_our_own_file_wins_over_pyproject(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.ouroboros]\nsources = ["a"]')
    assert load_settings(tmp_path).sources == ("a",)
    (tmp_path / "ouroboros.toml").write_text('sources = ["b"]')
    assert load_settings(tmp_path).sources == ("b",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "ouroboros.toml").write_bytes('sources = ["é"]\r\n'.encode(encoding))
    assert load_settings(tmp_path).sources == ("é",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pytest_arg = []", "Did you mean `pytest_args`"),
        ("network = true", "Did you mean `sandbox.network`"),
        ("sources = 'src'", "`sources`: Input should be a list"),
        ("[crucible]\nmutation_score = 80", "less than or equal to 1"),
        ("sources = [", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "ouroboros.toml").write_text(text)
    with pytest.raises(CannotRun, match=message):
        load_settings(tmp_path)


@pytest.mark.parametrize(
    "text",
    ["password='sesame99'", "{'api_key': 'sesame99'}", "db://me:sesame99@host", "Bearer sesame99"],
)
def test_what_looks_like_a_secret_is_masked(text):
    assert redact(text) == text.replace("sesame99", "[redacted]")
