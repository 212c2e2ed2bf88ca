"""A register: a table, ruled or not, whose cells hold figures, words or a few lines. Lengths are in x-heights.

The ranges in this file are the recipe.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator as Random

from synthgen.pages.hands import Hands
from synthgen.pages.running_text import Frame, write_column, write_head
from synthgen.pages.sheet import Manner, Place, Sheet

WIDTHS = {"figure": (5, 11), "word": (9, 16), "name": (15, 28), "entry": (26, 55)}
MOST_WORDS = {"figure": 1, "word": 1, "name": 3, "entry": 1000}
WIDEST = 115


@dataclass(frozen=True)
class _Column:
    left: float
    room: float  # for writing
    kind: str
    manner: Manner
    empty_share: float
    alignment: float  # 0 is to the left, and 1 to the right
    most_lines: int
    is_at_foot: bool  # of its row, as a sum that closes an entry


def register(hands: Hands, x_height: float, rng: Random) -> Sheet:
    is_ruled, pitch = rng.random() < 0.55, rng.triangular(2.5, 3.6, 6.5)
    gap = rng.triangular(0.4, 1.2, 3) if is_ruled else rng.triangular(2.5, 4, 10)
    manner = replace(Manner.sample(hands.text, rng), wave=0.1, gap=rng.uniform(0.6, 1.7))
    columns = _columns(hands, manner, rng.uniform(1, 9) + gap / 2, gap, rng)
    left, right, top = columns[0].left, columns[-1].left + columns[-1].room, rng.uniform(4, 14)
    sheet = Sheet(right + gap / 2 + rng.uniform(1, 9), top + rng.uniform(45, 95), x_height, rng)
    frame = Frame(left, top, right, sheet.height - rng.uniform(2, 8), pitch)
    write_head(sheet, hands, frame)
    if rng.random() < 0.35:  # a heading, or the end of a paragraph
        above = replace(frame, bottom=top + pitch * rng.choice([0.1, 0.1, 1.1, 3.1]))
        if rng.random() < 0.5:
            above = replace(above, left=left + 0.2 * frame.width, right=right - 0.2 * frame.width)
        top = write_column(sheet, manner, above, sheet.new_block("main"))[-1] + pitch * rng.uniform(1.4, 2.5)
    foot = frame.bottom - (3.5 * pitch if rng.random() < 0.2 else 0)
    edges = _write_rows(sheet, columns, replace(frame, top=top, bottom=foot), sheet.new_block("table"))
    if foot < frame.bottom:
        write_column(sheet, manner, replace(frame, top=edges[-1] + 1.5 * pitch), sheet.new_block("main"))
    strength = rng.uniform(0.2, 1)
    if is_ruled:
        for x in [column.left - gap / 2 for column in columns] + [right + gap / 2]:
            sheet.rule((x, edges[0]), (x + 0.1 * rng.normal(), edges[-1]), strength, rng.choice([1, 1, 1, 2.5]))
    if rng.random() < (0.6 if is_ruled else 0.2):
        for y in edges if rng.random() < 0.75 else edges[:2]:
            sheet.rule((left - gap / 2, y), (right + gap / 2, y), strength * rng.uniform(0.5, 1))
    return sheet


def _columns(hands: Hands, text: Manner, left: float, gap: float, rng: Random) -> list[_Column]:
    kinds = [str(kind) for kind in rng.choice(["figure", "word", "name"], rng.integers(2, 8), p=[0.45, 0.3, 0.25])]
    if rng.random() < 0.5:
        kinds[rng.integers(1, min(len(kinds), 4))] = "entry"
    columns: list[_Column] = []
    for kind in kinds:
        room = rng.uniform(*WIDTHS[kind])
        if len(columns) >= 2 and left + room > WIDEST:
            break
        is_figure, is_full = kind == "figure", not columns or kind == "entry" or rng.random() < 0.6
        columns.append(
            _Column(
                left,
                room,
                kind,
                replace(text, hand=hands.figures, stretch=min(text.stretch, 1)) if is_figure else text,
                empty_share=0 if is_full else rng.uniform(0.1, 0.7),
                alignment=rng.choice([0, 0.5, 1]) if is_figure else rng.choice([0, 0, 0, 0.5]) * (kind != "entry"),
                most_lines=rng.choice([1, 2, 4, 6]) if kind == "entry" else 1 + (not is_figure and rng.random() < 0.15),
                is_at_foot=is_figure and any(column.kind == "entry" for column in columns) and rng.random() < 0.4,
            )
        )
        left += room + gap
    return columns


def _write_rows(sheet: Sheet, columns: list[_Column], frame: Frame, table: Place) -> list[float]:
    """Return the heights of the rows' edges."""
    rng, y, pitch = sheet.rng, frame.top, frame.pitch
    padding, indent = rng.choice([0, rng.uniform(0, 3)]), rng.choice([0, rng.uniform(1, 4)])
    untidy, edges = 0.35 * rng.random() ** 2, [y - 0.7 * pitch]
    while y <= frame.bottom:
        room = int((frame.bottom - y) / pitch) + 1
        counts = [min(int(rng.integers(column.most_lines)) + 1, room) for column in columns]
        for number, (column, count) in enumerate(zip(columns, counts, strict=True)):
            if rng.random() < column.empty_share:
                continue
            place = replace(table, row=len(edges) - 1, column=number)
            for line in range(count):
                manner = column.manner.scaled(np.exp(0.05 * rng.normal()))
                inset = indent * (line > 0 and column.kind == "entry")
                share = rng.uniform(0.4, 1) if column.kind == "entry" and line == count - 1 else 1
                words = manner.take((column.room - inset) * share, MOST_WORDS[column.kind])
                free = column.room - inset - manner.length(words)
                x = column.left + inset + np.clip(column.alignment * free + 2 * untidy * rng.normal(), 0, max(free, 0))
                level = y + pitch * (max(counts) - 1 if column.is_at_foot else line) + untidy * rng.normal()
                sheet.write(words, manner, x, level, place)
        y += pitch * max(counts) + padding
        edges.append(y - 0.7 * pitch - padding / 2)
    return edges
