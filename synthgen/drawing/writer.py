"""A writer's habits."""

from typing import Annotated, NamedTuple

from synthgen.drawing.traits import Trait, ranges_for


class Writer(NamedTuple):
    """One person's habits, held fixed over a line or a page. Lengths are in x-heights, times in path samples."""

    # Proportions
    slant: Annotated[
        float,
        Trait(
            "How far letters lean to the right, for each unit of their height.",
            -0.35,
            0.1,
            1.0,
            limits=(-1.5, 1.5),
            old=True,
        ),
    ]
    width: Annotated[
        float,
        Trait("How wide letters are, as a multiple of their usual width.", 0.85, 1.2, 1.8, limits=(0.3, 3), old=True),
    ]
    ascender: Annotated[
        float,
        Trait("How far tall letters rise above small ones, in x-heights.", 0.5, 1.0, 2.1, limits=(0.2, 3), old=True),
    ]
    descender: Annotated[
        float,
        Trait("How far g, p and y hang below the baseline, in x-heights.", 0.5, 1.0, 1.8, limits=(0.2, 3), old=True),
    ]
    letter_gap: Annotated[
        float, Trait("The space between letters, in x-heights.", 0.08, 0.25, 0.55, limits=(-0.2, 2), old=True)
    ]
    lift_gap: Annotated[
        float,
        Trait("Extra space where the pen lifts inside a word, in x-heights.", 0, 0.1, 0.5, limits=(0, 2), old=True),
    ]
    word_gap: Annotated[float, Trait("The space between words, in x-heights.", 0.5, 1.3, 2.8, limits=(0.3, 6))]
    punctuation_gap: Annotated[
        float, Trait("Extra space beside punctuation, in x-heights.", 0, 0.1, 0.9, limits=(0, 2), old=True)
    ]
    line_spacing: Annotated[
        float, Trait("The distance from one baseline to the next, in x-heights.", 3.6, 4.6, 6.5, limits=(2, 12))
    ]

    # Letter forms
    cursive: Annotated[float, Trait("Preference for school cursive letters over printed ones.", 0, 0.5, 1, old=True)]
    garland: Annotated[float, Trait("Preference for writing n and m like u.", 0.2, 1, 1, share=0.4, old=True)]
    haste: Annotated[float, Trait("Preference for letters worn down by speed.", 0.1, 0.4, 1, share=0.3, old=True)]
    ligatures: Annotated[
        float,
        Trait("Preference for special forms of letter pairs and word endings.", 0.1, 0.35, 0.7, share=0.7, old=True),
    ]
    from_fonts: Annotated[
        float, Trait("The share of letters traced from fonts, instead of built in.", 0.1, 0.5, 1, share=0.85)
    ]
    borrowing: Annotated[
        float,
        Trait(
            "The share of traced letters that come from other fonts than the writer's main one.", 0, 0.5, 1, share=0.8
        ),
    ]
    alternates: Annotated[float, Trait("How often a letter is written in its second form.", 0, 0.1, 0.4)]
    quirk: Annotated[float, Trait("How much the writer always bends each letter.", 0.04, 0.1, 0.16, limits=(0, 0.3))]
    irregularity: Annotated[
        float, Trait("How much each copy of a letter differs from the others.", 0.02, 0.05, 0.1, limits=(0, 0.3))
    ]
    wander: Annotated[
        float, Trait("How far the pen strays along a stroke, in x-heights.", 0.01, 0.05, 0.09, limits=(0, 0.2))
    ]
    scatter: Annotated[
        float,
        Trait(
            "How far the pen misses its place after a lift, in x-heights.", 0.02, 0.07, 0.15, limits=(0, 0.3), old=True
        ),
    ]

    # Movement
    joining: Annotated[
        float,
        Trait(
            "How readily letters are joined. From 1 up, nearly all are.",
            0.1,
            0.8,
            1.3,
            share=0.85,
            limits=(0, 2),
            old=True,
        ),
    ]
    dragging: Annotated[
        float,
        Trait("How often the pen leaves ink where it should lift inside a letter.", 0, 0.2, 0.9, share=0.6, old=True),
    ]
    skipping: Annotated[float, Trait("The share of joins that break partway.", 0.05, 0.2, 0.6, share=0.4, old=True)]
    sag: Annotated[float, Trait("The shape of joins, from 0 (straight) to 1 (round).", 0.1, 0.6, 1)]
    tails: Annotated[
        float, Trait("The share of words with lead-in and lead-out strokes.", 0, 0.3, 1, share=0.5, old=True)
    ]
    inertia: Annotated[float, Trait("How much the hand rounds off corners.", 0.3, 0.7, 1.8, limits=(0, 3))]
    lag: Annotated[
        float,
        Trait(
            "How far sideways movement trails upward movement, which opens or shuts loops.",
            -0.7,
            0,
            0.7,
            limits=(-1.5, 1.5),
        ),
    ]
    fatigue: Annotated[
        float,
        Trait("How much letters shrink toward the end of a word.", 0, 0.1, 0.35, share=0.6, limits=(0, 0.6), old=True),
    ]
    shortcuts: Annotated[float, Trait("The share of letters that lose their lead-in stroke.", 0.3, 1, 1)]
    forgetting: Annotated[float, Trait("The share of i and j left without a dot.", 0, 0.2, 0.9, share=0.1, old=True)]

    # The line
    elastic: Annotated[float, Trait("The size of small random warps, in x-heights.", 0.02, 0.06, 0.11, limits=(0, 0.3))]
    drift: Annotated[
        float, Trait("How far the baseline wanders up and down, in x-heights.", 0.02, 0.08, 0.22, limits=(0, 1))
    ]
    unsteadiness: Annotated[
        float, Trait("How much size and slant vary along the line.", 0.03, 0.08, 0.16, limits=(0, 0.25))
    ]
    skew: Annotated[float, Trait("The slope of the baseline.", -0.015, 0, 0.015, limits=(-0.1, 0.1))]

    # The pen
    pen_radius: Annotated[
        float, Trait("Half the width of a stroke, in x-heights.", 0.03, 0.055, 0.135, limits=(0.01, 0.3))
    ]
    pressure: Annotated[float, Trait("How much the pen's pressure varies.", 0.02, 0.1, 0.25, limits=(0, 0.3), old=True)]
    swell: Annotated[
        float,
        Trait("How much heavier downstrokes are than upstrokes.", 0, 0.15, 0.6, share=0.6, limits=(0, 0.8), old=True),
    ]
    nib: Annotated[
        float,
        Trait("The contrast between thick and thin strokes of a broad nib.", 0.1, 0.3, 0.7, share=0.2, limits=(0, 0.8)),
    ]
    nib_angle: Annotated[float, Trait("The angle of a broad nib, in radians.", 0, 0.7, 1.4, limits=(-1.6, 1.6))]
    join_pressure: Annotated[float, Trait("How heavy joins are, compared with letters.", 0.45, 1, 1, limits=(0.1, 1))]

    # Accents and other alphabets
    accent_size: Annotated[
        float, Trait("The size of accents, as a multiple of their usual size.", 0.7, 1.0, 1.7, limits=(0.3, 3))
    ]
    accent_shift: Annotated[
        float,
        Trait("How far to the right of their letter accents land, in x-heights.", -0.1, 0.05, 0.4, limits=(-0.5, 1)),
    ]
    superscripts: Annotated[
        float, Trait("How often endings such as those of 1st and Mme are raised.", 0.3, 0.8, 1, share=0.4, old=True)
    ]
    kurrent: Annotated[
        float,
        Trait(
            "The share of letters in Kurrent, the old German script. Other languages than German never use it.",
            0.85,
            1,
            1,
            share=0,
        ),
    ]


WriterRanges = ranges_for(Writer, "WriterRanges")


def as_kurrent(writer: Writer) -> Writer:
    """Kurrent's letters differ by little, so its writers keep them joined and regular."""
    even = {name: getattr(writer, name) / 2 for name in ("lift_gap", "skipping", "forgetting", "haste")}
    return writer._replace(letter_gap=writer.letter_gap * 0.7, word_gap=writer.word_gap * 0.8, **even)


def as_machine(writer: Writer) -> Writer:
    """Return the habits of a typewriter or a press: upright and level, with type that sits a little unevenly."""
    steady = {name: getattr(writer, name) / 8 for name in ("drift", "unsteadiness")}
    return writer._replace(slant=0.0, width=writer.width**0.2, elastic=writer.elastic / 3, **steady)
