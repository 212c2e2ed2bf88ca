"""A writer's habits."""

from typing import Annotated, NamedTuple

from synthgen.drawing.traits import Trait, ranges_for


class Writer(NamedTuple):
    """One person's habits, held fixed over a line or a page. Lengths are in x-heights, times in path samples."""

    # Proportions
    slant: Annotated[float, Trait(-0.35, 0.1, 1.0, limits=(-1.5, 1.5), old=True)]  # sideways per unit of height
    width: Annotated[float, Trait(0.85, 1.2, 1.8, limits=(0.3, 3), old=True)]
    ascender: Annotated[float, Trait(0.5, 1.0, 2.1, limits=(0.2, 3), old=True)]  # above the x-height
    descender: Annotated[float, Trait(0.5, 1.0, 1.8, limits=(0.2, 3), old=True)]
    letter_gap: Annotated[float, Trait(0.08, 0.25, 0.55, limits=(-0.2, 2), old=True)]
    # Added at times where the pen lifts in a word.
    lift_gap: Annotated[float, Trait(0, 0.1, 0.5, limits=(0, 2), old=True)]
    word_gap: Annotated[float, Trait(0.7, 1.4, 2.8, limits=(0.3, 6), old=True)]  # beyond the letter gap
    punctuation_gap: Annotated[float, Trait(0, 0.1, 0.9, limits=(0, 2), old=True)]
    line_spacing: Annotated[float, Trait(3.6, 4.6, 6.5, limits=(2, 12))]

    # Letter forms
    cursive: Annotated[float, Trait(0, 0.5, 1, old=True)]  # preference for school cursive over print
    garland: Annotated[float, Trait(0.2, 1, 1, share=0.4, old=True)]  # preference for n and m written like u
    haste: Annotated[float, Trait(0.1, 0.4, 1, share=0.3, old=True)]  # preference for forms worn down by speed
    ligatures: Annotated[float, Trait(0.1, 0.35, 0.7, share=0.7, old=True)]  # and for those of a pair or a word's end
    from_fonts: Annotated[float, Trait(0.1, 0.5, 1, share=0.85)]  # letters traced from fonts, not built in
    borrowing: Annotated[float, Trait(0, 0.5, 1, share=0.8)]  # of those, letters from other fonts than the main one
    alternates: Annotated[float, Trait(0, 0.1, 0.4)]  # copies that take a letter's second form
    quirk: Annotated[float, Trait(0.04, 0.1, 0.16, limits=(0, 0.3))]  # how each letter is always bent
    irregularity: Annotated[float, Trait(0.02, 0.05, 0.1, limits=(0, 0.3))]  # how each copy is bent
    wander: Annotated[float, Trait(0.01, 0.05, 0.09, limits=(0, 0.2))]  # error that builds up along the path
    # How far off the pen lands within a letter.
    scatter: Annotated[float, Trait(0.02, 0.07, 0.15, limits=(0, 0.3), old=True)]

    # Movement
    # From 1 up, nearly every letter.
    joining: Annotated[float, Trait(0.1, 0.8, 1.3, share=0.85, limits=(0, 2), old=True)]
    dragging: Annotated[float, Trait(0, 0.2, 0.9, share=0.6, old=True)]  # lifts inside a letter that leave ink
    skipping: Annotated[float, Trait(0.05, 0.2, 0.6, share=0.4, old=True)]  # joins that the pen leaves partway
    sag: Annotated[float, Trait(0.1, 0.6, 1)]  # joins from straight to round
    tails: Annotated[float, Trait(0, 0.3, 1, share=0.5, old=True)]  # words that get lead-in and lead-out strokes
    # Time over which the hand averages its aim.
    inertia: Annotated[float, Trait(0.3, 0.7, 1.8, limits=(0, 3))]
    lag: Annotated[float, Trait(-0.7, 0, 0.7, limits=(-1.5, 1.5))]  # of sideways behind upward movement
    # Shrinking toward a word's end.
    fatigue: Annotated[float, Trait(0, 0.1, 0.35, share=0.6, limits=(0, 0.6), old=True)]
    shortcuts: Annotated[float, Trait(0.3, 1, 1)]  # letters that lose a lead-in which the join makes needless
    forgetting: Annotated[float, Trait(0, 0.2, 0.9, share=0.1, old=True)]  # dots left off an i or j

    # The line
    elastic: Annotated[float, Trait(0.02, 0.06, 0.11, limits=(0, 0.3))]
    drift: Annotated[float, Trait(0.02, 0.08, 0.22, limits=(0, 1))]  # of the baseline
    unsteadiness: Annotated[float, Trait(0.03, 0.08, 0.16, limits=(0, 0.25))]  # of size and slant
    skew: Annotated[float, Trait(-0.015, 0, 0.015, limits=(-0.1, 0.1))]

    # The pen
    pen_radius: Annotated[float, Trait(0.03, 0.055, 0.135, limits=(0.01, 0.3))]
    pressure: Annotated[float, Trait(0.02, 0.1, 0.25, limits=(0, 0.3), old=True)]  # how much it varies
    # Heavy downstrokes, light upstrokes.
    swell: Annotated[float, Trait(0, 0.15, 0.6, share=0.6, limits=(0, 0.8), old=True)]
    nib: Annotated[float, Trait(0.1, 0.3, 0.7, share=0.2, limits=(0, 0.8))]  # contrast of a broad nib
    nib_angle: Annotated[float, Trait(0, 0.7, 1.4, limits=(-1.6, 1.6))]  # radians
    join_pressure: Annotated[float, Trait(0.45, 1, 1, limits=(0.1, 1))]


WriterRanges = ranges_for(Writer, "WriterRanges")
