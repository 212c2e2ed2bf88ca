import numpy as np
import pytest
import torch

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, stack
from recognizer.decoding import Hypothesis, Word
from recognizer.decoding.beam import BeamSearch
from recognizer.decoding.greedy import greedy
from recognizer.decoding.language import LanguageModel
from recognizer.decoding.reading_order import logical_frames, logical_reading, words_as_seen
from recognizer.decoding.search_config import SearchConfig
from recognizer.models import build_network
from recognizer.training.recipe import load_recipe

SYMBOLS = " ()12abאבג"
TEXT, SEEN = "אבב (גא) 12 ג ab א", "א ab ג 12 (אג) בבא"


def frames_of(seen):
    path = [column for sign in seen for column in (1 + SYMBOLS.index(sign),) * 2 + (0,)]
    return np.log(np.eye(1 + len(SYMBOLS), dtype=np.float32)[path] * 0.989 + 0.001)


def test_frames_are_decoded_in_reading_order():
    assert greedy(logical_frames(frames_of(SEEN), SYMBOLS), SYMBOLS).text == TEXT
    assert logical_frames(latin := frames_of("ab (12)"), SYMBOLS) is latin


@pytest.mark.parametrize("word", ["אבג", "אגג"])
def test_a_language_model_of_logical_text_settles_a_doubt(word):
    doubtful = np.logaddexp(frames_of("גבא"), frames_of("גגא")) - np.float32(np.log(2))
    search = BeamSearch(SYMBOLS, LanguageModel.from_text(f"{word} גבב " * 30), SearchConfig())
    assert search(logical_frames(doubtful, SYMBOLS)).text == word


def test_words_keep_their_confidences_and_know_their_places():
    reading = logical_reading(Hypothesis(SEEN, 0.5, tuple(map(Word, SEEN.split(), [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]))))
    assert reading == Hypothesis(TEXT, 0.5, tuple(map(Word, TEXT.split(), [0.6, 0.5, 0.4, 0.3, 0.2, 0.1])))
    assert list(words_as_seen(TEXT.split()).items()) == list(zip(range(5, -1, -1), SEEN.split(), strict=True))


@pytest.mark.parametrize(
    ("preset", "order"),
    [("compact", SEEN), ("mdlstm-ctc", SEEN), ("seq2seq-small", SEEN), ("transformer-narrow", TEXT)],
)
def test_networks_with_ctc_learn_a_label_as_it_is_seen(preset, order):
    network = build_network(load_recipe(preset).network, 32, Alphabet(SYMBOLS))
    batch = Batch(stack([np.zeros((32, 200), np.uint8)], torch.device("cpu")), [TEXT])
    assert "".join(SYMBOLS[label - 1] for label in network.labels(batch, batch.extent)[0][0]) == order
