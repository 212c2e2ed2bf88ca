from itertools import groupby, pairwise, product

import numpy as np
import pytest
from scipy.special import log_softmax

from recognizer.data.copyist import Copyist
from recognizer.data.splicing import CutLine, Splicer, SplicingConfig, character_edges
from recognizer.decoding.paths import character_frames


@pytest.mark.parametrize("label", [[1], [1, 2], [2, 2], [1, 2, 1]])
def test_characters_lie_on_the_best_of_all_paths(label):
    paths = [path for path in product(range(3), repeat=6) if [key for key, _ in groupby(path) if key] == label]
    for seed in range(5):
        log_probs = log_softmax(np.random.default_rng(seed).normal(0, 2, (6, 3)), axis=1)
        best = max(paths, key=lambda path: log_probs[range(6), path].sum())
        middles = [np.mean(list(frames)) + 0.5 for key, frames in groupby(range(6), best.__getitem__) if key]
        assert character_frames(log_probs, label).tolist() == middles


def test_a_label_too_long_for_its_frames_has_no_places():
    assert character_frames(np.zeros((2, 3)), [1, 1]) is None


def test_cuts_go_through_the_gaps_between_characters():
    line = np.zeros((32, 40), np.uint8)
    line[:, 4:10] = line[:, 11:26] = line[:, 27:36] = 255
    assert character_edges(line, np.array([6.0, 18.0, 30.0])) == [4, 10, 26, 36]


def spelt(text, group=""):
    """A line whose first row holds its characters, and whose second the first letter of its group."""
    rows = [list(text.encode()), list(group[:1].encode() * len(text))]
    return CutLine(np.array(rows[: 1 + bool(group)], np.uint8), text, range(len(text) + 1), group)


@pytest.mark.parametrize("texts", [["a great oak", "go east", "a stork or a basket"], ["abab", "bbaa"]])
def test_a_spliced_line_shows_its_label_and_only_pairs_that_were_written(texts):
    lines = list(map(spelt, texts))
    splicer, rng = Splicer(lines, SplicingConfig(longest_piece=3)), np.random.default_rng(0)
    spliced = [splicer.splice(12, 2, rng) for _ in range(50)]
    for line, text in spliced:
        assert line.tobytes() == b"\0\0" + text.encode() + b"\0\0"
        assert text == " ".join(text.split())
        assert set(pairwise(text)) <= {pair for written in texts for pair in pairwise(written)}
    assert len({text for _, text in spliced}) > 40


def test_a_copy_shows_its_label_in_one_hand_and_borrows_only_what_that_lacks():
    lines = [spelt("le chat dort sur une natte", "A")] * 20 + [spelt("wer hat das", "B")]
    copyist, rng = Copyist(lines, [line.group for line in lines], SplicingConfig()), np.random.default_rng(0)
    (characters, hands), text = copyist.copy("the cat was quite new", 0, 1, rng)
    assert text == "the cat was new"
    assert characters.tobytes() == b"\0the cat was new\0"
    assert hands.tobytes() == b"\0AAAAAAAABAAAAAB\0"
    assert copyist.copy("das", 20, 1, rng) is None  # too little is known of that hand
