import itertools
import math
import re
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from rapidfuzz.distance import Levenshtein
from scipy.special import log_softmax

from recognizer.decoding import kernels, language
from recognizer.decoding.adaptation import adapt_decoding
from recognizer.decoding.beam import BeamSearch
from recognizer.decoding.greedy import greedy
from recognizer.decoding.language import FLOOR, LanguageModel, sample_evenly
from recognizer.decoding.lm import kneser_ney
from recognizer.decoding.lm.fragments import common_runs
from recognizer.decoding.search_config import SearchConfig
from synthgen.common.errors import UserError
from synthgen.corpus import load_corpus

SYMBOLS = " abcdefghijklmnopqrstuvwxyz0123456789éüż"
ENGLISH = "the of and to in that it was for on are with they be at one have this from by word but what some quick house"
FINNISH = "ja on ei se että hän oli kun mutta niin kuin joka tai jos vain myös kaikki sitten vielä kanssa".translate(
    str.maketrans("äö", "üé")
)


def sentences(words, count, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(words.split(), 8)) for _ in range(count)]


def codes(count, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join("".join(rng.choice(list(SYMBOLS[1:]), 6)) for _ in range(5)) for _ in range(count)]


def network_output(text, noise=0.0, seed=0, symbols=SYMBOLS):
    """A frame for each character, then a blank one. The probabilities are calibrated: doubt matches the noise."""
    columns = [column for character in text for column in (symbols.index(character) + 1, 0)]
    evidence = np.eye(len(symbols) + 1)[columns]
    if not noise:
        return log_softmax(15 * evidence, axis=1).astype(np.float32)
    evidence[::2] += np.random.default_rng(seed).normal(0, noise, evidence[::2].shape)
    return log_softmax(evidence / noise**2, axis=1).astype(np.float32)


def noisy(lines, noise=0.3):
    return [(network_output(line, noise, seed), line) for seed, line in enumerate(lines)]


def errors(decode, lines):
    return sum(Levenshtein.distance(decode(log_probs).text, label) for log_probs, label in lines)


def greedily(log_probs):
    return greedy(log_probs, SYMBOLS)


@pytest.fixture(scope="module")
def english():
    return LanguageModel.from_text(" ".join(sentences(ENGLISH, 2000)) + " cafe 1900" * 20)


@pytest.fixture(scope="module", params=["greedy", "beam"])
def decode(request, english):
    return greedily if request.param == "greedy" else BeamSearch(SYMBOLS, english, SearchConfig())


def test_greedy_merges_repeats_and_drops_blanks():
    log_probs = log_softmax(9 * np.eye(4, dtype=np.float32)[[3, 1, 1, 0, 1, 2, 2, 3, 0, 3, 2, 3]], axis=1)
    assert greedy(log_probs, "ab ").text == "aab b"


@pytest.mark.parametrize("text", ["", "a", "0" * 20, "the 4471 żüé xqzj", "the quick house " * 2000 + "was"], ids=len)
def test_clear_writing_is_read_whatever_it_says(decode, text):
    reading = decode(network_output(text))
    assert reading.text == text
    assert 0.5 < reading.confidence <= 1


def test_blank_frames_give_no_text(decode):
    assert decode(log_softmax(9 * np.eye(len(SYMBOLS) + 1, dtype=np.float32)[[0] * 50], axis=1)).text == ""


def test_an_untrained_network_has_low_confidence(decode):
    log_probs = log_softmax(np.random.default_rng(0).normal(size=(60, len(SYMBOLS) + 1)).astype(np.float32), axis=1)
    assert 0 <= decode(log_probs).confidence < 0.5


def test_the_doubtful_word_of_a_line_is_the_least_confident(decode):
    log_probs = network_output(" the  quick house was ")
    log_probs[2 * len(" the  quick ho")] = np.log(np.isin(np.arange(len(SYMBOLS) + 1), [2, 15, 22]) / 3 + 1e-6)
    words = decode(log_probs).words
    assert [word.text for word in words] == decode(log_probs).text.split()
    first, second, doubtful, last = (1 - word.confidence for word in words)
    assert doubtful > 1.5 * max(first, second, last)


