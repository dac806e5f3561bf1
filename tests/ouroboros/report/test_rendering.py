import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ouroboros.report import text
from ouroboros.report.blocks import Bullets, Code, Paragraph, Prose, Section, Table
from tests.ouroboros.report.pages import rendered, tags

PIECES = st.sampled_from(
    [*"<>|`*_#-[]()!&\\~$\n\r 1.é@a", "<b>", "```", "    ", "&lt;", "---", "@ann", "#12"]
)


def everywhere(words):
    inner = [Paragraph(words), Bullets([words]), Table("", ("a", "b"), [(words, "end")])]
    return rendered([Section(words, inner)])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(PIECES, max_size=12).map("".join).filter(str.strip))
def test_text_stays_text_in_markdown(words):
    page = everywhere(words)
    for place in ("h2", "p", "ul/li", "table/tbody/tr/td"):
        element = page.find(place)
        assert "".join(element.itertext()) == " ".join(words.split())
        assert {each.tag for each in element} <= {"code"}
    assert tags(rendered([Code(words)])) == {"pre", "code"}


@pytest.mark.parametrize("kind", [str, Prose])
@pytest.mark.parametrize("mention", ["@ann", "@org/team", "#12", "org/repo#3", "GH-7", "!4"])
def test_a_mention_or_a_reference_is_set_as_code(mention, kind):
    """GitHub and Gitea link what is outside of code, after Markdown's escapes are gone."""
    page = everywhere(kind(f"Fixes {mention}, at last"))
    assert [each.text for each in page.iter("code")] == [mention] * 4


def test_what_has_no_content_has_no_title():
    blocks = [Section("Promoted", [Table("Gates"), Code("", title="Diff")]), Paragraph("Done.")]
    assert text.render(blocks) == "Done."
    assert tags(rendered(blocks)) == {"p"}


def test_no_text_can_steer_a_terminal():
    blocks = [Section("a\x1b[2J", [Code("b\x07\r\nc"), Table(rows=[("d\x9b", "e\r")])])]
    assert text.render(blocks).split() == ["a?[2J", "b?", "c", "d?", "e?"]
