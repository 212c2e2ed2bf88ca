"""Writes a line as one movement: the pen's aim through letters, joins and air. Lengths are in x-heights."""

import math

import numpy as np

from synthgen.common.types import Floats, Ints
from synthgen.drawing.atlas import CAPITAL, DOTTED, MARK_ABOVE, PUNCTUATION, RAISE, SPACE, Atlas
from synthgen.drawing.chance import fork, kernel, normal, uniform
from synthgen.drawing.hand import bend_form, choose_in_context
from synthgen.drawing.movement import HELD, MOST_JOIN_SAMPLES, copy_strokes, hold, travel
from synthgen.drawing.writer import Writer

_SPARE_SAMPLES = 3 * MOST_JOIN_SAMPLES + 4 * HELD  # what a character may add to its form

# Independent branches of a key: first those of one copy of a letter, then those of a writer's habit for a letter.
_WORD_GAP, _JOIN, _LETTER_GAP, _PUNCTUATION_GAP, _TAILS, _LEAD_IN, _DRAG, _TAIL_LENGTH, _TAIL_RISE = range(20, 29)
_SHORTCUT, _FORGET, _LIFT_GAP, _SKIP, _SKIP_PLACE, _ACCENT_RISE = 31, 32, 33, 37, 38, 39
_JOIN_HABIT, _DRAG_HABIT, _SHORTCUT_HABIT, _RAISE_HABIT = -3, -4, -5, -7

_HABIT_SHARE = 0.6  # of a choice that a writer makes the same way for every copy of a letter
_TIRED_AFTER = 7  # letters, after which a word shrinks no further
_FRESH_SHARE = 0.3  # of the fatigue, by which a word's first letter is larger than usual
_WORD_GAP_SPREAD = 0.2  # deviation of its logarithm
_BOWL_RELUCTANCE, _CAPITAL_RELUCTANCE = 0.2, 0.3  # to join into a bowl, which starts backwards, or out of a capital
_JOINED_GAP, _LIFTED_GAP, _PUNCTUATION_ROOM = 0.1, 0.08, 0.1
_GAP_SPREAD = 1.3  # multiple of the writer's irregularity
_WIDEST_LIFT = 0.4  # share of the word gap; a wider one would pass for a space
_INNER_PUNCTUATION = 0.3  # share of the punctuation gap that an apostrophe or hyphen inside a word gets
_HIGHEST_START = 0.9  # of a lead-in that a writer cuts short without a join
_LEAD_IN_LENGTH, _LEAD_IN_HEIGHT = 0.45, 0.35
_SHORTEST_TAIL, _TAIL_SPREAD, _TAIL_HEADING = 0.15, 0.4, 1 + 0.6j
_ACCENT_CLEARANCE, _ACCENT_SPREAD, _ACCENT_HEIGHT = 0.2, 0.3, 0.5
_SUPERSCRIPT_SIZE, _SUPERSCRIPT_BASE, _SUPERSCRIPT_SPREAD = 0.65, 0.75, 0.5


