"""The catalogue: each module here has one `RULE`, and needs no other mention."""

import functools
import importlib
import pkgutil

from forge.syntax.rule import Rule


@functools.cache
def catalogue() -> tuple[Rule, ...]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    rules = (importlib.import_module(f"{__name__}.{name}").RULE for name in names)
    return tuple(sorted(rules, key=lambda rule: (rule.order, rule.name)))
