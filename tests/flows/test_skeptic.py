"""A model's rewrite that is not proved goes live only after that model has tried to break it."""

import json
import zlib

from tests.forge.test_models import fenced, prompt, serve  # noqa: F401

RARE = zlib.crc32(b"open sesame")
HEAD = "import zlib\n\n\n"
OLD = """\
def fee(code: str):
    total = 0
    for _ in code:
        total = total + 1
    is_valid = zlib.crc32(code.encode(errors="replace")) >= 0
    extra = int(is_valid)
    return total + extra
"""
CALLER = "\n\ndef bill(code: str):\n    return fee(code)\n"
SOUND = """\
def fee(code: str):
    return len(code) + int(zlib.crc32(code.encode(errors="replace")) >= 0)
"""
FAULTY = SOUND.replace("int(", "bool(").replace(">= 0", f"- {RARE}")
TEST = "from lib import fee\n\ndef test_fee():\n    assert (fee('ab'), fee('')) == (3, 1)\n"


def settings(server):
    return f"""
        crucible = {{ executions = 100, mutation_score = 0.3 }}
        cycle.rounds = 1
        [[agents]]
        name = "writer"
        kind = "model"
        models = [{{ model = "any", url = {json.dumps(server.model["url"])}, retries = 0 }}]
    """


def test_its_skeptics_calls_stop_a_faulty_rewrite(shop, direct, serve):  # noqa: F811
    project = shop({"lib.py": HEAD + OLD + CALLER, "test_lib.py": TEST})
    server = serve(
        fenced(FAULTY), fenced("fee.__code__.replace()\n"), fenced("fee('open sesame')\n")
    )
    report = direct(project, "run", "--only", "lib.py::fee", settings=settings(server))
    assert (report["status"], report["rewrites"]) == ("unchanged", [])
    assert "diverged" in json.dumps(report["rejected"])
    assert project.git("show", "ouroboros/live:lib.py").strip() == (HEAD + OLD + CALLER).strip()
    asked, again = prompt(server, 1), prompt(server, 2)
    assert len(server.requests) == 3 and "Rewrite `lib.py::fee`" not in asked
    assert all(part in asked for part in ("-    total = 0", "def bill(", "def test_fee("))
    assert "could not be used" in again and "could not be used" not in asked


def test_a_rewrite_waits_until_its_skeptic_can_be_asked(shop, direct, serve):  # noqa: F811
    project = shop({"lib.py": HEAD + OLD + CALLER, "test_lib.py": TEST})
    server = serve(fenced(SOUND), (503, b"busy"), fenced("fee('open sesame')\n"))

    def run():
        return direct(project, "run", "--only", "lib.py::fee", settings=settings(server))

    first = run()
    assert first["status"] == "unchanged" and "1 unit waiting for a skeptic" in first["reason"]
    assert run()["status"] == "promoted" and len(server.requests) == 3
    assert "a skeptic looked (writer)" in " ".join(
        project.git("log", "-1", "ouroboros/live").split()
    )
