"""Writes a line as one movement: the pen's aim through letters, joins and air, and a hand that lags behind it."""

import math

import numpy as np

from synthgen.common.types import Floats, Ints
from synthgen.drawing.atlas import CAPITAL, DOTTED, MARK_ABOVE, PUNCTUATION, SPACE, Atlas
from synthgen.drawing.chance import fork, kernel, normal, uniform
from synthgen.drawing.forms import DOWN, SKIMMING
from synthgen.drawing.hand import bend_form, choose_in_context
from synthgen.drawing.writer import Writer

_HELD = 4  # samples for which the lifted pen rests, which is as far as inertia reaches
_MOST_JOIN_SAMPLES = 12
_SPARE_SAMPLES = 3 * _MOST_JOIN_SAMPLES + 4 * _HELD  # what a character may add to its form


@kernel
def aim_line(codes: Ints, atlas: Atlas, writer: Writer, hand: int, key: int) -> Floats:
    """Return where the writer means the pen to go, as rows of (x, y, pressure, word). Air has no pressure."""
    codes, forms = _choose_forms(codes, atlas, writer, hand, key)
    capacity = _SPARE_SAMPLES
    for i in range(len(codes)):
        capacity += atlas.forms[forms[i]].end - atlas.forms[forms[i]].start + _SPARE_SAMPLES
    path, later = np.empty((2 * capacity, 4), np.float32), np.empty((capacity, 4), np.float32)
    letter = np.empty((capacity, 3), np.float32)
    count = later_count = word = position = 0
    cursor = mark_x = top = bottom = 0.0
    previous, can_join = -1, False
    for i in range(len(codes)):
        copy, kind = fork(key, i), atlas.kinds[codes[i]]
        if codes[i] == SPACE:
            cursor += writer.word_gap * math.exp(0.2 * normal(copy, 20)) + 0.5 * writer.letter_gap
            word, position, previous = word + 1, 0, -1
            continue
        form = atlas.forms[forms[i]]
        body, end = form.body_end - form.start, form.end - form.start
        size = 1 - writer.fatigue * (min(position, 7) / 7 - 0.3)
        width = bend_form(letter, forms[i], kind, size, atlas, writer, hand, copy)
        if kind >= MARK_ABOVE:
            x, y = mark_x - width / 2, top + 0.3 if kind == MARK_ABOVE else min(bottom, 0.0)
            later_count = _hold(later, later_count, letter[0, 0] + x, letter[0, 1] + y, word)
            later_count = _copy(later, later_count, letter, 0, end, x, y, 0.0, word)
            later_count = _hold(later, later_count, later[later_count - 1, 0], later[later_count - 1, 1], word)
            top += 0.5 * (kind == MARK_ABOVE)
            continue

        joined = previous >= 0 and can_join and form.joins_before > 0
        if joined:
            # Writers lift the pen after the same letters, and often before a bowl, which starts backwards.
            reluctance = 0.6 * uniform(fork(hand, previous), -3) + 0.4 * uniform(copy, 21)
            reluctance += 0.2 * (letter[1, 0] < letter[0, 0] - 0.05) + 0.3 * (atlas.kinds[previous] == CAPITAL)
            joined = reluctance < writer.joining
        if previous >= 0:
            gap = writer.letter_gap + (0.1 if joined else 0.08) + 1.3 * writer.irregularity * normal(copy, 22)
            if not joined:
                gap += min(writer.lift_gap, 0.4 * writer.word_gap) * uniform(copy, 33) ** 2
            if kind == PUNCTUATION or atlas.kinds[previous] == PUNCTUATION:
                gap += 0.1 + writer.punctuation_gap * uniform(copy, 23) * (1.0 if _ends_word(codes, i) else 0.3)
            cursor += gap
        first = 0
        if form.joins_before and uniform(copy, 31) < writer.shortcuts:
            level = path[count - 1, 1] - 0.1 if joined else 0.9 * uniform(fork(hand, codes[i]), -5)
            first = _lead_in(letter, body, level)
            cursor -= 0.7 * (letter[first, 0] - letter[0, 0])
        start = complex(letter[first, 0] + cursor, letter[first, 1])
        heading = complex(letter[first + 2, 0] - letter[first, 0], letter[first + 2, 1] - letter[first, 1])
        has_tails = uniform(copy, 24) < writer.tails
        if previous >= 0 and kind != PUNCTUATION:
            travelled = count
            count = _travel(path, count, start, heading, writer.sag, writer.join_pressure * joined, word)
            if joined and uniform(copy, 37) < writer.skipping:
                path[travelled + int(uniform(copy, 38) * (count - travelled)), 2] = 0
        elif has_tails and form.joins_before and start.imag > 0.5 and heading.real > -0.1:
            count = _hold(path, count, cursor - 0.45, 0.35 * uniform(copy, 25), word)
            count = _travel(path, count, start, heading, writer.sag, writer.join_pressure, word)
        else:
            count = _hold(path, count, start.real, start.imag, word)
        dragged = 0.6 * uniform(fork(hand, codes[i]), -4) + 0.4 * uniform(copy, 26) < writer.dragging
        count = _copy(path, count, letter, first, body, cursor, 0.0, writer.join_pressure * dragged, word)
        if i + 1 < len(codes) and atlas.kinds[codes[i + 1]] >= MARK_ABOVE:
            mark_x, top, bottom = cursor + width / 2, letter[:body, 1].max(), letter[:body, 1].min()
            if kind == DOTTED and atlas.kinds[codes[i + 1]] == MARK_ABOVE:
                end = body
        elif kind == DOTTED and uniform(copy, 32) < writer.forgetting:
            end = body
        later_count = _copy(later, later_count, letter, body, end, cursor, 0.0, 0.0, word)
        cursor += width
        previous, can_join, position = codes[i], form.joins_after > 0, position + 1

        last = i  # of the letter and its marks
        while last + 1 < len(codes) and atlas.kinds[codes[last + 1]] >= MARK_ABOVE:
            last += 1
        # The pen rests after a word, or inertia would drag its ink toward wherever it goes next.
        if _ends_word(codes, last) or atlas.kinds[codes[last + 1]] == PUNCTUATION:
            x, y = path[count - 1, 0], path[count - 1, 1]
            if has_tails and can_join and x > cursor - 0.25 and -0.2 < y < 0.6:
                cursor += 0.15 + 0.4 * uniform(copy, 27)
                tip = complex(cursor + 0.1, y + 0.4 * uniform(copy, 28))
                count = _travel(path, count, tip, 1 + 0.6j, writer.sag, writer.join_pressure, word)
            count = _hold(path, count, path[count - 1, 0], path[count - 1, 1], word)
    for i in range(later_count):
        _put(path, count + i, later[i, 0], later[i, 1], later[i, 2], int(later[i, 3]))
    return path[: count + later_count]


