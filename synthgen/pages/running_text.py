"""Pages of running text: a letter with its notes, two columns, or an open book. Lengths are in x-heights.

The ranges in this file are the recipe.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator as Random

from synthgen.pages.hands import Hands
from synthgen.pages.sheet import Manner, Place, Sheet


@dataclass(frozen=True)
class Frame:
    """The part of a sheet that a column of text fills."""

    left: float
    top: float  # the first baseline
    right: float
    bottom: float
    pitch: float

    @property
    def width(self) -> float:
        return self.right - self.left


def sample_pitch(rng: Random) -> float:
    return rng.triangular(2.3, 3.6, 6) if rng.random() < 0.85 else rng.uniform(5, 9)


def letter(hands: Hands, x_height: float, rng: Random) -> Sheet:
    """One page, perhaps with notes, a printed head, a number, and a sliver of the facing page."""
    width, pitch = rng.triangular(32, 60, 115), sample_pitch(rng)
    is_excerpt = rng.random() < 0.12
    rows = rng.integers(1, 7) if is_excerpt else rng.integers(8, 24)
    has_notes = [not is_excerpt and rng.random() < share for share in (0.55, 0.2)]
    margins = [rng.uniform(11, 28) if wide else _narrow_margin(rng, is_excerpt) for wide in has_notes]
    slivers = [0.0, 0.0]
    if not is_excerpt and rng.random() < 0.4:
        slivers[rng.integers(2)] = rng.triangular(2, 4, min(22, 0.35 * width))
    top = 2 + _narrow_margin(rng, is_excerpt) if is_excerpt or rng.random() < 0.3 else rng.uniform(7, 20)
    left, bottom = slivers[0] + margins[0], top + min(rows * pitch, 100) - pitch + 0.1
    frame = Frame(left, top, left + width, bottom, pitch)
    size = frame.right + margins[1] + slivers[1], bottom + 1 + _narrow_margin(rng, is_excerpt)
    sheet, manner = Sheet(*size, x_height, rng), Manner.sample(hands.text, rng)
    levels = write_column(sheet, manner, frame, sheet.new_block("main"))
    for side, margin in enumerate(margins):
        if has_notes[side]:
            start = frame.right if side else frame.left - margin
            _notes(sheet, hands, manner, replace(frame, left=start, right=start + margin), levels, bool(side))
    write_head(sheet, hands, replace(frame, left=slivers[0] + 1, right=sheet.width - slivers[1] - 1))
    for side, sliver in enumerate(slivers):
        if sliver:
            _sliver(sheet, manner, frame, sheet.width - sliver if side else sliver, bool(side))
    return sheet


def spread(hands: Hands, x_height: float, rng: Random) -> Sheet:
    """Two facing pages, or two columns, whose lines may nearly meet."""
    width, pitch, has_fold = rng.uniform(34, 72), sample_pitch(rng), rng.random() < 0.7
    gutter = rng.triangular(0.6, 1.2, 11) if has_fold else rng.triangular(1.8, 2.5, 9)
    margin, top = rng.uniform(1, 10), rng.uniform(4, 14)
    bottom = top + min(pitch * rng.integers(7, 20), 75)
    sheet = Sheet(2 * (margin + width) + gutter, bottom + rng.uniform(2, 8), x_height, rng)
    manner = Manner.sample(hands.text, rng)
    if not has_fold and rng.random() < 0.5:
        words = manner.take(rng.uniform(0.4, 1.6) * width)
        sheet.write(words, manner, (sheet.width - manner.length(words)) / 2, top, sheet.new_block("main"))
        top += 1.5 * pitch
    for side, left in enumerate((margin, margin + width + gutter)):
        shift = rng.uniform(-0.3, 1) * pitch * (rng.random() < 0.6)
        frame = Frame(left, top + shift, left + width, bottom - side * rng.random() ** 4 * (bottom - top) / 2, pitch)
        write_column(sheet, replace(manner, angle=0.012 * rng.normal()), frame, sheet.new_block("main"))
        if has_fold:
            write_head(sheet, hands, frame)
    if has_fold:
        sheet.fold(sheet.width / 2)
    return sheet


def write_column(sheet: Sheet, manner: Manner, frame: Frame, place: Place | None) -> list[float]:
    """Fill a frame with paragraphs, and return the heights of their baselines."""
    rng, y = sheet.rng, frame.top
    levels: list[float] = []
    untidy, fading, is_justified = rng.random() ** 2, rng.random(), rng.random() < 0.6
    short_share, gap_share = rng.choice([0.05, 0.2, 0.6], p=[0.5, 0.42, 0.08]), rng.choice([0.02, 0.2], p=[0.7, 0.3])
    while y <= frame.bottom:
        start, end, advance, spare = frame.left + untidy * rng.uniform(0, 2.5), frame.right, frame.pitch, 0.0
        own = replace(
            manner.scaled(np.exp(0.06 * rng.normal())),
            angle=manner.angle + untidy * 0.012 * rng.normal(),
            strength=1 - 0.6 * fading * rng.random() ** 2,
        )
        if is_short := rng.random() < short_share:  # an indent, a paragraph's end, a date or a signature
            first, second = np.sort(rng.uniform(start, end, 2))
            start, end = [(first, end), (start, second), (first, second)][rng.integers(3)]
            if rng.random() < 0.3 and y + frame.pitch < frame.bottom:
                own = replace(own.scaled(rng.uniform(0.65, 1.8)), angle=0.04 * rng.normal())
                y, advance = y + frame.pitch / 2, 1.5 * frame.pitch
        elif levels and rng.random() < gap_share:  # a wide gap does not end a line
            spare = rng.uniform(1, 7)
        words = own.take(end - start - spare)
        if is_justified and not is_short and (filled := own.length(words) / (end - start - spare)) > 0.8:
            own = replace(own, stretch=own.stretch / filled)
        sheet.write(words, own, start, y, place, spare)
        levels.append(y)
        if frame.pitch > 3.3 and y + advance < frame.bottom and rng.random() < 0.04:  # words added between the lines
            small, x = own.scaled(rng.uniform(0.6, 0.85)), rng.uniform(frame.left, frame.right)
            sheet.write(small.take(min(rng.uniform(4, 20), frame.right - x)), small, x, y + 0.5 * advance, place)
        y += advance * (1 + 0.15 * untidy * rng.uniform(-1, 1) + (rng.random() < 0.04))
    return levels


def write_head(sheet: Sheet, hands: Hands, frame: Frame) -> None:
    """Put a page number and a printed head above a frame, where there is room."""
    rng, room = sheet.rng, frame.top - 3.5
    if room < 2.5:
        return
    is_left = rng.random() < 0.3
    if rng.random() < 0.55:
        manner = Manner(hands.figures, rng.uniform(0.7, 1.2), strength=rng.uniform(0.5, 1))
        words = manner.take(6, most=1)
        x = frame.left + rng.uniform(0, 2) if is_left else frame.right - manner.length(words) - rng.uniform(0, 2)
        sheet.write(words, manner, x, rng.uniform(2.5, min(room, 6)), sheet.new_block("other"))
    if room > 5 and rng.random() < 0.3:
        manner, place = Manner(hands.print, rng.uniform(0.6, 1.1), gap=0.9), sheet.new_block("other")
        centre = frame.left + frame.width * (0.5 if is_left or rng.random() < 0.5 else 0.27)
        for y in np.arange(rng.uniform(2.5, 4), room - 1, 3.2 * manner.size)[: rng.integers(1, 4)]:
            words = manner.take(frame.width * rng.uniform(0.2, 0.48))
            sheet.write(words, manner, centre - manner.length(words) / 2, y, place)


def _narrow_margin(rng: Random, is_tight: bool) -> float:
    return rng.uniform(0.3, 2.5) if is_tight or rng.random() < 0.25 else rng.uniform(2, 9)


def _notes(sheet: Sheet, hands: Hands, text: Manner, margin: Frame, levels: list[float], is_right: bool) -> None:
    """Write in a margin: along it, or beside the text's lines and often level with them."""
    rng = sheet.rng
    manner = text if rng.random() < 0.5 else Manner.sample(hands.notes, rng)
    manner = replace(manner.scaled(rng.triangular(0.6, 0.9, 1.1)), strength=rng.triangular(0.5, 1, 1))
    clear = rng.triangular(1, 2.5, 6)
    left, right = (margin.left + clear, margin.right - 1) if is_right else (margin.left + 1, margin.right - clear)
    if rng.random() < 0.08:
        x = margin.left + clear / 2 if is_right else right + clear / 2
        sheet.rule((x, 0), (x, sheet.height), 0.5)
    if rng.random() < 0.3:
        upward, place = rng.random() < 0.65, sheet.new_block("margin")
        manner = replace(manner, angle=(-1 if upward else 1) * np.pi / 2 + 0.02 * rng.normal())
        room = (sheet.height - 4) * rng.uniform(0.35, 1)
        start = 2 + rng.uniform(0, sheet.height - 4 - room) + upward * room
        columns = np.arange(left + 1.5, right - 1.5, max(0.85 * margin.pitch, 2.8) * manner.size)[: rng.integers(1, 5)]
        for x in columns if upward else columns[::-1]:
            sheet.write(manner.take(room * rng.uniform(0.7, 1)), manner, x, start, place)
        return
    free = 0.0
    for level in np.sort(rng.choice(levels, min(int(rng.integers(1, 5)), len(levels)), replace=False)):
        if level < free:
            continue
        place, is_level = sheet.new_block("margin"), rng.random() < 0.55
        pitch = margin.pitch if is_level else max(margin.pitch * rng.uniform(0.6, 1), 2.6 * manner.size)
        own = replace(manner, angle=0 if is_level else rng.normal() * rng.choice([0.03, 0.25], p=[0.75, 0.25]))
        y = level if is_level else level + rng.uniform(0, pitch)
        for _ in range(rng.choice([1, 2, 3, 5, 8], p=[0.3, 0.25, 0.2, 0.15, 0.1])):
            words = own.take(right - left, most=1 if rng.random() < 0.25 else 9)
            x = left + (right - left - own.length(words)) * (0.2 * rng.random() if is_right else rng.random() ** 0.7)
            sheet.write(words, own, x, y, place)
            y += pitch
        free = y + margin.pitch + abs(own.angle) * (right - left)


def _sliver(sheet: Sheet, manner: Manner, frame: Frame, fold: float, is_right: bool) -> None:
    """Show the ends or the beginnings of the facing page's lines, cut off by the edge of the picture."""
    rng = sheet.rng
    clear = min(rng.triangular(0.3, 1, 5), (sheet.width - fold if is_right else fold) / 2)
    left = fold + clear if is_right else fold - clear - 45
    facing = Frame(left, frame.top + rng.uniform(-1, 2) * (rng.random() < 0.7), left + 45, frame.bottom, frame.pitch)
    write_column(sheet, replace(manner, stretch=manner.stretch * rng.uniform(0.6, 1)), facing, None)
    sheet.fold(fold)