def test_the_probability_of_reaching_a_space_equals_the_sum_over_all_paths():
    frames = np.random.default_rng(0).dirichlet(np.ones(3), 7)
    expected = Counter()
    for path in itertools.product(range(3), repeat=len(frames)):
        text = re.sub(" +", " ", " " + "".join(["", " ", "a"][column] for column, _ in itertools.groupby(path)))
        for start in (" aa ", " aa a "):
            expected[start] += text.startswith(start) * frames[range(len(frames)), path].prod()
    reached = np.empty(6)
    kernels.reach(frames, np.array([1, 2, 2, 1, 2, 1]), 1, reached)
    assert np.exp(reached[[3, 5]]) == pytest.approx(list(expected.values()))


def test_the_least_confident_lines_hold_the_errors(decode):
    rng = np.random.default_rng(0)
    lines = [(network_output(text, rng.uniform(0.2, 0.4), i), text) for i, text in enumerate(sentences(ENGLISH, 100))]
    lines.sort(key=lambda line: decode(line[0]).confidence)
    assert errors(decode, lines[:20]) >= 0.35 * errors(decode, lines) > 0


@pytest.mark.parametrize("symbols", ["ab ", "abc"])
@pytest.mark.parametrize(("weight", "bonus"), [(0, 0), (0.7, 0.5), (2, 3)])
def test_a_wide_beam_equals_the_sum_over_all_paths(symbols, weight, bonus):
    model, _ = adapt_decoding(LanguageModel.from_text("ab aab ba cab " * 3), ["bb a", "bb ac"], symbols)
    config = SearchConfig(beam=1024, weight=weight, bonus=bonus, frame_margin=99, beam_margin=99)
    search = BeamSearch(symbols, model, config)
    alphabet = "".join(dict.fromkeys(symbols + " "))
    for seed in range(10):
        log_probs = log_softmax(np.random.default_rng(seed).normal(0, 2, (5, 4)), axis=1).astype(np.float32)
        scores = defaultdict(float)
        for path in itertools.product(range(4), repeat=5):
            text = "".join(symbols[column - 1] for column, _ in itertools.groupby(path) if column)
            scores[" ".join(text.split())] += math.exp(log_probs[range(5), path].sum())
        for text in filter(None, scores):
            scores[text] *= np.prod(model.probabilities(text + " ", alphabet) ** weight * math.exp(bonus))
        assert search(log_probs).text == max(scores, key=scores.get)


def test_the_language_model_corrects_doubtful_letters(english):
    lines = noisy(sentences(ENGLISH, 40, seed=1))
    assert errors(BeamSearch(SYMBOLS, english, SearchConfig()), lines) < errors(greedily, lines) / 2


def test_threads_share_one_search(english):
    search = BeamSearch(SYMBOLS, english, SearchConfig())
    lines = [log_probs for log_probs, _ in noisy(sentences(ENGLISH, 40))]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(search, lines)) == list(map(search, lines))


def discounts_by_the_book(counts):
    """Chen and Goodman's equation 26, with the three changes that docs/decoding.md names."""
    n = {count: list(counts.values()).count(count) + 1 for count in range(1, 5)}
    y = n[1] / (n[1] + 2 * n[2])
    one, two, more = 1 - 2 * y * n[2] / n[1], 2 - 3 * y * n[3] / n[2], 3 - 4 * y * n[4] / n[3]
    one, two, more = min(max(one, 0.3), 0.95), min(max(two, 0.6), 1.9), min(max(more, 0.9), 2.85)
    return {ngram: {1: one, 2: two}.get(count, more * (count / 3) ** 0.6) for ngram, count in counts.items()}


