import marshal
import sqlite3

import pytest

from mirror import reader
from mirror.facts import File
from ouroboros.errors import CannotRun

GOOD = "def f(x):\n    return x or 1\n"


def test_syntax_newer_than_the_interpreter_is_read(functions_of):
    code = """
        import time
        type Pair[T] = tuple[T, T]
        class Box[T = int]:
            def get[U: str](self, d: U) -> U:
                try:
                    return f"{d["key"]} {time.time():>{d["width"]}}"
                except KeyError, IndexError:
                    return t"{helper(d)}"
        def helper(d): pass
    """
    method = functions_of({"m.py": code})["Box.get"]
    assert (method.signature, method.decorators) == ("[U: str](self, d: U) -> U", ())
    assert (method.lines, method.calls) == ((4, 8), ("m.py::helper",))
    assert [effect.kind for effect in method.effects] == ["clock"]


def test_bad_files_are_reported_against_a_limit_and_the_rest_goes_on(folder, spec_of):
    (folder.path / "link.py").symlink_to("nowhere")
    spec = spec_of(
        {
            "good.py": GOOD,
            "broken.py": "def f(:\n",
            "binary.py": b"\x00\xff\xfe",
            "huge.py": "x = 1\n" * 400_000,
            "deep.py": "x = " + " + ".join(["y"] * 600),
            "deeper.py": "x = " + "(" * 5000 + ")" * 5000,
            "chained.py": "x = y" + ".z()" * 300,
            "new_and_deep.py": "type X = int\nx = " + "[" * 5000 + "]" * 5000,
        }
    )
    assert [module.name for module in spec.modules] == ["good"]
    assert len(spec.skipped) == 8
    assert spec.skipped["broken.py"].startswith("does not parse")
    assert spec.skipped["huge.py"] == "is larger than 2,000,000 bytes"
    for name in ("deep.py", "deeper.py", "chained.py"):
        assert spec.skipped[name] == "is nested more than 150 levels deep"


def test_a_link_is_described_only_if_it_stays_inside_and_is_never_a_hotspot(folder, spec_of):
    (folder.path.parent / "outside.py").write_text(GOOD)
    (folder.path / "out.py").symlink_to("../outside.py")
    (folder.path / "alias.py").symlink_to("real.py")
    spec = spec_of({"real.py": GOOD})
    assert ([m.name for m in spec.modules], list(spec.skipped)) == (["alias", "real"], ["out.py"])
    assert [hotspot.unit.path for hotspot in spec.hotspots] == ["real.py"]


def test_encodings_and_line_endings(spec_of):
    spec = spec_of(
        {
            "latin.py": b'# coding: latin-1\r\n"""Caf\xe9."""\r\n',
            "marked.py": b'\xef\xbb\xbf"""Marked."""\n',
            "surrogate.py": b'"""Half \\ud800."""\ndef f(x="\\ud800"): pass\n',
        }
    )
    assert [module.summary for module in spec.modules] == ["Café.", "Marked.", "Half \\ud800."]
    assert spec.model_dump_json()


def test_the_target_is_never_imported(folder, spec_of):
    proof = folder.path / "ran"
    assert spec_of({"m.py": f"open({str(proof)!r}, 'w')"}).modules[0].effects[0].kind == "files"
    assert not proof.exists()


def test_workers_read_what_one_process_does_even_beside_a_package_named_mirror(folder, monkeypatch):
    folder.write({"mirror/__init__.py": "raise SystemExit(9)"})
    monkeypatch.chdir(folder.path)
    files = [File(f"m{n}.py", f"m{n}", GOOD.encode() * n) for n in range(1, 4)]

    def read():
        found = reader.read_files(files)
        return {
            path: each | {"bodies": marshal.loads(each["bodies"])} for path, each in found.items()
        }

    alone = read()
    monkeypatch.setattr(reader, "WORKER_BYTES", 1)
    assert read() == alone


def test_only_a_changed_file_is_read_again(spec_of, home):
    def cached():
        (file,) = home.glob("targets/*/mirror/facts.sqlite")
        query = "SELECT rowid, subject FROM entries WHERE subject LIKE '%.py'"
        return sqlite3.connect(file).execute(query).fetchall()

    spec_of({"a.py": "import b\ndef g(): b.f()", "b.py": GOOD})
    before = cached()
    spec = spec_of({"b.py": "def f(): print()"})
    assert [path for _, path in set(cached()) - set(before)] == ["b.py"]
    assert spec.modules[0].functions[0].effects[0].kind == "console"


def test_a_cached_module_follows_changes_in_the_names_that_it_uses(functions_of):
    files = {
        "user.py": "import front\ndef use(a, b): front.tool(a, b)",
        "front.py": "from back import *",
        "back.py": "",
    }
    assert functions_of(files)["use"].unknown_calls == ("front.tool()",)
    assert functions_of({"back.py": "def tool(x, y): x.clear()"})["use"].effects[0].cause == "a"
    assert functions_of({"back.py": "def tool(y, x): x.clear()"})["use"].effects[0].cause == "b"
    assert functions_of({"back.py": None})["use"].calls == ()


def test_a_damaged_cache_costs_only_time(spec_of, home):
    first = spec_of({"a.py": GOOD})
    (file,) = home.glob("targets/*/mirror/facts.sqlite")
    file.write_bytes(b"not a database" * 100)
    assert spec_of({}) == first


def test_two_modules_of_one_name_are_both_described(spec_of):
    spec = spec_of({"p/__init__.py": GOOD, "p.py": GOOD})
    assert [str(hotspot.unit) for hotspot in spec.hotspots] == ["p.py::f", "p/__init__.py::f"]


def test_a_folder_without_python_is_an_error(spec_of):
    with pytest.raises(CannotRun, match="Python"):
        spec_of({"README.md": "Hello"})
