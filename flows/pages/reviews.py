"""The self-check and the assessment, as tables."""

from ouroboros.ledger.serving import Assessed, SelfChecked, Trend
from ouroboros.report.blocks import Prose, Table
from ouroboros.report.sections import checks


def self_check(checked: SelfChecked) -> list[Table]:
    errors = [(share.name, str(share)) for share in checked.errors]
    times = [(t.name, str(t.count), f"{t.median:.3f}", f"{t.worst:.3f}") for t in checked.times]
    return [
        checks("Health", checked.checks),
        Table("Error rates of the last day", ("what", "how many"), errors),
        Table("Response times, in seconds", ("what", "times", "median", "worst"), times),
    ]


def assessment(assessed: Assessed) -> list[Table]:
    weakest = [
        (each.share.name, str(each.share), Prose(each.suggestion)) for each in assessed.weakest
    ]
    trends = [_trend(trend) for trend in assessed.trends]
    return [
        Table("The weakest points", ("point", "this week", "suggestion"), weakest),
        Table("Trends", ("figure", "the week before", "this week", "change"), trends),
    ]


def _trend(trend: Trend) -> tuple[str, ...]:
    before, now = trend.before, trend.now
    change = "" if before is None or now is None else f"{round(now - before, 2):+,.12g}"
    return trend.name, _figure(before), _figure(now), change


def _figure(value: float | None) -> str:
    return "not measured" if value is None else f"{round(value, 2):,.12g}"