def kneser_ney_by_the_book(text, order):
    counts = {order: Counter((text + text)[i : i + order] for i in range(len(text)))}
    for length in range(order - 1, 0, -1):
        counts[length] = Counter(ngram[1:] for ngram in counts[length + 1])

    def probability(ngram):
        if not ngram:
            return 1 / (len(set(text)) + 1)
        level = counts[len(ngram)]
        discounts = discounts_by_the_book(level)
        rivals = [other for other in level if other[:-1] == ngram[:-1]]
        if not rivals:
            return probability(ngram[1:])
        spare = sum(discounts[rival] for rival in rivals) * probability(ngram[1:])
        return (level[ngram] - discounts.get(ngram, 0) + spare) / sum(level[rival] for rival in rivals)

    return probability


def test_probabilities_equal_the_textbook_recursion():
    text = " ".join(sentences(ENGLISH, 30))
    oracle = kneser_ney_by_the_book(text + " ", order=4)
    line = " the quick thouse ot wast"
    expected = [oracle(line[max(0, end - 4) : end]) for end in range(2, len(line) + 1)]
    model = LanguageModel(kneser_ney.estimate_ngrams(text, 10**6, order=4))
    found = (model.probabilities(line[1:], SYMBOLS[:27]) - FLOOR / 27) / (1 - FLOOR)
    assert found == pytest.approx(expected, rel=0.08)  # one byte a probability


@pytest.mark.parametrize("max_ngrams", [10, 300, 10**6])
@pytest.mark.parametrize("history", ["", "th", "the quick hous", "żż9", "kaikk"])
def test_probabilities_sum_to_one(max_ngrams, history):
    ngrams = kneser_ney.estimate_ngrams(" ".join(sentences(ENGLISH, 200)), max_ngrams).checked()
    assert len(ngrams.arc_labels) <= max_ngrams + len(ngrams.vocabulary) + 1
    general = LanguageModel(ngrams)
    for model in (general, replace(general, personal=language.personal_ngrams([FINNISH]), personal_share=0.4)):
        total = sum(model.probabilities(history + symbol, SYMBOLS + "語")[-1] for symbol in SYMBOLS + "語")
        assert total == pytest.approx(1, abs=0.03)


def test_pruning_most_ngrams_costs_little(english):
    pruned = LanguageModel(kneser_ney.estimate_ngrams(" ".join(sentences(ENGLISH, 2000)), 500))
    assert len(pruned.general.arc_labels) < len(english.general.arc_labels) / 10
    text = " ".join(sentences(ENGLISH, 50, seed=1))
    whole, small = (-np.log(model.probabilities(text, SYMBOLS)).mean() for model in (english, pruned))
    assert small < 1.05 * whole


def test_accents_use_the_plain_letter_and_digits_are_alike(english):
    accented, plain = (english.probabilities(word, SYMBOLS) for word in ("café ", "cafe "))
    assert accented[3] > 10 * FLOOR / len(SYMBOLS)
    assert accented[4] == plain[4]
    assert (english.probabilities("1900", SYMBOLS) == english.probabilities("7352", SYMBOLS)).all()


def test_thousands_of_characters_are_modelled():
    symbols = " " + "".join(map(chr, range(0x4E00, 0x4E00 + 3000)))
    model = LanguageModel.from_text(symbols * 5)
    assert model.probabilities(symbols[2000:2010], symbols)[4:].min() > 0.5


def test_a_large_corpus_is_sampled_from_every_part():
    sample = sample_evenly([f"{letter * 4} " * 40_000 for letter in "abcd"], 800_000, limit=80_000)
    assert [sample.count(letter * 4) for letter in "abcd"] == pytest.approx([4000] * 4, rel=0.25)


def test_a_corpus_is_built_once(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "book.txt").write_text("\n".join(sentences(ENGLISH, 50)))
    corpus = load_corpus([tmp_path / "book.txt"])
    built = LanguageModel.from_corpus(corpus)
    monkeypatch.delattr(LanguageModel, "from_text")
    assert (LanguageModel.from_corpus(corpus).general.arc_links == built.general.arc_links).all()


