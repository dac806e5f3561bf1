import pytest

from mirror import write_spec
from mirror.documents import stale_pages
from mirror.linker import describe
from mirror.snapshot import of_working_tree
from ouroboros.errors import CannotRun
from ouroboros.records import Baseline

CART = '''
    """The cart. <script>alert(1)</script> of __init__."""
    def add(cart, item):
        """Put an item in."""
        if item is None:
            raise ValueError
        cart.append(item)
'''
SMALL = {"shop/__init__.py": "", "shop/cart.py": CART}
MANY = "".join(f"def f{number}(): pass\n" for number in range(600))
NOTE = "<!-- notes -->\n## Mine\nAsk Zoë first.\n<!-- /notes -->"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def add_note(file, heading, note=NOTE):
    file.write_text(file.read_text().replace(f"{heading}\n", f"{heading}\n\n{note}\n"))


def test_the_page_shows_purpose_interface_invariants_and_effects(spec_of, out):
    write_spec(spec_of(SMALL), out)
    page = (out / "SPEC.md").read_text()
    assert "```mermaid" in page
    assert r"The cart. &lt;script>alert(1)&lt;/script> of \_\_init\_\_." in page
    assert "- `add(cart, item)`: Put an item in. *Effects:* changes `cart`." in page
    assert "  - Raises `ValueError` if `item is None`." in page


def test_the_overview_counts_only_the_gaps_that_were_read(folder, out):
    folder.write({"shop.py": "def total(prices):\n    return sum(prices)\n"})
    spec = describe(of_working_tree(folder.path), Baseline(passing=()))
    assert {gap.basis for gap in spec.gaps} == {"read", "observed"}
    write_spec(spec, out)
    assert "Undocumented: 1. Each module" in (out / "SPEC.md").read_text()


def test_it_goes_stale_with_the_design_and_not_with_the_wording(spec_of, out):
    assert stale_pages(spec_of(SMALL), out) == ["SPEC.md"]
    write_spec(spec_of(SMALL), out)
    reworded = CART.replace("cart.append(item)", "for x in [item]:\n            cart.insert(9, x)")
    assert stale_pages(spec_of({"shop/cart.py": f"\n\n    # Moved down.{reworded}"}), out) == []
    assert stale_pages(spec_of({"shop/cart.py": CART.replace("item)", "item, n)")}), out)


def test_notes_follow_their_heading_across_pages_and_outlive_it(spec_of, out):
    write_spec(spec := spec_of(SMALL), out)
    add_note(out / "SPEC.md", "### `shop.cart`")
    assert stale_pages(spec, out) == []
    noted = (out / "SPEC.md").read_text()
    write_spec(spec, out)
    assert (out / "SPEC.md").read_text() == noted

    write_spec(spec_of({"big/many.py": MANY}), out)
    assert NOTE in (out / "spec/shop.md").read_text()
    assert "(spec/big.md)" in (out / "SPEC.md").read_text()

    write_spec(spec := spec_of({"shop/cart.py": None}), out)
    assert "Ask Zoë first." in (out / "SPEC.md").read_text()
    assert not (out / "spec/shop.md").exists()
    assert stale_pages(spec, out) == []

    write_spec(spec_of({**SMALL, "big/many.py": None}), out)
    assert (out / "SPEC.md").read_text() == noted


@pytest.mark.parametrize(
    "note", ["<!-- notes -->\nMine", "Mine\n<!-- /notes -->", f"<!-- notes -->\nMine\n{NOTE}"]
)
def test_unpaired_marks_stop_the_writing(spec_of, out, note):
    write_spec(spec := spec_of(SMALL), out)
    add_note(out / "SPEC.md", "## Architecture", note)
    with pytest.raises(CannotRun, match="do not pair up"):
        write_spec(spec, out)
    assert note in (out / "SPEC.md").read_text()


@pytest.mark.parametrize("name", ["SPEC.md", "spec.json", "spec/big.md"])
def test_a_file_that_we_did_not_write_is_left_alone(spec_of, out, name):
    (out / "spec").mkdir(parents=True)
    (out / name).write_text('{"openapi": "3.1"}')
    with pytest.raises(CannotRun, match="not written by Ouroboros"):
        write_spec(spec_of({**SMALL, "big/many.py": MANY}), out)
    assert [file.read_text() for file in out.rglob("*.*")] == ['{"openapi": "3.1"}']


def test_an_out_that_is_a_file_is_explained(spec_of, out):
    out.write_text("Mine")
    with pytest.raises(CannotRun, match="Cannot write"):
        write_spec(spec_of(SMALL), out)
