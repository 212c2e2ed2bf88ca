"""The scans as they were compressed, with invisible text over each word."""

import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import img2pdf
import numpy as np
import pikepdf
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pikepdf import Dictionary, Name

from recognizer.formats.writers import Leaf, markup, pictures
from recognizer.images.loading import Scan
from recognizer.images.opening import open_image
from recognizer.transcripts.positions import corners_of, direction, outline, placed_words
from recognizer.transcripts.stored_page import Page, PageLine
from synthgen.common.bidi import MIRRORED, to_visual
from synthgen.common.errors import UserError

FONT = "InvisibleText"
EM, ADVANCE, ASCENT, DESCENT = 1000, 500, 800, 200  # of every letter
EMBEDDED_AS_THEY_ARE = ("JPEG", "MPO", "JPEG2000", "PNG", "TIFF")
EMBEDDED_MODES = ("1", "L", "RGB", "CMYK", "P")
# From shares of the page as it is shown (rightwards, downwards) to shares of its box in PDF, by its /Rotate.
_TURNS = {0: (1, 0, 0, -1, 0, 1), 90: (0, 1, 1, 0, 0, 0), 180: (-1, 0, 0, 1, 1, 0), 270: (0, -1, -1, 0, 1, 1)}


def write(leaves: Sequence[Leaf]) -> bytes:
    letters = sorted({" ", *MIRRORED, *"".join(line.text for leaf in leaves for line in leaf.page.lines)})
    codes = {letter: f"{number:04x}" for number, letter in enumerate(letters, 1)}
    with ExitStack() as opened:
        document = opened.enter_context(pikepdf.new())
        font = _font(document, codes)
        for _, group in groupby(leaves, lambda leaf: leaf.scan and leaf.scan.source):
            of_file = list(group)
            for leaf, sheet in zip(of_file, _sheets(of_file, opened), strict=True):
                document.pages.append(sheet)
                _overlay(document.pages[-1], leaf.page, font, codes)
        document.docinfo[Name.Producer] = markup.CREATOR
        document.save(content := io.BytesIO(), deterministic_id=True)
    return content.getvalue()


def _sheets(leaves: Sequence[Leaf], opened: ExitStack) -> Iterator[pikepdf.Page]:
    """Yield a PDF page with the picture of each leaf. They all come from one file."""
    scans = [leaf.scan for leaf in leaves if leaf.scan]
    try:
        content = Path(str(scans[0].source)).read_bytes()
        if scans[0].is_pdf or (content := _wrapped(scans[0], content)):
            pages = opened.enter_context(pikepdf.open(io.BytesIO(content))).pages
            yield from (pages[scan.frame] for scan in scans)
            return
    except pikepdf.PdfError as error:
        raise UserError(f"{scans[0]} cannot be copied ({error}). Export it again.") from error
    for scan in scans:  # PDF has no such compression, so the pixels are kept without loss
        yield opened.enter_context(pikepdf.open(io.BytesIO(img2pdf.convert(pictures.encoded(scan))))).pages[0]


def _wrapped(scan: Scan, content: bytes) -> bytes:
    """Return the image file as a PDF file, or nothing if it would not look there as it does to the model."""
    with open_image(content) as image:
        if image.format not in EMBEDDED_AS_THEY_ARE or image.mode not in EMBEDDED_MODES or image.has_transparency_data:
            return b""
    try:
        return img2pdf.convert(content, first_frame_only=scan.count == 1, include_thumbnails=True)
    except (ValueError, img2pdf.ExifOrientationError, img2pdf.UnsupportedColorspaceError, img2pdf.ImageOpenError):
        return b""


def _overlay(sheet: pikepdf.Page, page: Page, font: pikepdf.Object, codes: dict[str, str]) -> None:
    media, crop = (np.sort(np.reshape(list(map(float, box)), (2, 2)), 0) for box in (sheet.mediabox, sheet.cropbox))
    origin, far = np.maximum(media[0], crop[0]), np.minimum(media[1], crop[1])
    turn = np.reshape(_TURNS.get(int(sheet.obj.get(Name.Rotate, 0)) % 360, _TURNS[0]), (3, 2)) * (far - origin)
    to_sheet = np.vstack([turn[:2] / np.reshape(page.size, (2, 1)), turn[2] + origin])
    name = sheet.add_resource(font, Name.Font, Name(f"/{FONT}"))
    commands = [f"Q q {_numbers(to_sheet)} cm BT 3 Tr {name} 1 Tf"]
    lines = page.written_lines
    for number, line in enumerate(lines):
        for text, matrix in _runs(page, line, (number + 0.5) / len(lines)):
            commands.append(f"{_numbers(matrix)} Tm <{''.join(map(codes.__getitem__, text))}> Tj")
    sheet.contents_add(b"q\n", prepend=True)
    sheet.contents_add("\n".join(["", *commands, "ET Q"]).encode())


