"""Turns a font's glyphs into letter forms, in proportions that let any fonts share a line."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import gaussian_filter1d

from synthgen.drawing.forms import Form, Stroke
from synthgen.drawing.ink import fill_outlines, outline_path
from synthgen.fonts.library import Font
from synthgen.fonts.shaping import shape
from synthgen.fonts.skeleton import Chain, find_strokes

_PIXELS_PER_X_HEIGHT = 30
_FAINTEST_INK = 0.25  # low, so that hairlines stay whole
_SMOOTHING_PIXELS = 1.3
_THICKEST_STROKE = 0.33  # x-heights; bolder fonts close their loops, and an e would be traced as a c
_SLANTS = np.linspace(-0.3, 1.0, 27)
_DOT_LENGTH = 0.45


def trace_font(font: Font, characters: Iterable[str]) -> list[Form]:
    """Return upright forms whose ascenders and capitals reach 2 x-heights, and descenders -1."""
    glyphs = {character: _trace(font, character) for character in characters}
    glyphs = {character: glyph for character, glyph in glyphs.items() if glyph[0]}
    if not glyphs or np.median([thickness for _, thickness, _ in glyphs.values()]) > _THICKEST_STROKE:
        return []
    points = {character: np.concatenate(glyph[0]) for character, glyph in glyphs.items()}

    def typical(letters: str, quantile: float, usual: float) -> float:
        heights = [np.quantile(points[letter][:, 1], quantile) for letter in letters if letter in points]
        return float(np.median(heights)) if heights else usual

    # Centre lines stop half a stroke inside the outline, so the font's own metrics do not fit them.
    base, waist = typical("aceimnou", 0, 0), typical("acemnouvw", 1, 1)
    zones = np.array([min(typical("gjpqy", 0, -1), base - 0.2), base, waist, max(typical("bdhkl", 1, 2), waist + 0.2)])
    slant = _slant([points[letter] for letter in "bdhklmnpu" if letter in points])
    capital_scale = 2 / max(typical("BDEHKLMNPRT", 1, 2) - base, 0.5)
    digit_heights = [np.ptp(points[digit][:, 1]) for digit in "0123456789" if digit in points]
    digit_scale = 1.9 / max([*digit_heights, 0.5])

    forms = []
    for character, (strokes, _, advance) in glyphs.items():
        scale = capital_scale if character.isupper() else digit_scale if character.isdigit() else 0
        stretch = scale**0.7 if scale else 1 / max(waist - base, 0.5)
        upright = []
        for x, y in (stroke.T for stroke in strokes):
            height = (y - base) * scale if scale else _between(y, zones)
            upright.append(np.stack([(x - slant * (y - 0.5)) * stretch, height], axis=1))
        forms.append(_in_writing_order(character, upright, advance * stretch))
    return forms


def _trace(font: Font, character: str) -> tuple[list[Stroke], float, float]:
    """Return a glyph's strokes, their thickness and its advance."""
    outlines = shape(character, [font])
    path = outline_path(outlines.points, outlines.starts, outlines.words)
    path[:, :2] *= _PIXELS_PER_X_HEIGHT
    corner = path[:, :2].min(axis=0) - 2
    path[:, :2] -= corner
    width, height = path[:, :2].max(axis=0).astype(int) + 3
    canvas = np.zeros((height, width), np.float32)
    fill_outlines(canvas, path)
    chains, thickness = find_strokes(canvas > _FAINTEST_INK)
    strokes = [(_smooth(chain) + corner + 0.5) / _PIXELS_PER_X_HEIGHT for chain in chains]
    return strokes, thickness / _PIXELS_PER_X_HEIGHT, outlines.advance


def _smooth(chain: Chain) -> Stroke:
    pixels = np.array(chain).view(np.float64).reshape(-1, 2)
    smooth = gaussian_filter1d(pixels, _SMOOTHING_PIXELS, axis=0, mode="nearest")
    return np.concatenate([pixels[:1], smooth[2:-2:2], pixels[-1:]])


def _between(y: Stroke, zones: Stroke) -> Stroke:
    """Map the four zone heights to -1, 0, 1 and 2, and carry on beyond them."""
    return np.interp(y, zones, (-1, 0, 1, 2)) + y - y.clip(zones[0], zones[-1])


def _slant(letters: list[Stroke]) -> float:
    """Return the slant whose removal stacks the letters' ink in the fewest columns."""
    sharpness = np.zeros(len(_SLANTS))
    for x, y in (letter.T for letter in letters):
        upright = x - _SLANTS[:, None] * y
        sharpness += np.exp(-(((upright[:, :, None] - upright[:, None]) / 0.08) ** 2)).mean(axis=(1, 2))
    return float(_SLANTS[sharpness.argmax()]) if letters else 0.0


def _in_writing_order(character: str, strokes: list[Stroke], advance: float) -> Form:
    """Guess the order: strokes run rightward and downward, from left to right, and dots and bars come afterwards."""
    body: list[Stroke] = []
    afterwards: list[Stroke] = []
    longest = max(strokes, key=len)
    for stroke in strokes:
        width, height = np.ptp(stroke, axis=0)
        is_dot = max(width, height) < _DOT_LENGTH and stroke[:, 1].min() > 1.1
        is_bar = character in "tf" and height < width / 2 and stroke[:, 1].min() > 0.6
        across, up = stroke[-1] - stroke[0]
        directed = stroke if across - 0.4 * up >= 0 else stroke[::-1]
        (afterwards if stroke is not longest and (is_dot or is_bar) else body).append(directed)
    body.sort(key=lambda stroke: stroke[0, 0] + stroke[-1, 0] + stroke[:, 0].mean())
    bearings = (0.1, advance - 0.1) if character.islower() else (-np.inf, np.inf)
    return Form(character, body, afterwards, ordered=False, bearings=bearings)
