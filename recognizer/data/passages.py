"""The stream of words, lines and paragraphs that a paragraph reader learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from recognizer.data.augment import augment
from recognizer.data.batch import Batch, stack
from recognizer.data.stream import Stream
from recognizer.preparation.line import InkImage
from recognizer.preparation.paragraph import Points, join_scans, paragraph_ink, prepare_photo, standardise
from recognizer.records import Record
from synthgen.common.errors import UserError
from synthgen.common.types import GreyImage

POOL_BATCHES = 8  # fewer than for lines, as every stage of a curriculum starts with a new pool
SYNTHETIC_TRIES = 10
BLANK_RANGE = 1  # grey levels, from rounding
_PASSAGES = 2  # key of the random stream


class Passage(NamedTuple):
    ink: InkImage
    text: str
    middles: Points  # a point on each line, or none if they are unknown
    span: tuple[float, float] = (0.0, 1.0)  # shares of the width between which the text lies


class Example(NamedTuple):
    image: InkImage
    text: str
    middles: list[float]
    span: tuple[float, float] = (0.0, 1.0)


@dataclass
class PassageStream(Stream):
    """Stored lines are joined with those that follow them, and stored paragraphs are cut down if their geometry allows.

    The generators must draw passages of the wanted size already.
    """

    lines: tuple[int, int] = field(kw_only=True)  # the fewest and the most
    words: bool = field(kw_only=True)  # take single words where their places are known
    max_pixels: int = field(kw_only=True)
    photo_height: int | None = field(default=None, kw_only=True)  # if given, images are used whole, as photographs

    @property
    def pool_batches(self) -> int:
        return min(super().pool_batches, POOL_BATCHES)

    def _batch(self, examples: Sequence[Any], device: torch.device) -> Batch:
        images, texts, middles, spans = zip(*examples, strict=True)
        return Batch(stack(images, device), texts, middles, spans)

    def _pool(self, pool: int) -> list[list[Any]]:
        rng = np.random.default_rng([self.seed, _PASSAGES, pool])
        synthetic, stored = self._positions(pool)
        examples = list(map(self._synthetic_example, synthetic))
        for position in stored:
            example = self._stored_example(self._index(position), rng)
            examples.append(self._disguised(example, rng) if position >= len(self.stored) else example)
        order = np.argsort([len(example.text) for example in examples], kind="stable").reshape(-1, self.batch_size)
        return [[self._wide_enough(examples[i]) for i in members] for members in rng.permutation(order)]

    def _synthetic_example(self, position: int) -> Example:
        """A rare sample comes out too large. It must not end a long run, so the next one takes its place."""
        for sample in map(self._sample, range(position, position + SYNTHETIC_TRIES)):
            try:
                return self._example(self._located(sample.image, sample.text, sample.metadata))
            except UserError as error:
                refusal = error
        raise UserError(f"The synthetic passages cannot be learnt. {refusal}")

    def _stored_example(self, index: int, rng: np.random.Generator) -> Example:
        """A passage that is too large loses lines until it fits."""
        for count in range(rng.integers(self.lines[0], self.lines[1] + 1), 0, -1):
            passage = self._stored_passage(index, count, rng)
            try:
                return self._example(passage)
            except UserError as error:
                refusal = error
        raise UserError(f"{self.stored[index].id} cannot be learnt. {refusal}")

    def _stored_passage(self, index: int, count: int, rng: np.random.Generator) -> Passage:
        record = self.stored[index]
        lines = record.metadata.get("lines") if "x_height" in record.metadata else None  # as synthgen describes them
        if self.photo_height:
            return self._located(record.image(), record.text, record.metadata if lines else {})
        if lines and self.words:
            words = [word for line in lines for word in line["words"]]
            word = words[rng.integers(len(words))]
            left, top, right, bottom = word["box"]
            return self._located(record.image()[top:bottom, left:right], word["text"], {})
        if "\n" not in record.text:
            return self._joined(successive_lines(self.stored, index, count), rng)
        if not lines:
            return self._located(record.image(), record.text, {})
        first = rng.integers(max(len(lines) - count, 0) + 1)
        lines = lines[first : first + count]
        top, bottom = min(line["box"][1] for line in lines), max(line["box"][3] for line in lines)
        text, geometry = "\n".join(line["text"] for line in lines), {**record.metadata, "lines": lines}
        return self._located(record.image()[top:bottom], text, geometry, top)

    def _joined(self, records: Sequence[Record], rng: np.random.Generator) -> Passage:
        joined, middles, is_inked = join_scans([record.image() for record in records], self.preparation, rng)
        return Passage(joined, "\n".join(record.text for record in compress(records, is_inked)), middles)

    def _located(self, image: GreyImage, text: str, geometry: Mapping[str, Any], top: int = 0) -> Passage:
        ink = image if self.photo_height else paragraph_ink(image, self.preparation)
        if not geometry or ink.shape != image.shape:  # a border was cut off, which moved everything
            return Passage(ink, text, np.empty((0, 2)))
        baselines = np.array([np.mean(line["baseline"], 0) for line in geometry["lines"]])
        passage = Passage(ink, text, baselines - (0, top + geometry["x_height"] / 2))
        if not self.photo_height:
            return passage
        lefts, _, rights, _ = np.array([line["box"] for line in geometry["lines"]]).T / image.shape[1]
        return passage._replace(span=(lefts.min(), rights.max()))

    def _example(self, passage: Passage) -> Example:
        if self.photo_height:
            image = prepare_photo(passage.ink, self.photo_height, self.max_pixels)
            middles = (passage.middles[:, 1] * len(image) / len(passage.ink)).astype(np.float32)
        else:
            image, middles = standardise(passage.ink, passage.middles, self.preparation, self.max_pixels)
        # A label over a blank image would teach the network to invent text.
        is_blank = np.ptp(image) <= BLANK_RANGE
        return Example(image, "", []) if is_blank else Example(image, passage.text, middles.tolist(), passage.span)

    def _disguised(self, example: Example, rng: np.random.Generator) -> Example:
        """Move the ink of a passage about as far as that of a single line, and keep track of the lines' middles."""
        config, (height, width) = self.augmentation, example.image.shape
        share = self.preparation.height / height
        local = {name: share * getattr(config, name) for name in ("shear", "shift", "elastic", "knot_spacing")}
        stretch, zoom = np.exp(rng.normal(0, [config.stretch, config.zoom]))
        image = augment(example.image, round(stretch * width), config.model_copy(update={**local, "zoom": 0}), rng)
        image = cv2.resize(image, (image.shape[1], round(zoom * height)))
        return example._replace(image=image, middles=[zoom * middle for middle in example.middles])

    def _wide_enough(self, example: Example) -> Example:
        height, width = example.image.shape
        return example._replace(image=cv2.resize(example.image, (max(width, self.min_width(example.text)), height)))


def successive_lines(records: Any, index: int, count: int) -> list[Record]:
    """Return up to `count` neighbouring lines of one page, from `index` on, or from before it at the page's end."""
    run = [records[index]]
    for step in (1, -1):
        place = index + step
        while len(run) < count and 0 <= place < len(records):
            record = records[place]
            if record.page != run[0].page or "\n" in record.text:
                break
            run.insert(len(run) if step > 0 else 0, record)
            place += step
    return run
