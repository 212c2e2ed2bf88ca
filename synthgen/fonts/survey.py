"""Finds out what a font file can really draw, and how large its letters are."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import median
from textwrap import shorten
from typing import NamedTuple, TypedDict

import uharfbuzz as hb
from fontTools.ttLib import TTCollection, TTFont

from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write
from synthgen.fonts.faces import open_font
from synthgen.labels import JOINERS

logging.getLogger("fontTools").setLevel(logging.ERROR)  # it remarks on harmless quirks of many fonts

# For each script with two cases: lower-case letters that fill the x-height, and ones that reach beyond it.
PROBES = {"LATIN": ("acemnorsuvwx", "bdhklpqy"), "CYRILLIC": ("аеиномсх", "бруф"), "GREEK": ("αεικοσω", "βδλμρ")}
MIN_TALL_RATIO = 1.15  # where the tall letters are no taller than this, the lower case is capitals or small capitals
X_HEIGHT_PER_LETTER = 0.65  # for capitals and for scripts with one case, as a share of the median letter's height
PLACEHOLDER_SHARERS = 8  # this many unrelated characters with one shape are a placeholder, not look-alikes
TRUE_BOXES = "□▢▫▭▯◻◽☐⬜口囗ロㅁ"
LICENCE_WIDTH = 60


class FaceSurvey(TypedDict):
    name: str
    licence: str
    characters: str
    x_height: float
    baseline: float


class Shape(NamedTuple):
    """Enough of a glyph to tell it from others: its extent, where contours start, and where straight edges end."""

    top: int
    bottom: int
    width: int
    starts: tuple[tuple[float, float], ...]
    corners: tuple[tuple[float, float], ...]


def survey_file(path: Path, unpacked: Path) -> list[FaceSurvey]:
    """Survey each face of `path`. A web font is first unpacked to `unpacked`; for others the two are one file."""
    try:
        with path.open("rb") as stream:
            collection = stream.read(4) == b"ttcf"
            stream.seek(0)
            options = {"recalcBBoxes": False, "recalcTimestamp": False}
            fonts = TTCollection(stream, **options).fonts if collection else [TTFont(stream, **options)]
            for font in fonts:
                for tag in font.reader.tables:
                    font.getTableData(tag)  # fails on a truncated file, which HarfBuzz would draw as gaps
            if fonts[0].flavor:
                fonts[0].flavor = None
                with atomic_write(unpacked) as temporary:
                    fonts[0].save(temporary)
            return [_survey(font, open_font(unpacked, index)) for index, font in enumerate(fonts)]
    except OSError:
        raise
    except Exception as error:  # fontTools reports damage with whatever exception its parser runs into
        cause = str(error) or type(error).__name__
        raise UserError(f"{path} is not a readable font ({cause}). Replace the file or leave it out.") from error


def _survey(tables: TTFont, font: hb.Font) -> FaceSurvey:
    mapped = {chr(code): font.get_nominal_glyph(code) or 0 for code in tables.getBestCmap() or {}}
    shapes = _true_shapes({c: _shape(font, glyph) for c, glyph in mapped.items() if _is_visible(c)}, _shape(font, 0))
    shapes = _true_cases(shapes)
    x_height, baseline = _measure(shapes)
    names = tables.get("name")
    name, licence, address = (names and names.getDebugName(number) for number in (4, 13, 14))
    return FaceSurvey(
        name=" ".join((name or "").split()),
        licence=shorten(licence or address or "not stated", LICENCE_WIDTH, placeholder="..."),
        characters="".join(sorted({" ", *shapes, *(c for c in JOINERS if c in mapped)})),
        x_height=x_height,
        baseline=baseline,
    )


def _is_visible(character: str) -> bool:
    return unicodedata.category(character)[0] not in "CZ"


# Curves have no callback, so that surveying tens of thousands of glyphs stays quick.
_STRAIGHT_EDGES = hb.DrawFuncs()
_STRAIGHT_EDGES.set_move_to_func(lambda x, y, found: found[0].append((x, y)))
_STRAIGHT_EDGES.set_line_to_func(lambda x, y, found: found[1].append((x, y)))


def _shape(font: hb.Font, glyph: int) -> Shape:
    starts: list[tuple[float, float]] = []
    corners: list[tuple[float, float]] = []
    font.draw_glyph(glyph, _STRAIGHT_EDGES, (starts, corners))
    _, top, width, downward = font.get_glyph_extents(glyph) or (0, 0, 0, 0)
    return Shape(top, top + downward, width, tuple(starts), tuple(corners))


def _true_shapes(shapes: Mapping[str, Shape], missing: Shape) -> dict[str, Shape]:
    """Drop the characters that are blank, a box, a placeholder, or another character."""
    sharers = defaultdict(set)
    for character, shape in shapes.items():
        sharers[shape].add(unicodedata.normalize("NFKD", character).casefold()[0])

    def is_true(character: str, shape: Shape) -> bool:
        parts = unicodedata.normalize("NFD", character)
        blank = not shape.starts or shape.width == 0 or shape.top == shape.bottom
        box = (shape == missing or _is_hollow_rectangle(shape)) and character not in TRUE_BOXES
        accent_lost = len(parts) > 1 and shape in (shapes.get(parts[0]), shapes.get("?"))
        currency = character == "\\" and shape in (shapes.get("¥"), shapes.get("₩"))  # a habit of East Asian fonts
        return not (blank or box or accent_lost or currency or len(sharers[shape]) >= PLACEHOLDER_SHARERS)

    return {character: shape for character, shape in shapes.items() if is_true(character, shape)}


def _true_cases(shapes: Mapping[str, Shape]) -> dict[str, Shape]:
    """Drop lower case that is drawn as capitals or small capitals, and capitals that are drawn as lower case."""
    has_lower_case = {
        script: _median_height(shapes, tall) >= MIN_TALL_RATIO * _median_height(shapes, short)
        for script, (short, tall) in PROBES.items()
        if _median_height(shapes, tall) and _median_height(shapes, short)
    }

    def is_true(character: str, shape: Shape) -> bool:
        script = unicodedata.name(character, "").partition(" ")[0]
        other_case = character.swapcase()
        same_as_other_case = other_case != character and shapes.get(other_case) == shape
        if character.islower():
            return has_lower_case.get(script, not same_as_other_case)
        return not (same_as_other_case and has_lower_case.get(script))

    return {character: shape for character, shape in shapes.items() if is_true(character, shape)}


def _is_hollow_rectangle(shape: Shape) -> bool:
    if len(shape.starts) != 2 or len(shape.corners) != 8:
        return False
    xs, ys = zip(*shape.corners, strict=True)
    return len(set(xs)) == len(set(ys)) == 4 and _nested(xs, ys)


def _nested(xs: tuple[float, ...], ys: tuple[float, ...]) -> bool:
    """Say whether one of two rectangles, of four corners each, lies inside the other."""
    return all({min(values), max(values)} in (set(values[:4]), set(values[4:])) for values in (xs, ys))


def _median_height(shapes: Mapping[str, Shape], characters: Iterable[str]) -> float:
    return median([shapes[c].top - shapes[c].bottom for c in characters if c in shapes] or [0])


def _measure(shapes: Mapping[str, Shape]) -> tuple[float, float]:
    """Return the x-height and the baseline. The values that handwriting fonts declare are often far off."""
    for short, _ in PROBES.values():
        if height := _median_height(shapes, short):
            return height, median(shapes[c].bottom for c in short if c in shapes)
    letters = [c for c in shapes if c.isalpha()]
    plain = [c for c in letters if c.isascii()]
    return X_HEIGHT_PER_LETTER * _median_height(shapes, plain or letters or shapes), 0
