"""A pytest plugin that selects tests and reports how each one ended."""

from __future__ import annotations

import os
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ..orders import FOLDER, ORDERS, REPORT, TREE, send_report, write

SELECTED = None if ORDERS.get("select") is None else set(ORDERS["select"])
FILES = {f"{TREE}/{test.split('::')[0]}" for test in SELECTED or ()}
ADDRESS = re.compile(r"0x[0-9a-f]{8,}")
outcomes: dict[str, str] = {}


def _secrets() -> list[tuple[str, str]]:
    """Each way in which pytest may spell a secret in an id, longest first, and its variable."""
    values = {name: os.environ.get(name) for name in ORDERS.get("secrets", ())}
    values = {**ORDERS.get("secrets_in_files", {}), **values}
    forms = (
        (form, f"${name}")
        for name, value in values.items()
        if value
        for form in (value, value.encode("unicode_escape").decode(), repr(os.fsencode(value))[2:-1])
    )
    return sorted(forms, key=lambda pair: -len(pair[0]))


SECRETS = _secrets()


def name_of(nodeid: str) -> str:
    """A test's id without what changes from one copy to the next, and without secrets."""
    for form, name in SECRETS:
        nodeid = nodeid.replace(form, name)
    return ADDRESS.sub("0x", nodeid.replace(ORDERS["scratch"], ""))


def family(name: str) -> str:
    """A test without its parameters, whose ids may come from a set and change with each run."""
    return name.partition("[")[0]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--ouroboros-parallel", action="store_true")


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, args: list[str]
) -> Generator[None, None, None]:
    """Only now is it known which plugins the suite has left on, and so which options exist."""
    options, ours = early_config.known_args_namespace, []
    if hasattr(options, "no_cov"):  # pytest-cov would take the tracer that the probe needs
        options.no_cov = True
        ours.append("--no-cov")
    if hasattr(options, "numprocesses"):
        ours.append(f"--numprocesses={'auto' if options.ouroboros_parallel else 0}")
    args += ours
    yield


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes() -> None:
    REPORT["parallel"] = True
    os.environ["OUROBOROS_ORDERS"] = FOLDER


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """Any other Python file is left to pytest, which imports it only if it may hold tests."""
    is_test = collection_path.name.startswith("test_") or collection_path.suffix != ".py"
    unwanted = is_test and str(collection_path) not in FILES
    return True if SELECTED is not None and unwanted and collection_path.is_file() else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if SELECTED is not None:
        names = [name_of(item.nodeid) for item in items]
        renamed = {family(name) for name in SELECTED.difference(names)}
        items[:] = [
            item for item, name in zip(items, names) if name in SELECTED or family(name) in renamed
        ]


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        outcomes[name_of(report.nodeid)] = f"failed: cannot be collected: {_message(report)}"


def pytest_runtest_logstart(nodeid: str) -> None:
    write("running", name_of(nodeid))


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    name = name_of(report.nodeid)
    if outcomes.get(name, "").startswith("failed"):
        return
    if report.failed:
        outcomes[name] = f"failed: {_message(report)}"
    elif hasattr(report, "context") and report.skipped:
        return  # one subtest
    elif report.skipped or hasattr(report, "wasxfail"):
        outcomes[name] = "skipped"
    elif report.when == "call":
        outcomes[name] = "passed"


@pytest.hookimpl(hookwrapper=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None, None, None]:
    yield
    if not hasattr(session.config, "workerinput"):
        REPORT["outcomes"] = outcomes
    send_report()


def _message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = str(report.longrepr).strip().splitlines() or [""]
    message = crash.message if crash else lines[-1].removeprefix("E ").strip()
    return name_of(str(message))[:1000]
