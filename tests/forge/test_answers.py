import json

import pytest

from forge.brief import Brief
from forge.document import Document
from forge.models.answers import answers_in
from forge.models.splice import spliced
from forge.models.wire import Reply
from forge.taste.style import Style
from ouroboros.records import Unit

CODE = "def f(x):\n    return {'a': x}\n"


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"code": CODE}),
        f'Sure: {{"code": "{CODE}"}}',
        f"<tool_call>{json.dumps({'name': 'p', 'arguments': {'code': CODE}})}</tool_call>",
        f"<code>\n```python\n{CODE}```\n</code>",
        f"<function=propose_rewrite><parameter=code>\n{CODE}</parameter></function>",
        f"Before:\n```py\ndef f(x): ...\n```\nAfter:\n```py\n{CODE}```",
        f"Perhaps <code>pass</code></think>\n```\n{CODE}```",
        CODE,
    ],
)
def test_the_code_is_found_in_each_form(text):
    assert next(answers_in(Reply(text, None, None, None))).code.strip() == CODE.strip()


def test_a_method_is_indented_and_what_it_needs_goes_above_its_class():
    before = "import os\n\n\nclass A:\n\tdef f(self):\n\t\treturn 1\n\n\tg = 2\n"
    answer = (
        "import os\nimport re\n_TABLE = {}\n"
        'def f(self):\n    return """a\n b"""\n\ndef _h(self):\n    return 2\nprint(f(None))\n'
    )
    brief = Brief(Unit(path="a.py", qualname="A.f"), Document(before.encode()))
    assert spliced(brief, answer, Style(indent="\t")) == (
        "import os\nimport re\n\n\n_TABLE = {}\n\n\nclass A:\n"
        '\tdef f(self):\n\t\treturn """a\n b"""\n\n\tdef _h(self):\n\t\treturn 2\n\n\tg = 2\n'
    )
