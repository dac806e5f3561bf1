import textwrap

import pytest

from forge.parts.unions import measured
from forge.syntax.merging import merged
from forge.taste.style import read_style
from ouroboros.records import Size, Unit
from ouroboros.records.spec import Span
from ouroboros.syntax import source
from ouroboros.syntax.repeats import blocks_of, repeats

RUN = """\
project = " ".join(filter(lambda word: word[0] != "+", words))
if not project:
    raise ValueError("no project")
labels = [word for word in words if word[0] == "+"]
if len(labels) > {most}:
    raise ValueError("too many")
"""


def twice(run, first="words", indent=""):
    body = textwrap.indent(run, "    ")
    code = f"def start({first}):\n{body}    return project\n\n\ndef add({first}):\n{body}"
    return textwrap.indent(f"{code}    return labels\n", indent)


@pytest.fixture
def merge(tmp_path):
    def run(text):
        (repeat,) = repeats({"a.py": blocks_of(source.functions(source.parse(text)))})
        places = [
            Span(unit=Unit(path="a.py", qualname=each.qualname), lines=(each.first, each.last))
            for each in repeat.passages
        ]
        return merged(text, text, places, read_style(tmp_path, "a.py", text))

    return run


def test_the_helper_returns_what_any_of_the_functions_needs(merge):
    run = RUN.format(most=3)
    helper = textwrap.indent(f"{run}return project, labels\n", "    ")
    calls = twice("project, labels = _project_and_labels(words)\n")
    assert merge(twice(run)) == f"def _project_and_labels(words):\n{helper}\n\n{calls}"


def test_a_run_that_uses_self_becomes_a_method(merge):
    text = "class Log:\n    most = 1\n\n" + twice(
        RUN.format(most="self.most"), "self, words", "    "
    )
    scope = {}
    exec(new := merge(text), scope)
    assert new.count("project, labels = self._project_and_labels(words)") == 2
    assert (scope["Log"]().start(["a", "+b"]), scope["Log"]().add(["a", "+b"])) == ("a", ["+b"])


@pytest.mark.parametrize(
    "text",
    [
        twice(RUN.format(most=3)).replace("project", "x").replace("labels", "y"),
        twice(RUN.format(most=3), first="words: list[str]"),
        twice(RUN.format(most=3).replace('raise ValueError("no project")', "return")).replace(
            'raise ValueError("too many")', "yield"
        ),
    ],
    ids=["no name", "no hint for the result", "it leaves the function"],
)
def test_what_cannot_be_merged_well_is_left(merge, text):
    assert merge(text) == text


def test_a_gain_has_no_more_lines_than_the_file_loses():
    before = b"def f(a):\n    b = a + 1\n    c = b * 2\n    return c\n"

    def gain(body):
        return measured({"a.py": b"def f(a):\n" + body}, lambda path: before)[1]

    assert gain(b"    return (a + 1) * 2\n") == Size(sloc=2)
    assert gain(b"    return (\n        a + 1) * 2\n") == Size(sloc=1)
    assert gain(b"    return (\n        (a + 1)\n        * 2\n    )\n") == Size(sloc=-1)
