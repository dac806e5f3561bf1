"""What a version of Ouroboros offers to programs, as a set of lines for each kind of thing.

At a release, run this with that version's interpreter, and keep the output beside it:

    python -P tests/released/surface.py > tests/released/VERSION.json
"""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

from cli.commands import LoadedOnUse, load
from cli.main import app, invoke
from flows.engine.server import server_for_cycle
from ouroboros.settings import Settings

LIB = """\
def can_ship(weight, paid):
    if paid:
        if weight > 0:
            return True
    return False
"""
SLIPPED = LIB.replace("> 0", "!= 0")
TESTS = """\
from lib import can_ship

def test_can_ship():
    assert [can_ship(1, True), can_ship(0, True), can_ship(1, False)] == [True, False, False]
"""
SETTINGS = 'crucible.executions = 200\nagents = [{name = "rules", kind = "rules"}]\n'
# In order, at the root of a small project whose branch `slip` changes its behaviour.
TOUR = (
    *("doctor", "verify --base main --candidate slip"),
    *("mirror --out {out}", "mirror --out {out} --check", "search ship"),
    *("run", "mirror --diff main ouroboros/live", "status", "history", "history --cycle 1"),
    *("show {id}", "show lib.py::can_ship", "proof 1", "note", "drill", "gates", "deliver"),
    *("agents", "strategy", "strategy compare 1 1", "skills", "skills check"),
    *("job self-check", "waive 30 --for 1d --reason outage", "waive 30 --withdraw"),
    *("hands-off lib.py", "stop", "status", "run", "resume", "hands-off lib.py --release"),
    *("rollback", "failures", "export {out}/ledger.zip", "revert nothing"),
)
# The keys inside these are data: the fields of any ledger entry, and the names of targets.
OPAQUE = {"entry", "targets"}


def commands(command=None, label="ouroboros"):
    command = command or typer.main.get_command(app)
    yield label
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        words = [f"argument {arguments.index(each)}"] if each in arguments else each.opts
        takes = 0 if getattr(each, "is_flag", False) else each.nargs
        yield from (f"{label} {word}, with {takes} values" for word in words)
        if each.required:
            yield f"{label} needs {words[0]}"
    for name, inner in getattr(command, "commands", {}).items():
        loaded = load(name) if isinstance(inner, LoadedOnUse) else inner
        yield from commands(loaded, f"{label} {name}")


def settings():
    """Each key, with the types and the choices that it takes."""
    schema = Settings.model_json_schema()
    return _keys_of(schema, "", schema)


def _keys_of(schema, label, root):
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    choices = schema.get("enum") or ([schema["const"]] if "const" in schema else ())
    yield from (f"{label} = {choice}" for choice in choices)
    if "type" in schema:
        yield f"{label}: {schema['type']}"
    yield from (f"{label} needs {key}" for key in schema.get("required", ()))
    for key, inner in schema.get("properties", {}).items():
        yield from _keys_of(inner, f"{label}.{key}".lstrip("."), root)
    for inner in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from _keys_of(inner, label, root)


def answers(folder, python):
    """The exit status of each command of the tour, and the keys of its JSON."""
    (repo := folder / "shop").mkdir()
    own = f"python = {json.dumps(str(python))}\n{SETTINGS}"
    for name, text in {"lib.py": LIB, "test_lib.py": TESTS, "ouroboros.toml": own}.items():
        (repo / name).write_text(text)
    git = ["git", "-C", repo, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in ("init -qb main", "add --all", "commit -qm Start", "switch -qc slip"):
        subprocess.run([*git, *words.split()], check=True)
    (repo / "lib.py").write_text(SLIPPED)
    for words in ("commit -qam Slip", "switch -q main"):
        subprocess.run([*git, *words.split()], check=True)
    given = {"out": folder / "out"}
    for step, command in enumerate(TOUR, 1):
        with contextlib.chdir(repo), contextlib.redirect_stdout(io.StringIO()) as output:
            status = invoke([word.format(**given) for word in (*command.split(), "--json")])
        answer = json.loads(output.getvalue() or "null")
        if command == "run":
            given.setdefault("id", answer["rewrites"] and answer["rewrites"][0]["id"])
        yield f"{step}. {command} exits with {status}"
        yield from (f"{step}. {command}: {key}" for key in _paths(answer))


def _paths(value):
    if isinstance(value, list):
        return {path for each in value for path in _paths(each)}
    if isinstance(value, dict):
        inner = value.keys() - OPAQUE
        return {*value, *(f"{key}.{path}" for key in inner for path in _paths(value[key]))}
    return set()


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OUROBOROS_HOME"] = f"{folder}/home"
        with server_for_cycle() as server:  # inside which Prefect can be imported
            server.wait_until_ready()
            surface = {
                "commands": {*commands()},
                "settings": {*settings()},
                "answers": {*answers(Path(folder), sys.executable)},
            }
    print(json.dumps({kind: sorted(lines) for kind, lines in surface.items()}, indent=0))


if __name__ == "__main__":
    main()
