"""Sharing a page's transcription out among its lines.

A model that gets most letters wrong still gives the true text a far higher likelihood than any other, so lines are
matched by CTC likelihood and never by their readings. The lines take consecutive stretches of the text. At a price, a
line may take none, or jump to any other place.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.decoding.greedy import BLANK, LogProbs
from recognizer.decoding.lm.ngram import plain_form
from synthgen.common.code import compiled

Scores = NDArray[np.float64]  # in nats
Places = NDArray[np.int64]

# Chosen on letters that the model read with 60% of the characters wrong. Scores and prices are in nats.
SHARPNESS = 0.35  # power of the probabilities: on a strange hand a network is far too sure of itself
FLOOR = 0.002  # probability that any symbol has in any frame
CHARACTER_BONUS = 1.0  # such a network also passes over letters in silence
DECOY_LENGTH = 600  # characters of senseless text
DECOY_QUANTILE = 0.9  # of its scores; what a line earns by taking no text
OFF_BREAK = 8.0  # price of a line end that is not the text's, or the reverse, where the text follows the page
SPLIT_WORD = 10.0
LEAST_BREAKS_MET = 0.45  # share of line ends; by chance, one in five or so meets a break in the text
FIT_MARGIN = 0.45  # below the fit of the page's typical line, within which a line is still believed
LEAST_TAKEN = 0.3  # share of the lines or of the text that shows the two to belong together


class MatchThresholds(NamedTuple):
    jump: float  # its price
    run_gain: float  # that consecutive lines need over senseless text, to be more than chance
    fit: float  # share of their room that they need in addition


WHOLE_TEXT = MatchThresholds(jump=8.0, run_gain=10.0, fit=0.14)
LEFTOVERS = MatchThresholds(jump=3.0, run_gain=4.0, fit=0.08)  # with little text to choose from, chance does less


class Span(NamedTuple):
    """The characters from `start` up to `stop` that a line takes, and how much better than senseless text they fit."""

    line: int
    start: int
    stop: int
    gain: float


@dataclass(frozen=True)
class _ScoredLine:
    number: int
    frames: Scores  # (frames, kinds of symbol)
    garbage: float  # the score of senseless text
    room: float  # the most that any text could gain on that


def align_text(lines: Sequence[LogProbs], symbols: str, text: str) -> list[str | None]:
    """Return the label of each line, or None where it is in doubt. `text` has one space or newline between words."""
    kinds = {kind: number for number, kind in enumerate(dict.fromkeys([" ", *map(_kind, text)]), BLANK + 1)}
    columns = np.array([kinds[_kind(character)] for character in text])
    merge = np.zeros((len(symbols) + 1, len(kinds) + 1), np.float32)
    merge[BLANK, BLANK] = 1
    for row, symbol in enumerate(symbols, BLANK + 1):
        if _kind(symbol) in kinds:
            merge[row, kinds[_kind(symbol)]] = 1
    decoy = np.resize(columns[::-1], DECOY_LENGTH)
    scored = [_score(number, log_probs, merge, decoy) for number, log_probs in enumerate(lines)]

    off_break = 0.0
    spans = _match(scored, columns, text, off_break, WHOLE_TEXT)
    breaks_met = [text[span.stop] == "\n" for span in spans if span.stop < len(text)]
    if "\n" in text and (not breaks_met or np.mean(breaks_met) >= LEAST_BREAKS_MET):
        off_break = OFF_BREAK
        spans = _match(scored, columns, text, off_break, WHOLE_TEXT)
    taken = sum(span.stop - span.start for span in spans)
    if len(spans) <= LEAST_TAKEN * len(lines) and taken <= LEAST_TAKEN * len(text):
        return [None] * len(lines)
    spans = _match(scored, columns, text, off_break, LEFTOVERS, spans)

    labels: list[str | None] = [None] * len(lines)
    padded = f" {text} "
    fits = np.array([span.gain / scored[span.line].room for span in spans])
    for span in compress(spans, fits >= np.median(fits) - FIT_MARGIN):
        # Where the page splits a word that the text joins, there is no telling whether it shows a hyphen.
        if padded[span.start].isspace() and padded[span.stop + 1].isspace():
            labels[span.line] = text[span.start : span.stop].replace("\n", " ")
    return labels


def _kind(character: str) -> str:
    return " " if character == "\n" else plain_form(character).lower()


def _score(number: int, log_probs: LogProbs, merge: NDArray[np.float32], decoy: Places) -> _ScoredLine:
    softened = np.exp(SHARPNESS * log_probs)
    frames = np.log(softened @ merge / softened.sum(axis=1, keepdims=True) + FLOOR, dtype=np.float64)
    free = np.zeros(len(decoy))
    scores, _ = _sweep(frames, decoy, free, free + CHARACTER_BONUS)
    garbage = float(np.quantile(scores, DECOY_QUANTILE))
    best = np.maximum(frames[:, BLANK], frames[:, BLANK + 1 :].max(axis=1) + CHARACTER_BONUS).sum()
    return _ScoredLine(number, frames, garbage, max(best - garbage, 1.0))


def _match(
    lines: Sequence[_ScoredLine],
    columns: Places,
    text: str,
    off_break: float,
    thresholds: MatchThresholds,
    settled: Sequence[Span] = (),
) -> list[Span]:
    """Add to the settled spans. A run of lines that could be chance is dropped, and so is text that is taken twice."""
    done = {span.line for span in settled}
    waiting = [line for line in lines if line.number not in done]
    runs: list[list[Span]] = []
    for span in _best_spans(waiting, columns, text, off_break, thresholds.jump, settled):
        if not runs or not 0 <= span.start - runs[-1][-1].stop <= 1:
            runs.append([])
        runs[-1].append(span)
    kept = list(settled)
    for gain, run in sorted(((sum(span.gain for span in run), run) for run in runs), reverse=True):
        if gain >= thresholds.run_gain + thresholds.fit * sum(lines[span.line].room for span in run):
            kept += [span for span in run if all(span.stop <= old.start or old.stop <= span.start for old in kept)]
    return kept


def _best_spans(
    lines: Sequence[_ScoredLine], columns: Places, text: str, off_break: float, jump: float, settled: Sequence[Span]
) -> list[Span]:
    """Dynamic programming over the lines. The state is the character at which the next line starts."""
    size = len(text)
    is_break = np.array([character == "\n" for character in text + "\n"])
    is_gap = np.append(columns == BLANK + 1, True)
    # A line that ends with character i is followed by one that starts at following[i].
    following = np.minimum(np.arange(1, size + 1) + is_gap[1:], size)
    prices = np.where(is_gap, off_break * ~is_break, off_break + SPLIT_WORD)[1:] / 2
    ends = np.flatnonzero(~is_gap[:-1])
    opening = np.full(size + 1, -np.inf)
    opening[following[ends]], opening[0] = -prices[ends], 0
    bonuses = CHARACTER_BONUS - off_break * is_break[:-1]
    for span in settled:
        bonuses[span.start : span.stop] = -np.inf

    totals, steps = np.where(np.arange(size + 1) == 0, 0, -np.inf), []
    for line in lines:
        leader = int(totals.argmax())
        entry = np.maximum(totals, totals[leader] - jump)
        scores, starts = _sweep(line.frames, columns, (entry + opening)[:-1], bonuses)
        scores -= prices + line.garbage
        better = ends[scores[ends] > totals[following[ends]]]
        last_characters = np.full(size + 1, -1, np.int32)  # by the state that they lead to; -1 where it takes no text
        last_characters[following[better]] = better
        gains = (scores - entry[starts]).astype(np.float32)
        steps.append((line.number, last_characters, starts.astype(np.int32), gains, entry > totals, leader))
        totals[following[better]] = scores[better]

    spans, place = [], size if totals[size] >= totals.max() - jump else int(totals.argmax())
    for number, last_characters, starts, gains, has_jumped, leader in reversed(steps):
        if (last := int(last_characters[place])) >= 0:
            start = int(starts[last])
            spans.append(Span(number, start, last + 1, float(gains[last])))
            place = leader if has_jumped[start] else start
    return spans[::-1]


@compiled(nogil=True)
def _sweep(frames: Scores, columns: Places, entry: Scores, bonuses: Scores) -> tuple[Scores, Places]:
    """For each character, the best CTC path through all the frames that ends with it, and where that path starts.

    Starting at character i scores `entry[i]`, and writing it scores `bonuses[i]`.
    """
    size = len(columns)
    inked, blank = np.full(size, -np.inf), np.full(size, -np.inf)
    inked_start, blank_start = np.arange(size), np.arange(size)
    waited = 0.0
    for time in range(len(frames)):
        frame = frames[time]
        for index in range(size - 1, -1, -1):
            score, start = entry[index] + waited, index
            if index and blank[index - 1] > score:
                score, start = blank[index - 1], blank_start[index - 1]
            if index and inked[index - 1] > score and columns[index - 1] != columns[index]:
                score, start = inked[index - 1], inked_start[index - 1]
            score += bonuses[index]
            if inked[index] > score:
                score, start = inked[index], inked_start[index]
            if inked[index] > blank[index]:
                blank[index], blank_start[index] = inked[index], inked_start[index]
            blank[index] += frame[BLANK]
            inked[index], inked_start[index] = score + frame[columns[index]], start
        waited += frame[BLANK]
    return np.maximum(inked, blank), np.where(inked > blank, inked_start, blank_start)
