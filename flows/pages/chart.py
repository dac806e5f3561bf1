"""The gain over the campaign, as a picture that needs nothing from outside."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

from ouroboros import clock
from ouroboros.records import Size
from ouroboros.report.blocks import Block, Picture, Section

Point = tuple[float, int]
"""A day of the campaign, and the value from then on."""

MEASURES = {"sloc": "Lines saved", "cognitive": "Cognitive complexity saved"}
COLOURS = ("#2563eb", "#059669")
WIDTH, LEFT, RIGHT, PANEL, PLOT = 600, 60, 570, 140, 76


def progress(history: Sequence[tuple[datetime, Size]], day_zero: date) -> list[Block]:
    if len(history) < 2:
        return []
    start = min(datetime.combine(day_zero, time(), UTC), history[0][0])
    gains = [((at - start) / timedelta(days=1), gain) for at, gain in history]
    today = (clock.now() - start) / timedelta(days=1)
    series = {
        f"{title}: {getattr(history[-1][1], name):,} now": [
            (day, getattr(gain, name)) for day, gain in gains
        ]
        for name, title in MEASURES.items()
    }
    last_day = int(max(today, *(day for day, _ in gains))) + 1
    return [Section("The gain over time", [Picture("; ".join(series), chart(series, last_day))])]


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
