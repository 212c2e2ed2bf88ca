"""Text and fonts to outlines, shaped by HarfBuzz."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np
import uharfbuzz as hb
from numpy.typing import NDArray

from synthgen.common.errors import UserError
from synthgen.fonts.faces import Face, harfbuzz_font
from synthgen.fonts.glyphs import BLANK, Glyph, flatten
from synthgen.fonts.itemisation import ALPHABETS, Run, visual_runs
from synthgen.fonts.library import Font

CACHED_GLYPHS = 32768  # under a kilobyte each
MIN_SPACE = 0.4  # x-heights; some fonts give the space no width
LONGEST_LIGATURE = 3  # letters; a longer one is a logo or an icon
LIGATURE_WIDTH = (0.6, 1.5)  # as a share of the width of its letters, set one by one
NO_SUBSTITUTIONS = dict.fromkeys(("liga", "clig", "calt", "rlig", "rclt", "ccmp", "locl"), False)


@dataclass(frozen=True)
class Outlines:
    """Closed polygons, to be filled by the non-zero rule: outer ones run counter-clockwise, holes clockwise."""

    points: NDArray[np.float32]  # (n, 2) in x-heights, y up, baseline at 0
    starts: NDArray[np.int32]  # (contours + 1,): contour i is points[starts[i] : starts[i + 1]]
    words: NDArray[np.int32]  # (contours,): index into text.split(" ")
    advance: float  # x-heights


def shape(text: str, fonts: Sequence[Font]) -> Outlines:
    """Set one line. `fonts[0]` draws it, and the others, in order, draw what that lacks."""
    pieces, origins, sizes, words = [BLANK.points], [0j], [0], []
    pen = 0.0
    for run in visual_runs(text, fonts) if text else ():
        scale = 1 / run.face.x_height
        for glyph, cluster, position in zip(*_shape_run(text, run), strict=True):
            points, contours = glyph
            x, y, advance, _ = position.position
            if contours:
                pieces.append(points)
                origins.append(complex(pen + x * scale, y * scale))
                sizes += contours
                words += [text.count(" ", 0, cluster)] * len(contours)
            elif text[cluster] == " ":
                advance = max(advance, MIN_SPACE / scale)
            pen += advance * scale
    placed = np.concatenate(pieces)
    placed += np.array(origins, np.complex64).repeat(list(map(len, pieces)))
    starts = np.array(list(accumulate(sizes)), np.int32)
    return Outlines(placed.view(np.float32).reshape(-1, 2), starts, np.array(words, np.int32), pen)


def _shape_run(text: str, run: Run) -> tuple[list[Glyph], list[int], list[hb.GlyphPosition]]:
    """Return a run's glyphs from left to right, the index in `text` of each, and their positions.

    Where the font's substitutions would show something other than the text, it is set again without them.
    """
    face = run.face
    for features in (None, NO_SUBSTITUTIONS):
        buffer = hb.Buffer()
        buffer.add_str(text, run.start, run.end - run.start)
        buffer.cluster_level = hb.BufferClusterLevel.MONOTONE_CHARACTERS
        buffer.flags = hb.BufferFlags.DO_NOT_INSERT_DOTTED_CIRCLE
        buffer.script = run.script
        buffer.direction = "rtl" if run.is_leftward else "ltr"
        hb.shape(harfbuzz_font(face), buffer, features)
        infos = buffer.glyph_infos
        clusters = [info.cluster for info in infos]
        if features is None and run.script in ALPHABETS and not run.is_leftward:
            spans = zip(infos, clusters, [*clusters[1:], run.end], strict=False)
            found = [_glyph(face, info.codepoint, text[start:end]) for info, start, end in spans]
        else:
            found = [_glyph(face, info.codepoint, " " * (text[info.cluster] == " ")) for info in infos]
        glyphs = [glyph for glyph in found if glyph]
        if len(glyphs) == len(found):
            return glyphs, clusters, buffer.glyph_positions or []
    raise UserError(f"The font {face.name} sets {text!r} with a missing glyph. Leave that font out.")


@lru_cache(maxsize=CACHED_GLYPHS)
def _glyph(face: Face, glyph: int, source: str) -> Glyph | None:
    """Return a glyph's polygons, or None if it must not stand for `source`. An empty source is not checked."""
    if source == " ":
        return BLANK
    if glyph == 0:
        return None
    outline = flatten(face, glyph)
    return outline if not source or (outline.sizes and _stands_for(face, glyph, source)) else None


def _stands_for(face: Face, glyph: int, source: str) -> bool:
    """Tell other forms of the same letters from arrows made of `->`, `&` made of `and`, and such."""
    font = harfbuzz_font(face)
    plain = [font.get_nominal_glyph(ord(character)) for character in source]
    if plain == [glyph] or any(map(unicodedata.combining, source)):
        return True
    owners = [c for c in face.characters if font.get_nominal_glyph(ord(c)) == glyph]
    if owners:
        return any(unicodedata.normalize("NFKC", owner) == source and owner.isalpha() for owner in owners)
    if len(source) == 1:
        return True
    width = sum(map(font.get_glyph_h_advance, plain))
    narrowest, widest = LIGATURE_WIDTH
    fits = narrowest * width <= font.get_glyph_h_advance(glyph) <= widest * width
    return source.isalpha() and len(source) <= LONGEST_LIGATURE and fits