@kernel
def aim_line(codes: Ints, atlas: Atlas, writer: Writer, hand: int, key: int) -> Floats:
    """Return where the writer means the pen to go, as rows of (x, y, pressure, word). Air has no pressure."""
    codes, forms = _choose_forms(codes, atlas, writer, hand, key)
    capacity = _SPARE_SAMPLES
    for form in forms:
        capacity += atlas.forms[form].end - atlas.forms[form].start + _SPARE_SAMPLES
    path, letter = np.empty((2 * capacity, 4), np.float32), np.empty((capacity, 3), np.float32)
    later = np.empty((capacity, 4), np.float32)  # dots, bars and accents, which are added when the line is written
    count = later_count = word = position = 0
    cursor, above, below = 0.0, 0j, 0j
    previous, can_join, is_raised = -1, False, False
    for i in range(len(codes)):
        copy, kind, form = fork(key, i), atlas.kinds[codes[i]], atlas.forms[forms[i]]
        if codes[i] == SPACE:
            cursor += writer.word_gap * math.exp(_WORD_GAP_SPREAD * normal(copy, _WORD_GAP)) + writer.letter_gap / 2
            word, position, previous, is_raised = word + 1, 0, -1, False
            continue
        if codes[i] == RAISE:
            can_join, is_raised = False, True
            continue
        body, end = form.body_end - form.start, form.end - form.start
        size = 1 - writer.fatigue * (min(position, _TIRED_AFTER) / _TIRED_AFTER - _FRESH_SHARE)
        width = bend_form(letter, forms[i], kind, size, atlas, writer, hand, copy)
        if kind >= MARK_ABOVE:
            place = above if kind == MARK_ABOVE else below
            later_count = _write_accent(later, later_count, letter[:end], place, width, kind, writer, copy, word)
            above += 1j * _ACCENT_HEIGHT * (kind == MARK_ABOVE)
            continue
        if is_raised and kind != PUNCTUATION:
            width = _raise(letter[:end], width, hand)

        joined = previous >= 0 and can_join and form.joins_before > 0
        joined = joined and _reluctance(letter, previous, atlas, hand, copy) < writer.joining
        if previous >= 0:
            cursor += _gap(codes, i, previous, joined, atlas, writer, copy)
        habit, first = fork(hand, codes[i]), 0
        if form.joins_before and uniform(copy, _SHORTCUT) < writer.shortcuts:
            level = path[count - 1, 1] - 0.1 if joined else _HIGHEST_START * uniform(habit, _SHORTCUT_HABIT)
            first = _lead_in(letter, body, level)
            cursor -= 0.7 * (letter[first, 0] - letter[0, 0])
        has_tails = uniform(copy, _TAILS) < writer.tails and not is_raised
        is_inside, has_lead_in = previous >= 0 and kind != PUNCTUATION, has_tails and form.joins_before > 0
        count = _approach(path, count, letter[first:], cursor, is_inside, joined, has_lead_in, writer, copy, word)
        drag = writer.join_pressure * (_habitual(habit, _DRAG_HABIT, copy, _DRAG) < writer.dragging)
        count = copy_strokes(path, count, letter[first:body], cursor, 0.0, drag, word)

        last = _last_mark(codes, i, atlas)
        if last > i:
            above = complex(cursor + width / 2, letter[:body, 1].max())
            below = complex(cursor + width / 2, min(letter[:body, 1].min(), 0.0))
        if not (kind == DOTTED and _loses_dot(codes, i, last, atlas, writer, copy)):
            later_count = copy_strokes(later, later_count, letter[body:end], cursor, 0.0, 0.0, word)
        cursor += width
        previous, can_join, position = codes[i], form.joins_after > 0, position + 1
        if _ends_word(codes, last) or atlas.kinds[codes[last + 1]] == PUNCTUATION:
            count, cursor = _leave_word(path, count, cursor, has_tails and can_join, writer, copy, word)
    for i in range(later_count):
        for column in range(4):
            path[count + i, column] = later[i, column]
    return path[: count + later_count]


@kernel
def _choose_forms(text: Ints, atlas: Atlas, writer: Writer, hand: int, key: int) -> tuple[Ints, Ints]:
    """Return the codes, less those that a ligature takes with it, and the form of each."""
    codes, forms = np.empty(len(text), np.int32), np.zeros(len(text), np.int32)
    i = count = 0
    while i < len(text):
        codes[count], covered = text[i], 1
        if text[i] != SPACE and text[i] != RAISE:
            forms[count], covered = choose_in_context(text, i, atlas, writer, hand, fork(key, count))
        i, count = i + covered, count + 1
    return codes[:count], forms[:count]


@kernel
def _habitual(habit: int, habit_branch: int, copy: int, copy_branch: int) -> float:
    """Return a number in [0, 1) that is mostly the writer's for this letter, and partly chance."""
    return _HABIT_SHARE * uniform(habit, habit_branch) + (1 - _HABIT_SHARE) * uniform(copy, copy_branch)


@kernel
def _reluctance(letter: Floats, previous: int, atlas: Atlas, hand: int, copy: int) -> float:
    """Return how little the writer likes to join this letter to the one before it."""
    starts_backwards, follows_capital = letter[1, 0] < letter[0, 0] - 0.05, atlas.kinds[previous] == CAPITAL
    habit = _habitual(fork(hand, previous), _JOIN_HABIT, copy, _JOIN)
    return habit + _BOWL_RELUCTANCE * starts_backwards + _CAPITAL_RELUCTANCE * follows_capital


@kernel
def _gap(codes: Ints, i: int, previous: int, joined: bool, atlas: Atlas, writer: Writer, copy: int) -> float:
    gap = writer.letter_gap + _GAP_SPREAD * writer.irregularity * normal(copy, _LETTER_GAP)
    lift = min(writer.lift_gap, _WIDEST_LIFT * writer.word_gap) * uniform(copy, _LIFT_GAP) ** 2
    gap += _JOINED_GAP if joined else _LIFTED_GAP + lift
    if atlas.kinds[codes[i]] == PUNCTUATION or atlas.kinds[previous] == PUNCTUATION:
        share = 1.0 if _ends_word(codes, i) else _INNER_PUNCTUATION
        gap += _PUNCTUATION_ROOM + writer.punctuation_gap * uniform(copy, _PUNCTUATION_GAP) * share
    return gap


