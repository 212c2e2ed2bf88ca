import textwrap

import numpy as np
import pytest
from scipy.special import log_softmax

from recognizer.decoding import alignment
from recognizer.decoding.alignment import align_text
from recognizer.decoding.greedy import greedy
from recognizer.evaluation.metrics import score

SYMBOLS = " abcdefghijklmnopqrstuvwxyz"


def lines_of(count, seed=0):
    rng = np.random.default_rng(seed)
    return [
        " ".join("".join(rng.choice(list(SYMBOLS[1:]), rng.integers(3, 8))) for _ in range(6)) for _ in range(count)
    ]


def seen(lines, noise=0.6):
    """What a network makes of the lines. With this much noise, it gets most characters wrong."""
    rng, outputs = np.random.default_rng(0), []
    for line in lines:
        evidence = np.eye(len(SYMBOLS) + 1)[[column for sign in line for column in (SYMBOLS.index(sign) + 1, 0)]]
        evidence[::2] += rng.normal(0, noise, evidence[::2].shape)
        outputs.append(log_softmax(10 * evidence, axis=1).astype(np.float32))
    return outputs


LINES = lines_of(12)


@pytest.mark.parametrize("text", ["\n".join(LINES), " ".join(LINES), textwrap.fill(" ".join(LINES), 60)], ids=len)
def test_a_poor_model_finds_every_line_however_the_text_is_broken(text):
    assert score(LINES, [greedy(line, SYMBOLS).text for line in seen(LINES)]).cer > 45
    assert align_text(seen(LINES), SYMBOLS, text) == LINES


@pytest.mark.parametrize("separator", ["\n", " "])
@pytest.mark.parametrize("noise", [0.1, 0.5])
def test_missing_extra_and_reordered_lines(separator, noise):
    stamp, note = lines_of(2, seed=1)
    page = [*LINES[:3], stamp, *LINES[3:]]
    text = separator.join([*LINES[8:], note, *LINES[:5], *LINES[6:8]])
    assert align_text(seen(page, noise), SYMBOLS, text) == [
        None if line in (stamp, LINES[5]) else line for line in page
    ]


@pytest.mark.parametrize("noise", [0.1, 0.6])
def test_the_text_of_another_page_labels_nothing(noise):
    assert align_text(seen(LINES, noise), SYMBOLS, "\n".join(lines_of(12, seed=2))) == [None] * len(LINES)


def test_labels_keep_what_the_model_cannot_write():
    labels = [f"{line.title().replace('e', 'é')}ϟ." for line in LINES]
    assert align_text(seen(LINES), SYMBOLS, "\n".join(labels)) == labels


def test_a_word_that_only_the_page_splits_labels_neither_line():
    page = [*LINES[:3], f"{LINES[3]} incompre", f"hensible {LINES[4]}", *LINES[5:]]
    text = " ".join(page).replace("incompre hensible", "incomprehensible")
    assert align_text(seen(page, 0.1), SYMBOLS, text) == [*LINES[:3], None, None, *LINES[5:]]


def test_a_page_without_lines():
    assert align_text([], SYMBOLS, "some text") == []


def test_the_sweep_finds_the_best_of_all_paths():
    rng = np.random.default_rng(0)
    frames, columns, entry = rng.normal(size=(5, 3)), np.array([1, 2, 2, 1]), rng.normal(size=4)
    best = np.full(4, -np.inf)
    for path in np.ndindex(*[3] * len(frames)):
        written = [column for column, before in zip(path, (0, *path), strict=False) if column not in (0, before)]
        for start in range(4):
            if written and columns[start : start + len(written)].tolist() == written:
                total = entry[start] + frames[range(5), path].sum() + 0.5 * len(written)
                best[start + len(written) - 1] = max(best[start + len(written) - 1], total)
    assert alignment._sweep(frames, columns, entry, np.full(4, 0.5))[0] == pytest.approx(best)
