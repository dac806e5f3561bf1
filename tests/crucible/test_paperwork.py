"""Edits beside the sources pass only if the same program gets installed."""

import pytest

from crucible.change.packaging import Package
from crucible.change.paperwork import is_paperwork
from ouroboros.target.layout import Layout

PROJECT = (
    '[build-system]\n[project]\nname = "shop"\nrequires-python = ">=3.9"\ndependencies = [{}]\n'
)
LOCK = (
    '[[package]]\nname = "httpx"\nversion = "1"\ndependencies = [{{name = "h11"}}]\n'
    '[[package]]\nname = "h11"\nversion = "{}"\n[[package]]\nname = "ruff"\nversion = "{}"\n'
)


def passes(path, before, after, sources=("import httpx", "import httpx"), **others):
    def package(text, source):
        files = {"pyproject.toml": PROJECT.format('"httpx"'), **others, path: text}
        contents = {name: text.encode() for name, text in files.items() if text is not None}
        return Package(contents.get, lambda: [source.encode()])

    versions = package(before, sources[0]), package(after, sources[1])
    return is_paperwork(path, versions, Layout(("shop",), (".",)), ["httpx==1.5"])


@pytest.mark.parametrize(
    ("before", "after", "is_harmless"),
    [
        ('"httpx>=1"', '"httpx>=1.2"', True),
        ('"httpx>=1"', '"httpx>=2"', False),  # the tests never ran with that
        ('"httpx>=1.2"', '"httpx>=1"', False),
        ('"httpx>=1,<2"', '"httpx>=1"', False),
        ('"httpx"', '"httpx[http2]"', False),
        ('"httpx"', "", False),
        ('"httpx"', '"httpx", "ujson"', False),
        ('"httpx", "PyYAML"', '"httpx"', False),
        ("'tomli; python_version < \"3.9\"'", "", True),
        ("'tomli; python_version < \"3.11\"'", "", False),
    ],
)
def test_requirements(before, after, is_harmless):
    assert passes("pyproject.toml", PROJECT.format(before), PROJECT.format(after)) is is_harmless


def test_a_requirement_may_go_with_its_import():
    texts = "[options]\ninstall_requires =\n    six\n", "[options]\n[bdist_wheel]\nuniversal = 1\n"
    assert passes("setup.cfg", *texts, sources=("import six", "import os"))
    assert not passes("setup.cfg", *texts, sources=("import six", "from six import moves"))


@pytest.mark.parametrize(
    ("path", "form", "is_harmless"),
    [
        ("setup.cfg", "[metadata]\nurl = a:{}\n", True),
        ("setup.cfg", "[options.entry_points]\nurl = a:{}\n", False),
        ("setup.cfg", "[options.package_data]\nshop = {}.json\n", False),
        ("setup.py", "setup(author='{}', name='shop')", True),
        ("setup.py", "setup(packages=['{}'])", False),
        ("pyproject.toml", "[tool.refurb]\nignore = '{}'", True),
        ("pyproject.toml", "[tool.hatch.build]\nexclude = ['{}']", False),
        ("MANIFEST.in", "include {}.rst", True),
        ("MANIFEST.in", "include shop/{}.json", False),
        ("MANIFEST.in", "recursive-include shop *.{} *.pyi", False),
        ("pyproject.toml", "[tool.setuptools_scm]\nwrite_to = '{}'", False),
        ("pyproject.toml", "[build-system]\nrequires = ['{}']", False),
        ("requirements/runtime.txt", "httpx=={}", False),
        ("requirements/py39.txt", "pytest=={}", True),
        ("requirements/prod.txt", "httpx=={}", False),
        ("requirements.txt", "httpx=={}", False),
        ("scripts/release.py", "print('{}')", True),
        ("shop/test/test_cart.py", "{}", True),
        ("shop/test/client.py", "{}", False),
        ("config.yaml", "{}", False),
        ("pyproject.toml", "[tool.shop]\nurl = '{}'", False),
        ("pyproject.toml", "[tool.poetry]\nhomepage = '{}'", True),
        ("pyproject.toml", "[project.optional-dependencies]\ntesting = ['{}']", True),
        ("newsletter.py", "{}", False),
        ("noxfile.py", "{}", True),
        ("requirements-docs.txt", "{}", True),
        ("requirements-docker.txt", "{}", False),
    ],
)
def test_files(path, form, is_harmless):
    assert passes(path, form.format("b"), form.format("c")) is is_harmless


def test_an_application_may_run_its_scripts():
    assert not passes("scripts/nightly.py", "a", "b", **{"pyproject.toml": ""})
    assert not passes("scripts/start.sh", "a", "b", Dockerfile="FROM python")


def test_what_the_build_needs_is_no_paperwork():
    setup = {"setup.py": "from tools.meta import name\nsetup(long_description=read('README.rst'))"}
    assert passes("README.rst", "a", "b", **setup)
    assert not passes("README.rst", "a", None, **setup)
    assert not passes("tools/meta.py", "a", "b", **setup)
    assert not passes("requirements-dev.txt", "a", "b", Dockerfile="COPY requirements-dev.txt .")


def test_an_extra_for_testing_keeps_what_the_package_imports():
    form = "[project.optional-dependencies]\ntesting = [{}]"
    assert not passes("pyproject.toml", form.format("'httpx'"), form.format(""))


@pytest.mark.parametrize(("more", "oldest"), [("", (3, 11)), ("python_requires=OLDEST", (3, 0))])
def test_classifiers_count_only_where_no_python_is_required(more, oldest):
    text = f"setup(classifiers=['Programming Language :: Python :: 3.11'], {more})"
    assert Package({"setup.py": text.encode()}.get, list).oldest_python == oldest


def test_a_lock_file_may_move_only_what_the_program_does_not_need():
    assert passes("uv.lock", LOCK.format(1, 1), LOCK.format(1, 2))
    assert not passes("uv.lock", LOCK.format(1, 1), LOCK.format(2, 1))
    assert not passes("uv.lock", LOCK.format(1, 1), "version = 1")