@kernel
def _approach(
    path: Floats,
    count: int,
    letter: Floats,
    cursor: float,
    is_inside: bool,
    joined: bool,
    has_lead_in: bool,
    writer: Writer,
    copy: int,
    word: int,
) -> int:
    """Bring the pen to a letter's start: from the letter before it, by a lead-in stroke, or straight from above."""
    start = complex(letter[0, 0] + cursor, letter[0, 1])
    heading = complex(letter[2, 0] - letter[0, 0], letter[2, 1] - letter[0, 1])
    if is_inside:
        end = travel(path, count, start, heading, writer.sag, writer.join_pressure * joined, word)
        if joined and uniform(copy, _SKIP) < writer.skipping:
            path[count + int(uniform(copy, _SKIP_PLACE) * (end - count)), 2] = 0
        return end
    if has_lead_in and start.imag > 0.5 and heading.real > -0.1:
        count = hold(path, count, cursor - _LEAD_IN_LENGTH, _LEAD_IN_HEIGHT * uniform(copy, _LEAD_IN), word)
        return travel(path, count, start, heading, writer.sag, writer.join_pressure, word)
    return hold(path, count, start.real, start.imag, word)


@kernel
def _leave_word(
    path: Floats, count: int, cursor: float, has_tail: bool, writer: Writer, copy: int, word: int
) -> tuple[int, float]:
    x, y = path[count - 1, 0], path[count - 1, 1]
    ends_low_on_the_right = x > cursor - 0.25 and -0.2 < y < 0.6
    if has_tail and ends_low_on_the_right:
        cursor += _SHORTEST_TAIL + _TAIL_SPREAD * uniform(copy, _TAIL_LENGTH)
        tip = complex(cursor + _JOINED_GAP, y + _TAIL_SPREAD * uniform(copy, _TAIL_RISE))
        count = travel(path, count, tip, _TAIL_HEADING, writer.sag, writer.join_pressure, word)
    # The pen rests after a word, or inertia would drag its ink toward wherever it goes next.
    return hold(path, count, path[count - 1, 0], path[count - 1, 1], word), cursor


@kernel
def _write_accent(
    later: Floats, count: int, mark: Floats, at: complex, width: float, kind: int, writer: Writer, copy: int, word: int
) -> int:
    """Write a mark at the top or the foot of its letter. One above is larger or smaller, and lands a little late."""
    x, y = at.real - width / 2, at.imag
    if kind == MARK_ABOVE:
        for i in range(len(mark)):
            mark[i, 0] = width / 2 + (mark[i, 0] - width / 2) * writer.accent_size
            mark[i, 1] *= writer.accent_size
        x += writer.accent_shift * (0.5 + uniform(copy, _LETTER_GAP))
        y += _ACCENT_CLEARANCE + _ACCENT_SPREAD * uniform(copy, _ACCENT_RISE)
    count = hold(later, count, mark[0, 0] + x, mark[0, 1] + y, word)
    count = copy_strokes(later, count, mark, x, y, 0.0, word)
    return hold(later, count, later[count - 1, 0], later[count - 1, 1], word)


@kernel
def _raise(letter: Floats, width: float, hand: int) -> float:
    """Make a letter a superscript, and return its new width."""
    base = _SUPERSCRIPT_BASE + _SUPERSCRIPT_SPREAD * uniform(hand, _RAISE_HABIT)
    for i in range(len(letter)):
        letter[i, 0] *= _SUPERSCRIPT_SIZE
        letter[i, 1] = base + letter[i, 1] * _SUPERSCRIPT_SIZE
    return width * _SUPERSCRIPT_SIZE


@kernel
def _loses_dot(codes: Ints, i: int, last_mark: int, atlas: Atlas, writer: Writer, copy: int) -> bool:
    if last_mark > i:
        return atlas.kinds[codes[i + 1]] == MARK_ABOVE
    return uniform(copy, _FORGET) < writer.forgetting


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
def _last_mark(codes: Ints, i: int, atlas: Atlas) -> int:
    """Return the place of the last mark on the letter at `i`, or `i` if it has none."""
    while i + 1 < len(codes) and atlas.kinds[codes[i + 1]] >= MARK_ABOVE:
        i += 1
    return i


@kernel
def _ends_word(codes: Ints, i: int) -> bool:
    return i + 1 == len(codes) or codes[i + 1] == SPACE
