from types import SimpleNamespace

import pytest

from handoff.history.merge import Conflict
from handoff.history.patch import Patch

OLD = (
    "import os\n\n\ndef _h(x):\n    return x\n\n\ndef f():\n    return 1\ndef g():\n    return 2\n"
)


def changed(*pairs, text=OLD):
    for old, new in pairs:
        text = text.replace(old, new)
    return text


def combine(ours, theirs, encode=str.encode):
    clone = SimpleNamespace(read=lambda version, path: encode(ours))
    return Patch({"m.py": encode(OLD)}, {"m.py": encode(theirs)}).rebased(clone, None).get("m.py")


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("    ", "\t").encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n# é\x85\f\n{text}".rstrip().encode("latin-1"),
    ],
)
def test_neighbours_combine_byte_for_byte(encode):
    one, two = ("return 1", "return 10"), ("return 2", "return 20")
    assert combine(changed(one), changed(two), encode) == encode(changed(one, two))


@pytest.mark.parametrize("second", ["re", "sys"])
def test_imports_added_at_one_place_combine(second):
    ours = changed(("import os\n", "import os\nimport re\n"), ("return 1", "return re"))
    theirs = changed(("import os\n", f"import os\nimport {second}\n"), ("2", second))
    merged = combine(ours, theirs).decode()
    assert merged.count("import re\n") == merged.count(f"import {second}\n") == 1
    assert "return re\ndef g" in merged and merged.endswith(f"return {second}\n")


@pytest.mark.parametrize(
    ("ours", "theirs", "why"),
    [
        (changed(("def _h", "_T = 1\ndef _h")), OLD + "_T = 2\n", "both change `_T`"),
        (changed(("_h(x)", "_h(x, y)")), changed(("return 2", "return _h(2)")), "alters `_h`"),
        (changed(("import os\n", "")), changed(("return 2", "return os.sep")), "alters `os`"),
        (changed(("import os", "from math import pow")), changed(("2", "pow(2, 2)")), "`pow`"),
        (changed(("return 1", "return 3")), changed(("return 1", "return 4")), "both change `f`"),
        ("def broken(:\n", changed(("return 1", "return 4")), "does not parse"),
    ],
)
def test_changes_that_depend_on_each_other_do_not_combine(ours, theirs, why):
    with pytest.raises(Conflict, match=why):
        combine(ours, theirs)


def test_a_change_that_is_already_there_gives_no_edit():
    one = ("return 1", "return 10")
    assert combine(changed(one, ("return 2", "return 20")), changed(one)) is None


def test_a_helper_that_changed_with_its_caller_is_not_relied_on_from_another_file():
    moved = changed(("return x", "return x + 1"), ("return 1", "return _h(0)"))
    first = Patch({"m.py": OLD.encode()}, {"m.py": moved.encode()})
    second = Patch(
        {"n.py": b"def k():\n    return 0\n"}, {"n.py": b"def k():\n    return m._h(0)\n"}
    )
    with pytest.raises(Conflict, match="_h"):
        second.require_independent(first)
