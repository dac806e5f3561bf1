"""Reports as a browser shows them."""

from xml.etree import ElementTree

from markdown_it import MarkdownIt

from ouroboros.report import markdown


def rendered(blocks):
    return parsed(markdown.render(blocks))


def parsed(text):
    """With tables, and with raw HTML let through, as in the UI."""
    parser = MarkdownIt("commonmark", {"html": True}).enable(["table", "strikethrough"])
    parser.validateLink = lambda _: True
    html = parser.render(text)
    return ElementTree.fromstring(f"<page>{html.replace('<br>', '<br/>')}</page>")


def tags(page):
    return {element.tag for element in page.iter()} - {"page"}


def cells(page):
    return [
        [" ".join(map(str.strip, cell.itertext())) for cell in row]
        for row in page.iterfind(".//tbody/tr")
    ]
