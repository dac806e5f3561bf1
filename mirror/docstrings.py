"""Docstrings, and what they start by saying."""

import ast
import re

from mirror.markdown import cut
from ouroboros.syntax.source import FunctionNode

_BOILERPLATE = re.compile(r"(?i)copyright|\(c\)|licen[sc]e|.*\n[=~-]{3,}$|[\W_]*$|\.\. |>>>")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)\.(?= [A-Z`])|(?= >>> | :param | :rtype:)")
_SPHINX = re.compile(r":[\w:]+:(?=`)|^:returns?: | <[\w.]+>(?=`)")


def documentation(node: ast.Module | ast.ClassDef | FunctionNode) -> dict[str, str]:
    """The summary is the first sentence past any title or licence; of a module, the paragraph."""
    # A lone surrogate cannot be written as JSON.
    docstring = (ast.get_docstring(node) or "").encode(errors="backslashreplace").decode()
    told = (each for each in docstring.split("\n\n") if not _BOILERPLATE.match(each.strip()))
    summary = _SPHINX.sub("", " ".join(next(told, "").split()))
    if not isinstance(node, ast.Module) and (end := _SENTENCE_END.search(summary)):
        summary = summary[: end.end()]
    return {"docstring": docstring, "summary": cut(summary, 300)}