def test_saving_and_loading_changes_nothing(english, tmp_path):
    model, _ = adapt_decoding(english, sentences(FINNISH, 20), SYMBOLS)
    model.save(tmp_path / "a")
    loaded = LanguageModel.load(tmp_path / "a")
    assert loaded.learnt_runs() == model.learnt_runs() != Counter()
    assert (loaded.probabilities(FINNISH + ENGLISH, SYMBOLS) == model.probabilities(FINNISH + ENGLISH, SYMBOLS)).all()
    loaded.save(tmp_path / "b")
    assert (tmp_path / "a" / model.FILE).read_bytes() == (tmp_path / "b" / model.FILE).read_bytes()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("format_version", 99, "version 99"), ("general.arc_links", 2**31, "damaged"), ("personal_share", 7, "damaged")],
)
def test_unusable_tables_are_refused(english, tmp_path, name, value, message):
    english.save(tmp_path)
    tensors = safetensors.numpy.load_file(tmp_path / english.FILE)
    safetensors.numpy.save_file(tensors | {name: np.full_like(tensors[name], value)}, tmp_path / english.FILE)
    with pytest.raises(UserError, match=message):
        LanguageModel.load(tmp_path)


def test_a_missing_or_truncated_file_is_named(english, tmp_path):
    with pytest.raises(UserError, match=r"language\.safetensors is missing"):
        LanguageModel.load(tmp_path)
    english.save(tmp_path)
    (tmp_path / english.FILE).write_bytes((tmp_path / english.FILE).read_bytes()[:-9])
    with pytest.raises(UserError, match=r"language\.safetensors is damaged"):
        LanguageModel.load(tmp_path)


@pytest.mark.parametrize("validation_lines", [0, 30])
@pytest.mark.parametrize("make_lines", [codes, lambda count, seed: sentences(FINNISH, count, seed)])
def test_adapting_does_no_harm_on_codes_or_another_language(english, make_lines, validation_lines):
    model, search = adapt_decoding(english, make_lines(16, 1), SYMBOLS, noisy(make_lines(validation_lines, 2)))
    lines = noisy(make_lines(100, 3))
    adapted = errors(BeamSearch(SYMBOLS, model, search), lines)
    assert adapted <= 1.02 * errors(greedily, lines)
    assert adapted < errors(BeamSearch(SYMBOLS, english, SearchConfig()), lines)


@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_text_like_the_corpus_keeps_the_weight(english, count):
    model, search = adapt_decoding(english, sentences(ENGLISH, count, seed=1), SYMBOLS)
    assert model.personal_share < 0.2
    assert search.weight == SearchConfig().weight


def test_validation_lowers_a_harmful_weight_and_stays_out_of_the_model(english):
    training = sentences(ENGLISH, 20, seed=1)
    model, search = adapt_decoding(english, training, SYMBOLS, noisy(codes(30)))
    assert search.weight < SearchConfig().weight / 2
    assert model.learnt_runs() == common_runs(training)
    without, _ = adapt_decoding(english, training, SYMBOLS)
    assert (model.probabilities(codes(1)[0], SYMBOLS) == without.probabilities(codes(1)[0], SYMBOLS)).all()


def test_adapting_again_keeps_earlier_lines_without_trusting_repeats(english):
    once, search = adapt_decoding(english, codes(30), SYMBOLS)
    for repeated in (codes(30), []):
        twice, search_again = adapt_decoding(once, repeated, SYMBOLS)
        assert (twice.personal_share, search_again) == (once.personal_share, search)
    more, _ = adapt_decoding(once, sentences(FINNISH, 5), SYMBOLS)
    assert more.learnt_runs().total() > 0.3 * once.learnt_runs().total()


