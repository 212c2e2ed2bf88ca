"""A few successive words, cut out of transcribed lines, for Bluche et al.'s tables by length of input.

Few datasets say where their words are, so a CTC model finds each word of the transcription along its line.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from recognizer.decoding import Word
from recognizer.evaluation.stacked_lines import stack_images
from recognizer.preparation.line import prepare_with_origin
from recognizer.reader import Reader
from recognizer.records import Record
from recognizer.word_boxes import boxed
from synthgen.shards import encode_png

MARGIN = 2  # pixels beside the ink


class LocatedLine(NamedTuple):
    record: Record
    spans: Sequence[tuple[int, int]]  # the first and last columns of each word


def locate_words(reader: Reader, records: Sequence[Record]) -> list[LocatedLine]:
    """Leave out the lines that are blank."""
    located = []
    for record in records:
        image = record.image()
        ink, origin = prepare_with_origin(image, reader.config.preparation)
        if origin and (words := [Word(text, 1.0) for text in record.text.split()]):
            (scores,) = reader.engine.log_probs([ink])
            placed = boxed(words, ink, scores, reader.config.alphabet, origin.points, image.shape[::-1])
            located.append(LocatedLine(record, [(word.box[0], word.box[2]) for word in placed if word.box]))
    return located


def excerpts(located: Sequence[LocatedLine], words: int | None, lines: int) -> Iterator[Record]:
    """Yield images of `lines` lines, each of so many successive words or else whole. No word is used twice."""
    rng = np.random.default_rng(0)
    for _, page in groupby(located, lambda line: (line.record.page, line.record.split)):
        pieces = [piece for line in page for piece in _pieces(line, words)]
        for start in range(0, len(pieces) - lines + 1, lines):
            first, *_ = own = pieces[start : start + lines]
            image = stack_images([piece.image() for piece in own], rng) if lines > 1 else first.image()
            text = "\n".join(piece.text for piece in own)
            yield Record(first.id, text, encode_png(image), first.split, first.writer, first.page)


def _pieces(line: LocatedLine, words: int | None) -> Iterator[Record]:
    record, spans = line
    if words is None:
        yield record
        return
    image, texts = record.image(), record.text.split()
    for start in range(0, len(texts) - words + 1, words):
        lefts, rights = zip(*spans[start : start + words], strict=True)
        piece = encode_png(image[:, max(min(lefts) - MARGIN, 0) : max(rights) + MARGIN])
        text = " ".join(texts[start : start + words])
        yield Record(f"{record.id}-{start}", text, piece, record.split, record.writer, record.page)
