"""The geometry of line charts, which templates/parts.html draws as inline SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

WIDTH, HEIGHT = 400, 220  # of the plotting area, in pixels
TICKS = 5  # at most this many steps along an axis

Point = tuple[float, float]


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    colour: int = 0  # a place in the stylesheet's palette
    dashed: bool = False


@dataclass(frozen=True)
class Chart:
    """Series and ticks in pixels, with y downward."""

    title: str
    x_label: str
    series: Sequence[Series]
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[tuple[float, str]]
    width: int = WIDTH
    height: int = HEIGHT


def line_chart(title: str, x_label: str, series: Sequence[Series], even_steps: bool = False) -> Chart:
    """Lay out series on axes from zero. `even_steps` sets the x values evenly apart, as suits growing sizes."""
    xs = sorted({x for line in series for x, _ in line.points})
    x_ticks = xs if even_steps else _round_ticks(max(xs, default=0))
    y_ticks = _round_ticks(max((y for line in series for _, y in line.points), default=0))

    def across(x: float) -> float:
        return round(WIDTH * (xs.index(x) / max(1, len(xs) - 1) if even_steps else x / x_ticks[-1]), 1)

    def down(y: float) -> float:
        return round(HEIGHT * (1 - y / y_ticks[-1]), 1)

    return Chart(
        title,
        x_label,
        [replace(line, points=[(across(x), down(y)) for x, y in line.points]) for line in series],
        [(across(x), f"{x:,.10g}") for x in x_ticks],
        [(down(y), f"{y:,.10g}") for y in y_ticks],
    )


def _round_ticks(highest: float) -> list[float]:
    highest = highest or 1
    unit = 10 ** math.floor(math.log10(highest / TICKS))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * TICKS >= highest)
    return [step * i for i in range(math.ceil(highest / step) + 1)]
