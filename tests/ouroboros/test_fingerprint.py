import json
import subprocess
import sys

from ouroboros.fingerprint import fingerprint_of


def test_only_what_can_be_imported_tells_environments_apart(tmp_path):
    checkout, sibling, seen = tmp_path / "shop", tmp_path / "sibling", []
    for name in ("one", "two"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / name], check=True)
        (packages,) = (tmp_path / name).glob("lib/*/site-packages")
        (packages / "dep.py").write_text("x = 1")
        seen.append(fingerprint_of(tmp_path / name / "bin/python", checkout))

    def changes(file, text):
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        seen.append(fingerprint_of(tmp_path / "two/bin/python", checkout))
        return seen[-1] != seen[-2]

    assert seen[0] == seen[1]
    assert changes(packages / "dep.py", "x = 2")
    assert not changes(packages / "__pycache__/dep.pyc", "")
    assert not changes(packages / "shop.pth", str(checkout))
    assert not changes(checkout / "lib.py", "x = 1")
    origin = json.dumps({"url": sibling.as_uri(), "dir_info": {"editable": True}})
    assert changes(packages / "sibling-1.0.dist-info/direct_url.json", origin)
    assert changes(sibling / "code.py", "x = 1")
    assert changes(sibling / "rates/__init__.py", "")
    assert changes(sibling / "rates/table.json", "[1]")
    assert changes(sibling / "rates/table.json", "[2]")
