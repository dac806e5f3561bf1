"""Imports modules, each in an interpreter that has loaded next to nothing. Run with `-m`.

pytest loads hundreds of modules, any of which can hide an import that was dropped.
"""

from __future__ import annotations

import os
import sys

# Nothing else is imported until the target has been: it would be taken for the target's import.
MOST_KEYS = 200


def main() -> None:
    with open(sys.argv.pop(), encoding="utf-8") as file:
        folder, path, django, wanted, ours = eval(file.read())  # json would load `re`
    sys.path += map(os.path.abspath, path)
    for name, chains in wanted:
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        try:
            _report(f"{folder}/report-{name}.json", name, chains, django, ours)
        finally:
            os._exit(0)


def _report(path: str, name: str, chains: list[str], django: str | None, ours: set[str]) -> None:
    output = os.open(f"{path}.output", os.O_RDWR | os.O_CREAT)
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    report: dict[str, object] = {}
    try:
        if django:
            os.environ["DJANGO_SETTINGS_MODULE"] = django
            __import__("django").setup()
        __import__(name)
    except BaseException as error:
        report["failure"] = f"{type(error).__name__}: {error}"
    else:
        report["modules"] = sorted(sys.modules)
        report["reached"] = [chain for chain in chains if _exists(sys.modules[name], chain)]
        report["tables"] = _tables(ours)
        sys.stdout.flush()
        report["effects"] = _effects(os.pread(output, 100_000, 0))
    import json

    with open(path, "w", encoding="utf-8") as file:
        json.dump(report, file)


def _exists(owner: object, chain: str) -> bool:
    """Follows modules only, as looking into anything else runs the target's code."""
    for part in chain.split("."):
        if not isinstance(owner, type(sys)):
            break
        if not hasattr(owner, part):
            return False
        owner = getattr(owner, part)
    return True


def _tables(packages: set[str]) -> dict[str, list[str]]:
    """The keys of the project's public dictionaries, and the items of its lists of names."""
    modules = [(name, m) for name, m in sys.modules.items() if name.partition(".")[0] in packages]
    return {
        f"{name}:{key}": [*map(repr, value)]
        for name, module in modules
        for key, value in vars(module).items()
        if key[0] != "_" and type(value) in (dict, list) and len(value) <= MOST_KEYS
        if all(type(each) in (str, int) for each in value)
    }


def _effects(output: bytes) -> dict[str, str]:
    from .observe.surroundings import process_state

    state = {**process_state(), "output": output}
    # Any module of the standard library may add to these, and the generators start anywhere.
    unsteady = ("random", "numpy.random", "exit handlers")
    return {key: repr(value) for key, value in state.items() if key not in unsteady}


if __name__ == "__main__":
    main()