def _runs(page: Page, line: PageLine, depth: float) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each word and space with its text matrix. They share a baseline, so that a viewer finds phrases too.

    PDF holds letters from left to right, and viewers put them back in reading order.
    """
    words, (_, baseline) = placed_words(page, line), outline(page, line)
    boxes = [word.box for word in words if word.box]
    if not boxes:  # it can still be found, at about its height on the page
        size = page.size[1] / max(len(page.lines), 40)
        width = min(size, page.size[0] * EM / ADVANCE / len(line.text))
        yield to_visual(line.text), np.array([(width, 0), (0, -size), (0, depth * page.size[1])])
        return
    along = direction(baseline)
    up = np.array([along[1], -along[0]])
    corners = np.array([corners_of(box) for box in boxes], float)
    middles, sizes = corners.mean(axis=1), np.ptp(corners, axis=1)
    # A word's box is upright, so on a slope it is taller than the word.
    axis = int(abs(along[1]) > abs(along[0]))
    lengths = sizes[:, axis] / abs(along[axis])
    heights = np.maximum(sizes[:, 1 - axis] - lengths * abs(along[1 - axis]) / 2, sizes[:, 1 - axis] / 2)
    top, foot = np.percentile(middles @ up + heights / 2, 75), np.percentile(middles @ up - heights / 2, 25)
    height = max(top - foot, 1)
    base = up * (foot + height * DESCENT / EM)
    starts, end = middles @ along - lengths / 2, None
    for number in np.argsort(starts):
        runs = [(to_visual(words[number].text), starts[number], lengths[number])]
        if end is not None:
            runs.insert(0, (" ", min(end, starts[number] - 1), max(starts[number] - end, 1)))
        for text, start, length in runs:
            yield text, np.array([along * max(length, 1) * EM / ADVANCE / len(text), up * height, base + along * start])
        end = starts[number] + lengths[number]


def _numbers(values: np.ndarray) -> str:
    return " ".join(f"{value:.5f}".rstrip("0").rstrip(".") for value in values.ravel())


def _font(document: pikepdf.Pdf, codes: dict[str, str]) -> pikepdf.Object:
    """Return a font that draws nothing and stands for any character."""
    builder, names = FontBuilder(EM), [".notdef", "blank"]
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap({})
    # A stroke without width, from corner to corner. Viewers highlight the box round a letter's outline.
    pen = TTGlyphPen(None)
    pen.moveTo((0, -DESCENT))
    pen.lineTo((ADVANCE, ASCENT))
    pen.closePath()
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (ADVANCE, 0)))
    builder.setupHorizontalHeader(ascent=ASCENT, descent=-DESCENT)
    builder.setupNameTable({"familyName": FONT, "styleName": "Regular"})
    builder.setupPost()
    builder.updateHead(created=0x7C259DC0, modified=0x7C259DC0)  # so that the same pages give the same bytes
    builder.font.recalcTimestamp = False
    builder.save(program := io.BytesIO())
    pairs = [f"<{code}> <{letter.encode('utf-16-be').hex()}>" for letter, code in codes.items()]
    sections = [pairs[start : start + 100] for start in range(0, len(pairs), 100)]  # the most that one may hold
    to_unicode = [
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
        "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
        "/CMapName /Adobe-Identity-UCS def /CMapType 2 def 1 begincodespacerange <0000> <ffff> endcodespacerange",
        *(row for section in sections for row in (f"{len(section)} beginbfchar", *section, "endbfchar")),
        "endcmap CMapName currentdict /CMap defineresource pop end end",
    ]
    descriptor = Dictionary(
        Type=Name.FontDescriptor,
        FontName=Name(f"/{FONT}"),
        Flags=5,  # fixed pitch, symbolic
        FontBBox=[0, -DESCENT, ADVANCE, ASCENT],
        ItalicAngle=0,
        Ascent=ASCENT,
        Descent=-DESCENT,
        CapHeight=ASCENT,
        StemV=80,
        FontFile2=document.make_stream(program.getvalue(), Length1=program.tell()),
    )
    glyphs = Dictionary(
        Type=Name.Font,
        Subtype=Name.CIDFontType2,
        BaseFont=Name(f"/{FONT}"),
        CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
        FontDescriptor=document.make_indirect(descriptor),
        DW=ADVANCE,
        CIDToGIDMap=document.make_stream(b"\0\1" * (len(codes) + 1)),
    )
    font = Dictionary(
        Type=Name.Font,
        Subtype=Name.Type0,
        BaseFont=Name(f"/{FONT}"),
        Encoding=Name("/Identity-H"),
        DescendantFonts=[document.make_indirect(glyphs)],
        ToUnicode=document.make_stream("\n".join(to_unicode).encode()),
    )
    return document.make_indirect(font)
