"""How one writer chooses and bends each letter. `hand` keys what they always do, `copy` what they do this time."""

from synthgen.common.types import Floats, Ints
from synthgen.drawing.atlas import CAPITAL, DIGIT, MARK_ABOVE, PUNCTUATION, SPACE, Atlas
from synthgen.drawing.chance import fork, kernel, normal, uniform, wave
from synthgen.drawing.forms import CURSIVE, DOWN, GARLAND, HASTY, KURRENT, MOST_FOLLOWERS, PRINT
from synthgen.drawing.writer import Writer

_RANDOM_ATTEMPTS = 6  # at finding a font that has a letter; then each font is tried in turn
_KURRENT_LIKING = 1000.0  # outweighs all the other forms of a letter
_WANDER_SAMPLES = 5.0  # about one stroke


@kernel
def choose_in_context(codes: Ints, i: int, atlas: Atlas, writer: Writer, hand: int, copy: int) -> tuple[int, int]:
    """Return the form to write at `codes[i]`, and how many codes it stands for."""
    habit = fork(fork(hand, codes[i]), -6)
    chosen, covered, total = -1, 1, 0.0
    for form in range(atlas.built_in[codes[i], 1], atlas.built_in[codes[i], 2]):
        length = _fitting_length(form, codes, i, atlas)
        if not length:
            continue
        entry = atlas.forms[form]
        if (entry.manner == KURRENT) != (writer.kurrent > 0):
            continue
        liking = _liking(entry.manner, writer, writer.kurrent > 0)
        is_rule = entry.manner == KURRENT and not entry.followers[0]  # the round s that ends every word
        # A writer has a ligature or not, and mostly keeps to that.
        reluctance = 0.8 * uniform(habit, 2 * form) + 0.2 * uniform(copy, 34)
        if (is_rule or reluctance < writer.ligatures) and uniform(habit + 1, form) < liking:
            weight = entry.weight * liking * length**2
            total += weight
            if uniform(habit, 2 * form + 1) * total < weight:
                chosen, covered = form, length
    return (chosen, covered) if chosen >= 0 else (choose_form(codes[i], atlas, writer, hand, copy), 1)


@kernel
def _fitting_length(form: int, codes: Ints, i: int, atlas: Atlas) -> int:
    """Return the number of codes from `i` that the form spells, or 0 if it does not belong there."""
    entry, end = atlas.forms[form], i + 1
    for place in range(MOST_FOLLOWERS):
        if entry.followers[place]:
            if end == len(codes) or atlas.characters[codes[end]] != entry.followers[place]:
                return 0
            end += 1
    before = PUNCTUATION if i == 0 or codes[i - 1] == SPACE else atlas.kinds[codes[i - 1]]
    after = PUNCTUATION if end == len(codes) or codes[end] == SPACE else atlas.kinds[codes[end]]
    misplaced = (entry.starts_word and before != PUNCTUATION) or (entry.ends_word and after != PUNCTUATION)
    return 0 if misplaced or after >= MARK_ABOVE else end - i


@kernel
def choose_form(code: int, atlas: Atlas, writer: Writer, hand: int, copy: int) -> int:
    habit = fork(fork(hand, code), uniform(copy, 0) < writer.alternates)
    first, last = atlas.built_in[code, 0], atlas.built_in[code, 1]
    in_kurrent = uniform(habit, -8) < writer.kurrent
    # Fonts draw dots and commas as filled shapes, which trace badly.
    from_fonts = writer.from_fonts * (0.2 if atlas.kinds[code] == PUNCTUATION else 1 - writer.haste)
    fonts = atlas.traced.shape[1]
    if fonts and (first == last or (uniform(habit, 0) < from_fonts and not in_kurrent)):
        source = fork(habit if uniform(habit, 1) < writer.borrowing else hand, -1)
        for attempt in range(_RANDOM_ATTEMPTS + fonts):
            font = int(uniform(source, min(attempt, _RANDOM_ATTEMPTS)) * fonts)
            form = atlas.traced[code, (font + attempt) % fonts]
            if form >= 0:
                return form
    chosen, total = first, 0.0
    for form in range(first, last):
        weight = atlas.forms[form].weight * _liking(atlas.forms[form].manner, writer, in_kurrent)
        total += weight
        if uniform(habit, 2 + form - first) * total < weight:
            chosen = form
    return chosen


