"""Calling a skill's code, which may raise, exit or never return."""

import logging
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import TypeVar

from forge.syntax.rule import Rule
from forge.syntax.site import Rewritten, Site
from ouroboros.redact import redact

log = logging.getLogger(__name__)

T = TypeVar("T")

PATIENCE = 30.0
"""Seconds for an import, an example, or a rule at one site."""


class Broken(Exception):
    """The message says what the skill did."""


def bounded(call: Callable[[], T], seconds: float | None = None) -> T:
    """A thread cannot be ended, so one that hangs is left behind until the process exits."""
    answer, seconds = Future[T](), seconds or PATIENCE

    def run() -> None:
        try:
            answer.set_result(call())
        except Broken as error:
            answer.set_exception(error)
        except BaseException as error:
            answer.set_exception(Broken(_described(error)))

    threading.Thread(target=run, daemon=True).start()
    try:
        return answer.result(seconds)
    except TimeoutError:
        raise Broken(f"it did not answer in {seconds:.3g} s") from None


def guarded(rule: Rule) -> Rule:
    """The same rule, except that it stops firing once it has failed, and the others go on."""
    failed = threading.Event()

    def attempt(site: Site) -> Rewritten | None:
        if (rewritten := rule.rewrite(site)) is not None:
            site.code_with(rewritten)  # raises if these are not statements
        return rewritten

    def rewrite(site: Site) -> Rewritten | None:
        try:
            return None if failed.is_set() else bounded(lambda: attempt(site))
        except Broken as error:
            failed.set()
            log.warning("The skill %s is set aside: %s", rule.name, error)
            return None

    return replace(rule, rewrite=rewrite)


def _described(error: BaseException) -> str:
    last = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if isinstance(error, SyntaxError) else f" ({last.filename}, line {last.lineno})"
    return redact(f"it raised {type(error).__name__}: {error}{where}")
