"""A picture of a model's attention: for each character, the prepared image, coloured where the model looked."""

import math
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw, ImageFont, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo

from recognizer.data.batch import stack
from recognizer.images.loading import scans_of
from recognizer.models.attention import AttentionRecognizer
from recognizer.models.inference import decode_lines
from recognizer.preparation.line import InkImage
from recognizer.reader import Reader
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write
from synthgen.fonts.library import load_fonts

FONTS = ("bundled:klee-one", "bundled:playpen-sans-*")  # for the labels: plain ones, in Latin, Arabic and Hebrew
HIGHLIGHT = (255, 110, 0)
LABEL_SIZE, GAP = 32, 3  # pixels
MOST_PIXELS = 30_000_000  # of all tiles together; a paragraph's are shrunk to fit
TALLEST_SHAPE = 8  # a sheet's height in widths, up to which it has one column
SIGNATURE = "recognizer attention"
VISIBLE = {" ": "_", "\n": "¶"}


def draw_attention(reader: Reader, source: Path, out: Path, greedy: bool = False) -> str:
    """Read one image, write the picture, and return the text."""
    network = reader.network
    if not isinstance(network, AttentionRecognizer):
        raise UserError(f"{reader.folder} is a CTC model, which has no attention. Give --model one that has.")
    if out.suffix.lower() != ".png":
        raise UserError(f"The picture is a PNG image. Give --out a name that ends in .png, not {out.name}.")
    if out.exists() and not _is_ours(out):
        raise UserError(f"{out} exists and is not an attention picture, so it is left as it is. Choose another --out.")
    scan, *others = scans_of(source)
    if others:
        raise UserError(f"{source} has several pages. Give an image of one.")
    images = reader.cut(scan).images
    if len(images) != 1:
        raise UserError(f"{source} is a page of {len(images)} lines, and this model reads one. Give an image of one.")
    ink = reader.prepare(images[0])
    text = decode_lines(network, [ink], None if greedy else reader.search)[0].text
    if not text:
        raise UserError(f"The model reads nothing in {source}, so there is no attention to draw.")
    batch = stack([ink], network.device)
    with torch.inference_mode():
        weights = network.attention(batch, text).numpy(force=True)
    padded = (batch.pixels[0, 0] * 255).round().byte().numpy(force=True)
    signature = PngInfo()
    signature.add_text("Software", SIGNATURE)
    with atomic_write(out) as temporary:
        sheet(padded, weights, text).save(temporary, "PNG", pnginfo=signature, compress_level=1)
    return text


def sheet(ink: InkImage, weights: NDArray[np.float32], text: str) -> Image.Image:
    """Lay out one tile for each character, column by column. `weights` is (characters, rows, columns) over `ink`."""
    scale = min(1.0, (MOST_PIXELS / len(text) / ink.size) ** 0.5)
    size = [max(1, round(scale * side)) for side in ink.shape[::-1]]
    paper = Image.fromarray(255 - cv2.resize(ink, size, interpolation=cv2.INTER_AREA)).convert("RGB")
    coloured = ImageChops.multiply(paper, Image.new("RGB", paper.size, HIGHLIGHT))
    width, height = LABEL_SIZE + size[0] + GAP, max(size[1], LABEL_SIZE) + GAP
    columns = math.ceil((len(text) * height / width / TALLEST_SHAPE) ** 0.5)
    rows = math.ceil(len(text) / columns)
    picture = Image.new("RGB", (columns * width, rows * height), "gainsboro")
    pen, faces = ImageDraw.Draw(picture), [face for font in load_fonts(FONTS) for face in font.faces]
    for number, (character, looked) in enumerate(zip(text, weights, strict=True)):
        left, top = number // rows * width, number % rows * height
        heat = cv2.convertScaleAbs(cv2.resize(looked, size), alpha=255 / float(looked.max()))
        picture.paste(Image.composite(coloured, paper, Image.fromarray(heat)), (left + LABEL_SIZE, top))
        face = next((face for face in faces if VISIBLE.get(character, character) in face.characters), faces[0])
        font = ImageFont.truetype(face.file, 0.7 * LABEL_SIZE)
        pen.text((left + LABEL_SIZE / 2, top + height / 2), VISIBLE.get(character, character), "black", font, "mm")
    return picture


def _is_ours(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            return image.info.get("Software") == SIGNATURE
    except UnidentifiedImageError:
        return False