@kernel
def _liking(manner: int, writer: Writer, in_kurrent: bool) -> float:
    if manner == KURRENT:
        return _KURRENT_LIKING * in_kurrent
    if manner == PRINT:
        return 2 * (1 - writer.cursive) ** 2 + 0.02
    if manner == HASTY:
        return 6 * writer.haste**2
    if manner == CURSIVE:
        return 2 * writer.cursive**2 + 0.02
    return 5 * writer.garland if manner == GARLAND else 0.6


@kernel
def bend_form(
    out: Floats, form: int, kind: int, size: float, atlas: Atlas, writer: Writer, hand: int, copy: int
) -> float:
    """Put one copy of a form in `out`, its left side at x = 0, and return its width."""
    entry = atlas.forms[form]
    habit = fork(hand, -2 - form)
    always, now = writer.quirk, writer.irregularity
    grow = size * (1 + 0.8 * (always * normal(habit, 0) + now * normal(copy, 1)))
    wide = max(0.4, grow * (1 + 1.3 * (always * normal(habit, 1) + now * normal(copy, 2))))
    tall = max(0.5, grow * (1 + 0.7 * (always * normal(habit, 2) + now * normal(copy, 3))))
    reach = max(0.5, 1 + 1.5 * (always * normal(habit, 3) + now * normal(copy, 4)))
    shear = 0.8 * (always * normal(habit, 4) + now * normal(copy, 5))
    tilt = 1.3 * (always * normal(habit, 5) + now * normal(copy, 6))
    taper = 1.3 * (always * normal(habit, 6) + now * normal(copy, 7))
    wedge = 1.3 * (always * normal(habit, 7) + now * normal(copy, 8))
    bow = 0.5 * (always * normal(habit, 8) + now * normal(copy, 9))
    squeeze = always * normal(habit, 9) + now * normal(copy, 10)
    lift = 0.4 * always * normal(habit, 10) + 0.7 * now * normal(copy, 11)
    stray_x, stray_y = 2 * now * normal(copy, 12), 1.3 * now * normal(copy, 13)  # of dots and bars
    whole = kind in (CAPITAL, DIGIT) and not entry.followers[0]
    if whole:
        capital = (1 + writer.ascender) / 2 * (1 + 0.08 * normal(hand, -2))
        tall, wide = tall * capital, wide * capital**0.7
    middle, half = (entry.left + entry.right) / 2, (entry.right - entry.left) / 2
    off_x = off_y = 0.0
    for i in range(entry.end - entry.start):
        x, y = atlas.samples[entry.start + i, 0] - middle, atlas.samples[entry.start + i, 1]
        u, v = min(max(x / max(1.0, 2 * half), -0.7), 0.7), min(max(y - 0.5, -1.2), 1.2)
        time = i / _WANDER_SAMPLES + 0.5
        x += taper * u * v + bow * v * v + squeeze * (4 * u * u - 1) * half
        y += tilt * u + wedge * u * v
        x += writer.wander * (wave(habit + 1, time) + wave(copy + 1, time)) * 0.8
        y += writer.wander * (wave(habit + 2, time) + wave(copy + 2, time)) * 0.8
        if entry.start + i < entry.body_end and atlas.samples[entry.start + i, 2] != DOWN:
            # Each sample of air adds its part, so the pen arrives smoothly at the wrong place.
            off_x += 0.4 * writer.scatter * (normal(habit + 3, i) + normal(copy + 3, i) + 0.3)
            off_y += 0.25 * writer.scatter * (normal(habit + 4, i) + normal(copy + 4, i))
        x, y = x + off_x, y + off_y
        if whole or 0 <= y <= 1:
            y *= tall
        elif y > 1:
            y = tall + (y - 1) * (writer.ascender * reach + 0.5 * (1 - size))
        else:
            y *= writer.descender * reach
        afterwards = entry.start + i >= entry.body_end
        out[i, 0] = (x + half) * wide + shear * (y - 0.5) + stray_x * afterwards
        out[i, 1] = y + lift + stray_y * afterwards
        out[i, 2] = atlas.samples[entry.start + i, 2]
    return 2 * half * wide
