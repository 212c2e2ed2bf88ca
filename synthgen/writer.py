"""A writer's habits."""

from typing import Annotated, NamedTuple

from synthgen.traits import Trait, ranges_for


class Writer(NamedTuple):
    """One person's habits, held fixed over a line or a page. Lengths are in x-heights, times in path samples."""

    # Proportions
    slant: Annotated[float, Trait(-0.35, 0.1, 0.85, limits=(-1.5, 1.5))]  # sideways per unit of height
    width: Annotated[float, Trait(0.7, 1.05, 1.7, limits=(0.3, 3))]
    ascender: Annotated[float, Trait(0.5, 1.0, 1.9, limits=(0.2, 3))]  # above the x-height
    descender: Annotated[float, Trait(0.5, 1.0, 1.8, limits=(0.2, 3))]
    letter_gap: Annotated[float, Trait(0.03, 0.2, 0.5, limits=(-0.2, 2))]
    word_gap: Annotated[float, Trait(0.7, 1.4, 2.8, limits=(0.3, 6))]  # beyond the letter gap
    punctuation_gap: Annotated[float, Trait(0, 0.1, 0.9, limits=(0, 2))]
    line_spacing: Annotated[float, Trait(3.6, 4.6, 6.5, limits=(2, 12))]

    # Letter forms
    cursive: Annotated[float, Trait(0, 0.5, 1)]  # preference for school cursive over print
    garland: Annotated[float, Trait(0.2, 1, 1, share=0.4)]  # preference for n and m written like u
    from_fonts: Annotated[float, Trait(0.1, 0.4, 1, share=0.7)]  # letters traced from fonts, not built in
    borrowing: Annotated[float, Trait(0, 0.5, 1, share=0.8)]  # of those, letters from other fonts than the main one
    alternates: Annotated[float, Trait(0, 0.1, 0.4)]  # copies that take a letter's second form
    quirk: Annotated[float, Trait(0.03, 0.08, 0.14, limits=(0, 0.3))]  # how each letter is always bent
    irregularity: Annotated[float, Trait(0.02, 0.05, 0.1, limits=(0, 0.3))]  # how each copy is bent
    wander: Annotated[float, Trait(0.01, 0.04, 0.08, limits=(0, 0.2))]  # error that builds up along the path

    # Movement
    joining: Annotated[float, Trait(0.1, 0.8, 1.3, share=0.85, limits=(0, 2))]  # from 1 up, nearly every letter
    dragging: Annotated[float, Trait(0, 0.2, 0.9, share=0.6)]  # lifts inside a letter that leave ink
    sag: Annotated[float, Trait(0.1, 0.6, 1)]  # joins from straight to round
    tails: Annotated[float, Trait(0, 0.3, 1, share=0.5)]  # words that get lead-in and lead-out strokes
    inertia: Annotated[float, Trait(0.3, 0.9, 1.9, limits=(0, 3))]  # time over which the hand averages its aim
    lag: Annotated[float, Trait(-0.7, 0, 0.7, limits=(-1.5, 1.5))]  # of sideways behind upward movement
    fatigue: Annotated[float, Trait(0, 0.1, 0.35, share=0.6, limits=(0, 0.6))]  # shrinking toward a word's end
    shortcuts: Annotated[float, Trait(0.3, 1, 1)]  # letters that lose a lead-in which the join makes needless
    rushing: Annotated[float, Trait(0, 0.1, 0.4, share=0)]  # small letters that are only half formed
    forgetting: Annotated[float, Trait(0, 0.2, 0.9, share=0.1)]  # dots left off an i or j

    # The line
    elastic: Annotated[float, Trait(0.01, 0.04, 0.08, limits=(0, 0.3))]
    drift: Annotated[float, Trait(0.02, 0.08, 0.22, limits=(0, 1))]  # of the baseline
    unsteadiness: Annotated[float, Trait(0.02, 0.06, 0.13, limits=(0, 0.25))]  # of size and slant
    skew: Annotated[float, Trait(-0.015, 0, 0.015, limits=(-0.1, 0.1))]

    # The pen
    pen_radius: Annotated[float, Trait(0.03, 0.06, 0.12, limits=(0.01, 0.3))]
    pressure: Annotated[float, Trait(0.02, 0.1, 0.25, limits=(0, 0.3))]  # how much it varies
    swell: Annotated[float, Trait(0, 0.15, 0.6, share=0.6, limits=(0, 0.8))]  # heavy downstrokes, light upstrokes
    nib: Annotated[float, Trait(0.1, 0.3, 0.7, share=0.2, limits=(0, 0.8))]  # contrast of a broad nib
    nib_angle: Annotated[float, Trait(0, 0.7, 1.4, limits=(-1.6, 1.6))]  # radians
    join_pressure: Annotated[float, Trait(0.45, 1, 1, limits=(0.1, 1))]


WriterRanges = ranges_for(Writer, "WriterRanges")