@kernel
def _choose_forms(text: Ints, atlas: Atlas, writer: Writer, hand: int, key: int) -> tuple[Ints, Ints]:
    """Return the codes, less those that a ligature takes with it, and the form of each."""
    codes, forms = np.empty(len(text), np.int32), np.zeros(len(text), np.int32)
    i = count = 0
    while i < len(text):
        codes[count], covered = text[i], 1
        if text[i] != SPACE:
            forms[count], covered = choose_in_context(text, i, atlas, writer, hand, fork(key, count))
        i, count = i + covered, count + 1
    return codes[:count], forms[:count]


@kernel
def follow(aim: Floats, writer: Writer) -> Floats:
    """Return the path that the hand takes: inertia rounds it, and a lag between the axes opens or shuts loops."""
    taps = 2 * _HELD + 1
    sideways, upward = np.empty(taps, np.float32), np.empty(taps, np.float32)
    for tap in range(taps):
        spread = 2 * max(writer.inertia, 0.35) ** 2
        sideways[tap] = math.exp(-((tap - _HELD + writer.lag) ** 2) / spread)
        upward[tap] = math.exp(-((tap - _HELD) ** 2) / spread)
    x_total, y_total = sideways.sum(), upward.sum()
    path = aim.copy()
    for i in range(len(aim)):
        x = y = np.float32(0)
        for tap in range(taps):
            j = min(max(i + tap - _HELD, 0), len(aim) - 1)
            x += sideways[tap] * aim[j, 0]
            y += upward[tap] * aim[j, 1]
        path[i, 0], path[i, 1] = x / x_total, y / y_total
    return path


@kernel
def _lead_in(letter: Floats, body: int, level: float) -> int:
    """Count the samples of an opening upstroke that lie below `level`. A stem, which rises steeply, is not one."""
    i = 0
    while i < min(3, body // 4) and letter[i + 1, 1] < level:
        across, up = letter[i + 1, 0] - letter[i, 0], letter[i + 1, 1] - letter[i, 1]
        if not 0 < up < 3.5 * across:
            break
        i += 1
    return i


@kernel
def _ends_word(codes: Ints, i: int) -> bool:
    return i + 1 == len(codes) or codes[i + 1] == SPACE


@kernel
def _put(path: Floats, i: int, x: float, y: float, pressure: float, word: int) -> None:
    path[i, 0], path[i, 1], path[i, 2], path[i, 3] = x, y, pressure, word


@kernel
def _hold(path: Floats, count: int, x: float, y: float, word: int) -> int:
    for i in range(_HELD):
        _put(path, count + i, x, y, 0.0, word)
    return count + _HELD


@kernel
def _copy(
    path: Floats, count: int, letter: Floats, first: int, last: int, x: float, y: float, drag: float, word: int
) -> int:
    for i in range(first, last):
        pressure = 1.0 if letter[i, 2] == DOWN else drag if letter[i, 2] == SKIMMING else 0.0
        _put(path, count + i - first, letter[i, 0] + x, letter[i, 1] + y, pressure, word)
    return count + last - first


@kernel
def _travel(path: Floats, count: int, target: complex, heading: complex, sag: float, pressure: float, word: int) -> int:
    """Carry the pen to `target`, from where it will set off along `heading`."""
    origin = complex(path[count - 1, 0], path[count - 1, 1])
    leaving = origin - complex(path[count - 3, 0], path[count - 3, 1])
    chord = target - origin
    distance = abs(chord)
    # Where a stroke ends or starts against the direction of writing, the pen retraces it. A descender loops instead.
    if origin.imag > -0.3 and leaving.real < -abs(leaving.imag):
        leaving = -leaving
    if heading.real + 0.8 * heading.imag < 0:
        heading = -heading
    leaving = leaving / (abs(leaving) + 1e-6) + (0.9 if origin.imag > -0.3 else 0.0)
    leaving *= min(distance, 1.2) / (abs(leaving) + 1e-6)
    heading *= min(distance, 1.5) / (abs(heading) + 1e-6)
    leaving, heading = chord + sag * (leaving - chord), chord + sag * (heading - chord)
    steps = min(2 + int(distance / 0.28), _MOST_JOIN_SAMPLES)
    for step in range(steps):
        t = (step + 1) / (steps + 1)
        if pressure == 0:
            t = t * t * (3 - 2 * t)  # leaving and landing are slow
        point = origin + chord * t * t * (3 - 2 * t) + leaving * t * (1 - t) ** 2 - heading * t * t * (1 - t)
        _put(path, count + step, point.real, point.imag, pressure, word)
    return count + steps
