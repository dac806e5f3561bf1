"""Running a skill's own examples."""

import functools
import textwrap
from collections.abc import Callable, Mapping, Sequence

from forge.agents import skill
from forge.agents.rules import in_order, steps
from forge.agents.steps import take_steps
from forge.brief import Brief
from forge.document import Document, Excerpt, diff_of, functions_in
from forge.skills.guard import Broken, bounded
from forge.skills.skill import Agent
from forge.syntax.rule import Rule
from forge.taste.style import Style
from ouroboros.records import Unit
from ouroboros.syntax import source


def run_examples(made: Rule | Agent, helpers: Sequence[Rule] = ()) -> None:
    """A rule works beside its `helpers`, the rules that it requires. Raises `Broken`."""
    _check_fields(made)
    apply: Callable[[str], str] = (
        functools.partial(applied, in_order([made, *helpers]))
        if isinstance(made, Rule)
        else functools.partial(_answered, made)
    )
    examples = [*made.fires.items(), *((code, code) for code in made.holds)]
    for number, (before, after) in enumerate(examples, 1):
        try:
            got = bounded(functools.partial(apply, tidy(before)))
        except Broken as error:
            raise Broken(f"example {number}: {error}") from None
        if got == tidy(before) and number <= len(made.fires):
            why = (
                ": a step must lower the score, and keep comments" if isinstance(made, Rule) else ""
            )
            raise Broken(f"example {number} is left as it was{why}")
        if got != tidy(after):
            lines = diff_of("", tidy(after), got).splitlines()[3:]
            raise Broken("\n".join((f"example {number} differs from what is expected:", *lines)))


def tidy(code: str) -> str:
    return textwrap.dedent(code).strip("\n") + "\n"


def applied(rules: Sequence[Rule], text: str, style: Style | None = None) -> str:
    """The text, once the rules have done all that they can to its first function."""
    excerpt = Excerpt.of(text, _first_function(text))
    offered = functools.partial(steps, rules, style or Style())
    return excerpt.file_with(take_steps(excerpt, offered, lambda before, after: True)[0])


def _answered(agent: Agent, text: str) -> str:
    unit = Unit(path="example.py", qualname=_first_function(text))
    return skill.rewritten(agent, Brief(unit, Document(text.encode()))) or text


def _first_function(text: str) -> str:
    try:
        return next(iter(functions_in(text)))
    except (source.Unreadable, StopIteration):
        raise Broken("it is not a valid function") from None


def _check_fields(made: Rule | Agent) -> None:
    fires, holds = made.fires, made.holds
    listed = isinstance(fires, Mapping) and isinstance(holds, list | tuple)
    if not listed or not all(isinstance(code, str) for code in (*fires, *fires.values(), *holds)):
        raise Broken("`fires` must map code to code, and `holds` must be a list of code")
    if not (isinstance(made.summary, str) and made.summary.strip() and callable(made.rewrite)):
        raise Broken("`summary` must be a phrase, and `rewrite` a function")
    if isinstance(made, Rule):
        if not fires:
            raise Broken("a rule needs an example in `fires`")
        numbers = isinstance(made.order, int) and isinstance(made.least_gain, int)
        if not numbers or made.least_gain < 1:  # or two rules could undo each other for ever
            raise Broken("`order` must be an integer, and `least_gain` 1 or more")
