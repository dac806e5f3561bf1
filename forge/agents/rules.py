"""The default agent: our catalogue of LibCST rules, applied until nothing improves."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import libcst as cst

from forge.agents.agent import Proposal, Turn
from forge.agents.steps import RewriteStep, propose_steps
from forge.brief import Brief
from forge.document import Excerpt
from forge.rules import catalogue
from forge.syntax.nodes import code_of
from forge.syntax.rule import Rule
from forge.syntax.scope import Surroundings
from forge.syntax.site import Site, sites_of
from forge.taste.style import Style


def propose(brief: Brief, turn: Turn) -> Proposal | None:
    known = (*catalogue(), *turn.skills.rules)
    rules = in_order(rule for rule in known if rule.name not in turn.settings.skip)
    return propose_steps(brief, turn, functools.partial(steps, rules, turn.critic.style))


def in_order(rules: Iterable[Rule]) -> list[Rule]:
    return sorted(rules, key=lambda rule: (rule.order, rule.name))


def steps(
    rules: Sequence[Rule], style: Style, excerpt: Excerpt, code: str
) -> Iterator[RewriteStep]:
    try:
        module = cst.parse_module(code)
        if module.code != code:  # LibCST loses some form feeds
            return
        around = Surroundings.of(excerpt.file_with(excerpt.code))
        room = not excerpt.indent and not excerpt.above.removesuffix("\n").rpartition("\n")[2]
        words = around.words | {*re.findall(r"\w+", code)}
        around = replace(around, words=words, has_room_above=room)
        sites = list(sites_of(module, around, style))
    except (cst.ParserSyntaxError, RecursionError):
        return
    for rule in rules:
        for site in sites:
            if (rewritten := rule.rewrite(site)) is not None:
                make = functools.partial(site.code_with, rewritten)
                yield RewriteStep(rule.name, rule.summary, _place(site), make, rule.least_gain)


def _place(site: Site) -> tuple[object, ...]:
    return site.column, *map(code_of, (site.statement, *site.rest[:2]))
