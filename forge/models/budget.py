"""The ceilings on tokens and money, shared by all the contests of a cycle."""

import threading
import weakref

from ouroboros.records.contest import Usage
from ouroboros.settings.forge import ForgeSettings
from ouroboros.target import Target


class OverCeiling(Exception):
    """The message names the setting."""


class ModelBudget:
    """The most that a call can cost is set aside before it, so calls at once cannot overspend."""

    def __init__(self, ceilings: ForgeSettings, earlier_today: Usage) -> None:
        self._ceilings = ceilings
        self._earlier_today = earlier_today
        self._spent = Usage()
        self._reserved: list[Usage] = []
        self._lock = threading.Lock()

    def reserve(self, most: Usage) -> None:
        with self._lock:
            cycle = sum(self._reserved, self._spent + most)
            day = self._earlier_today + cycle
            totals = {
                "tokens_per_cycle": cycle.tokens,
                "tokens_per_day": day.tokens,
                "money_per_cycle": cycle.money,
                "money_per_day": day.money,
            }
            for name, total in totals.items():
                if total > (ceiling := getattr(self._ceilings, name)):
                    raise OverCeiling(f"the next call could pass `{name}` ({ceiling:g})")
            self._reserved.append(most)

    def settle(self, most: Usage, spent: Usage) -> None:
        with self._lock:
            self._reserved.remove(most)
            self._spent += spent

    def hear_of(self, today: Usage) -> None:
        """Take in the ledger's total for today, which may hold part of this cycle's."""
        with self._lock:
            known, spent = self._earlier_today, self._spent
            self._earlier_today = Usage(
                input_tokens=max(known.tokens, today.tokens - spent.tokens),
                money=max(known.money, today.money - spent.money),
            )


_budgets: dict[int, ModelBudget] = {}
_budgets_lock = threading.Lock()


def budget_of(target: Target, spent_today: Usage) -> ModelBudget:
    """A cycle opens its target once, so the budget lives as long as that object."""
    with _budgets_lock:
        if id(target) not in _budgets:
            _budgets[id(target)] = ModelBudget(target.settings.forge, spent_today)
            weakref.finalize(target, _budgets.pop, id(target))
        budget = _budgets[id(target)]
    budget.hear_of(spent_today)
    return budget