def test_further_fine_tuning_still_knows_the_earlier_words(english):
    first, _ = adapt_decoding(english, sentences(FINNISH, 60), SYMBOLS)
    later = sentences("zwei drei vier sechs sieben acht neun zehn elf", 60)
    both, only = (adapt_decoding(start, later, SYMBOLS)[0] for start in (first, english))
    text = " ".join(sentences(FINNISH, 10, seed=1))
    with_them, without, before = (-np.log(m.probabilities(text, SYMBOLS)).mean() for m in (both, only, first))
    assert with_them < 1.5 * before < without


def rebuilt(ngrams, line, known=12):
    """Continue the start of a line with the likeliest character, as someone who holds the model might."""
    model, text = LanguageModel(ngrams), line[:known]
    while len(text) < len(line):
        text += max(SYMBOLS, key=lambda symbol: model.probabilities(text[-8:] + symbol, SYMBOLS)[-1])
    return text


@pytest.mark.parametrize("count", [1, 5, 200, 400])
def test_no_transcription_can_be_rebuilt_from_a_saved_model(english, tmp_path, count):
    lines = ["patient odile marchand got syphilis", *sentences(ENGLISH, count - 1)]
    assert rebuilt(kneser_ney.estimate_ngrams(" ".join(lines), 10**6), lines[0]) == lines[0]  # so the attempt is sound
    adapt_decoding(english, lines * 3, SYMBOLS)[0].save(tmp_path)
    model = LanguageModel.load(tmp_path)
    assert Levenshtein.normalized_distance(rebuilt(model.personal, lines[0])[12:], lines[0][12:]) > 0.5
    stored = (tmp_path / model.FILE).read_bytes()
    assert not any(word.encode() in stored for word in ("odile", "march", "syphi", "le m", *lines))
    assert (b"syph" in stored) == (count == 400)  # among enough other text, short runs inside a word are kept


def test_a_users_own_corpus_cannot_be_rebuilt_either(tmp_path):
    line = "patient odile marchand got syphilis"
    (tmp_path / "notes.txt").write_text("\n".join([line, *sentences(ENGLISH, 20)]))
    model = LanguageModel.from_corpus(load_corpus([tmp_path / "notes.txt"]))
    assert Levenshtein.normalized_distance(rebuilt(model.general, line)[12:], line[12:]) > 0.5
    assert model.probabilities("the quick", SYMBOLS)[-3:].min() > 0.5


def test_fragments_predict_nearly_as_well_as_the_whole_text():
    lines, text = sentences(FINNISH, 200), " ".join(sentences(FINNISH, 30, seed=1))
    parts = kneser_ney.estimate_ngrams(" ".join(lines), 10**6), language.personal_ngrams(lines)
    whole, private = (-np.log(LanguageModel(part.checked()).probabilities(text, SYMBOLS)).mean() for part in parts)
    assert private < 1.05 * whole


def test_a_version_1_model_opens_whole_and_is_saved_without_its_text(english, tmp_path):
    lines = ["patient odile marchand got syphilis", *sentences(FINNISH, 20)]
    old = LanguageModel(english.general, kneser_ney.estimate_ngrams(" ".join(lines), 10**6), 0.3)
    tensors = {
        "format_version": np.array([1]),
        "personal_share": np.array([0.3]),
        "transcriptions": np.frombuffer("".join(f"{line}\n" for line in lines).encode(), np.uint8),
        **{f"{part}.{k}": v for part in ("general", "personal") for k, v in getattr(old, part)._asdict().items()},
    }
    safetensors.numpy.save_file(tensors, tmp_path / old.FILE)
    opened = LanguageModel.load(tmp_path)
    assert opened.transcriptions == tuple(lines)
    assert (opened.probabilities(lines[0], SYMBOLS) == old.probabilities(lines[0], SYMBOLS)).all()
    opened.save(tmp_path)
    saved = LanguageModel.load(tmp_path)
    assert (saved.transcriptions, saved.learnt_runs()) == ((), common_runs(lines))
    assert "syph" not in rebuilt(saved.personal, lines[0])
