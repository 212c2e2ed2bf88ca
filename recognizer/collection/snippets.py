"""Small pictures of a line or a word, cut from its page."""

import io
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw

from recognizer.collection.word_search import Hit
from recognizer.formats.writers.pictures import upright
from recognizer.transcripts.database import printable
from recognizer.transcripts.identity import ScanFinder
from recognizer.transcripts.positions import Box, corners_of, direction, outline
from recognizer.transcripts.stored_page import Page, PageLine
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write

HEIGHT, WIDEST = 128, 1600  # pixels
CONTEXT = 3.0  # line heights that are shown on each side of a word
HIGHLIGHT = (255, 238, 150)
_HEAD = """<!DOCTYPE html>
<meta charset="utf-8"><meta name="generator" content="recognizer search"><title>Search hits</title>
<style>body{font:16px system-ui;max-width:60em;margin:2em auto}img{height:5em;display:block;margin-top:2em}</style>
"""


def snippet(picture: Image.Image, page: Page, line: PageLine, box: Box | None = None) -> bytes:
    """Return a JPEG file of the line turned level, or of the part round `box`, which is highlighted."""
    polygon, baseline = outline(page, line)
    if not polygon:
        raise UserError("This text has no place on its page.")
    along = direction(baseline)
    axes = np.array([along, (-along[1], along[0])])
    points = np.array(polygon) @ axes.T
    low, high = points.min(axis=0), points.max(axis=0) + 1
    if box:
        word, reach = np.array(corners_of(box)) @ axes.T, CONTEXT * (high[1] - low[1])
        low[0], high[0] = max(low[0], word[:, 0].min() - reach), min(high[0], word[:, 0].max() + reach)
    size = np.maximum(high - low, 1).astype(int)
    to_page = np.column_stack([axes.T, low @ axes]).ravel().tolist()
    crop = picture.transform(
        size.tolist(), Image.Transform.AFFINE, to_page, Image.Resampling.BILINEAR, fillcolor="white"
    )
    crop = crop.convert("RGB")
    if box:
        marker = Image.new("RGB", crop.size, "white")
        ImageDraw.Draw(marker).rectangle(
            (word[:, 0].min() - low[0] - 3, 0, word[:, 0].max() - low[0] + 3, size[1]), HIGHLIGHT
        )
        crop = ImageChops.multiply(crop, marker)
    crop.thumbnail((WIDEST, HEIGHT))
    return as_jpeg(crop)


def as_jpeg(picture: Image.Image) -> bytes:
    picture.save(content := io.BytesIO(), "JPEG", quality=88)
    return content.getvalue()


def write_hits(folder: Path, hits: Sequence[Hit], out: Path) -> None:
    """Write one HTML file that shows each hit's image above its text."""
    if out.exists() and not out.read_bytes().startswith(_HEAD.encode()):
        raise UserError(f"{out} holds something else, and is left as it is. Give --pictures another name.")
    finder, parts = ScanFinder(folder), [_HEAD]
    picture_of = lru_cache(2)(lambda link, size: upright(finder.find(link), size if size[0] else None))
    for hit in hits:
        with suppress(UserError):  # the text is worth showing without its image
            image = snippet(picture_of(hit.page.scan, hit.page.size), hit.page, hit.line, hit.box)
            parts.append(f'<img alt="" src="data:image/jpeg;base64,{b64encode(image).decode()}">')
        query, name, text = (escape(printable(text)) for text in (hit.query, hit.page.name, hit.line.text))
        parts.append(f"<p><b>{query}</b> {hit.score:.2f} in {name}<br><bdi>{text}</bdi></p>\n")
    with atomic_write(out) as temporary:
        temporary.write_bytes("".join(parts).encode())
