import json
from dataclasses import dataclass

import pytest
from typer.testing import CliRunner

from cli.main import app
from mirror.linker import describe
from mirror.snapshot import of_working_tree
from tests.conftest import Project


@pytest.fixture
def folder(tmp_path):
    """Sources that git does not know."""
    project = Project(tmp_path / "café project", python=None)
    project.path.mkdir()
    return project


@pytest.fixture
def spec_of(folder):
    def make(files):
        folder.write(files)
        return describe(of_working_tree(folder.path))

    return make


@pytest.fixture
def functions_of(spec_of):
    return lambda files: {f.unit.qualname: f for f in spec_of(files).functions()}


@dataclass
class Ran:
    status: int
    text: str

    @property
    def json(self):
        return json.loads(self.text)


@pytest.fixture
def command():
    def run(*args):
        done = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
        return Ran(done.exit_code, done.stdout)

    return run
