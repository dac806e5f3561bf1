"""SLOC and complexity over the campaign, as a picture that needs nothing from outside."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby

from ouroboros import clock
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Surveyed
from ouroboros.report.blocks import Block, Paragraph, Picture, Section, Table

Point = tuple[float, int]
"""A day of the campaign, and the value from then on."""

MEASURES = {"sloc": "SLOC", "cognitive": "Cognitive complexity", "excess": "Excess complexity"}
COLOURS = ("#2563eb", "#059669", "#d97706")
WIDTH, LEFT, RIGHT, PANEL, PLOT = 600, 60, 570, 140, 76


def progress(ledger: Ledger, day_zero: date) -> list[Block]:
    surveys = [next(same) for _, same in groupby(ledger.all(Surveyed), lambda each: each.size)]
    if not surveys:
        return []
    start = min(datetime.combine(day_zero, time(), UTC), surveys[0].at)
    days = [(survey.at - start) / timedelta(days=1) for survey in surveys]
    today = (clock.now() - start) / timedelta(days=1)
    series = {
        title: [(day, getattr(s.size, name)) for day, s in zip(days, surveys, strict=True)]
        for name, title in MEASURES.items()
    }
    picture = Picture("SLOC and complexity by day", chart(series, int(max(today, *days)) + 1))
    rows = [(title, p[0][1], p[-1][1], f"{p[-1][1] - p[0][1]:+}") for title, p in series.items()]
    figures = Table("", ("measure", "at first", "now", "change"), rows)
    note = Paragraph("People's commits count too.")
    return [Section("Live, over the campaign", [picture, figures, note])]


def chart(series: dict[str, list[Point]], last_day: int) -> str:
    """A panel for each series, as their scales differ. On white, to suit either theme."""
    panels = (
        f'<g transform="translate(0 {place * PANEL})">{_panel(*each, colour, last_day)}</g>'
        for place, (each, colour) in enumerate(zip(series.items(), COLOURS, strict=False))
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{len(series) * PANEL}" '
        'font-family="sans-serif" font-size="12" fill="#374151">'
        f'<rect width="100%" height="100%" rx="8" fill="white"/>{"".join(panels)}</svg>'
    )


def _panel(title: str, points: Sequence[Point], colour: str, last_day: int) -> str:
    low, high = min(value for _, value in points), max(value for _, value in points)

    def x(day: float) -> str:
        return f"{LEFT + (RIGHT - LEFT) * day / last_day:.1f}"

    def y(value: int) -> str:
        return f"{36 + PLOT * ((high - value) / (high - low) if high > low else 0.5):.1f}"

    steps = "".join(f"H{x(day)}V{y(value)}" for day, value in points[1:])
    line = f"M{x(points[0][0])} {y(points[0][1])}{steps}H{RIGHT}"
    levels = (
        f'<path d="M{LEFT} {y(value)}H{RIGHT}" stroke="#e5e7eb"/>'
        f'<text x="{LEFT - 8}" y="{y(value)}" dy="4" text-anchor="end">{value:,}</text>'
        for value in sorted({low, high})
    )
    ticks = (
        f'<text x="{x(day)}" y="{PLOT + 54}" text-anchor="middle">day {day}</text>'
        for day in range(0, last_day + 1, -(-last_day // 8))
    )
    return (
        f'<text x="{LEFT}" y="22" font-weight="bold" fill="{colour}">{title}</text>'
        f"{''.join(levels)}{''.join(ticks)}"
        f'<path d="{line}" fill="none" stroke="{colour}" stroke-width="2.5"/>'
    )
