from itertools import count

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen


@pytest.fixture
def make_font(tmp_path, monkeypatch):
    """Write a tiny font. `glyphs` maps a character, or the name of an unmapped glyph, to a height or to contours.

    A height gives a triangle whose apex differs from glyph to glyph. Every glyph advances by 600 units.
    """
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path / "cache"))
    numbers = count()

    def make(glyphs, file=None, features="", change=None):
        path = tmp_path / (file or f"font{next(numbers)}.ttf")
        cff = path.suffix == ".otf"
        glyphs = {".notdef": [[(0, 0), (0, 700), (250, 800), (500, 700), (500, 0)]], " ": [], **glyphs}
        names = {key: f"uni{ord(key):04X}" if len(key) == 1 else key for key in glyphs}
        drawn = {}
        for number, (key, outline) in enumerate(glyphs.items()):
            pen = T2CharStringPen(600, None) if cff else TTGlyphPen(None)
            for contour in [[(0, 0), (number, outline), (500, 0)]] if isinstance(outline, int) else outline:
                first, *rest = contour[::-1] if cff else contour
                pen.moveTo(first)
                for point in rest:
                    pen.lineTo(point)
                pen.closePath()
            drawn[names[key]] = pen.getCharString() if cff else pen.glyph()
        builder = FontBuilder(1000, isTTF=not cff)
        builder.setupGlyphOrder(list(drawn))
        builder.setupCharacterMap({ord(key): name for key, name in names.items() if len(key) == 1})
        if cff:
            builder.setupCFF(path.stem, {}, drawn, {})
        else:
            builder.setupGlyf(drawn)
        builder.setupHorizontalMetrics(dict.fromkeys(drawn, (600, 0)))
        builder.setupHorizontalHeader(ascent=800, descent=-200)
        builder.setupNameTable({"fullName": path.stem, "licenseDescription": "Free to use"})
        builder.setupOS2(sxHeight=123)
        builder.setupPost()
        if features:
            builder.addOpenTypeFeatures(features)
        if change:
            change(builder)
        builder.font.flavor = path.suffix[1:] if "woff" in path.suffix else None
        path.parent.mkdir(exist_ok=True)
        builder.save(path)
        return path

    return make
