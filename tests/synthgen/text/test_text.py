import re
import string
import unicodedata
from collections import Counter
from itertools import product

import numpy as np
import pytest

from synthgen import corpus as corpus_module
from synthgen.common.errors import UserError
from synthgen.corpus import load_corpus
from synthgen.labels import LATIN_ALPHABET, clean_label
from synthgen.text.sampling import TextConfig, TextSampler

LATIN = frozenset(LATIN_ALPHABET)
PLAIN = TextConfig(invented=0)
WORDS = ["".join(letters) for letters in product("bdklmnst", "aeiou", "lnrst", "aeo")]
RUSSIAN = "Вчера Иван долго гулял по городу, а потом написал 12 писем. Анна ответила ему утром. " * 20
ARABIC = "كتب الولد رسالة طويلة إلى صديقه في عام ١٩٥٠، ثم ذهب إلى السوق. " * 20


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path / "cache"))

    def write(text, name="corpus.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def sample(sources, count=300, config=PLAIN, drawable=LATIN, keep_lines=False):
    sampler = TextSampler(load_corpus(sources), config, frozenset(drawable), keep_lines, seed=0)
    rng = np.random.default_rng(0)
    return [sampler.line(index, rng) for index in range(count)]


@pytest.fixture(scope="module")
def default_lines():
    return sample([], 30_000, TextConfig())


def test_default_lines_are_clean_and_as_long_as_real_ones(default_lines):
    lengths = np.array([len(line) for line in default_lines])
    assert 42.5 < lengths.mean() < 45 and lengths.std() > 12
    assert lengths.min() == 1 and lengths.max() < 120
    assert all(line == clean_label(line) for line in default_lines)
    long_lines = [line for line in default_lines if len(line) > 30]
    assert len(set(long_lines)) > 0.995 * len(long_lines)


def test_no_symbol_is_starved(default_lines):
    counts = Counter("".join(default_lines))
    assert set(counts) == LATIN
    assert np.percentile(list(counts.values()), 5) >= 5
    assert min(counts[character] for character in string.printable[:95]) >= 15


def test_the_built_in_corpus_has_no_typesetting():
    corpus = load_corpus(["builtin"])
    assert set(corpus.characters) <= LATIN - set("_`—")
    assert not any("--" in chunk or "[Applause]" in chunk for chunk in corpus.chunks())


def test_a_line_depends_only_on_index_and_generator():
    first, second = (TextSampler(load_corpus(), TextConfig(), LATIN, False, 5) for _ in range(2))
    forward = [first.line(i, np.random.default_rng(i)) for i in range(200)]
    assert [second.line(i, np.random.default_rng(i)) for i in reversed(range(200))] == forward[::-1]


@pytest.mark.parametrize("words_a_line", [1, 7, len(WORDS)])
def test_any_wrapping_gives_the_same_running_text(write, words_a_line):
    text = "\n".join(" ".join(WORDS[i : i + words_a_line]) for i in range(0, len(WORDS), words_a_line))
    lines = sample([write(text)])
    assert all(f" {line} " in f" {' '.join(WORDS)} " for line in lines)
    assert np.mean([len(line) for line in lines]) > 38


def test_a_line_longer_than_a_block_keeps_its_words(write, monkeypatch):
    monkeypatch.setattr("synthgen.common.files._BLOCK_SIZE", 101)
    monkeypatch.setattr(corpus_module, "_LONGEST_STORED_LINE", 200)
    corpus = load_corpus([write(" ".join(WORDS))])
    assert corpus.sources[0].longest_line < 400
    assert " ".join(corpus.chunks()).split() == WORDS


def test_words_broken_by_wrapping_are_mended(write):
    assert list(load_corpus([write("an exam-\nple of well-known text")]).chunks()) == ["an example of well-known text"]


@pytest.mark.parametrize("text", ["a", "hello world", "...", "7", "字" * 500, "x" * 500])
def test_odd_corpora_give_usable_labels(write, text):
    sampler = TextSampler(load_corpus([write(text)]), TextConfig(), LATIN | set(text), False, 0)
    rng = np.random.default_rng(0)
    for index in range(500):
        for label in (sampler.line(index, rng), sampler.word(index, rng), *sampler.lines(index, 3, rng)):
            assert 0 < len(label) < 130 and label == clean_label(label)


def test_successive_lines_continue_each_other(write):
    sampler = TextSampler(load_corpus([write(" ".join(WORDS))]), PLAIN, LATIN, False, 0)
    for index in range(50):
        lines = sampler.lines(index, 6, np.random.default_rng(index))
        assert len(lines) == 6 and " ".join(lines) in " ".join(WORDS * 2)


def test_kept_lines_are_exact_and_come_round_again(write):
    first, second = write("a\\b <c>\r\n\r\n \t\n“x”\tcafe\u0301\n\u200b\n"), write("=1+1", "second.txt")
    lines = sample([first, second], 6, TextConfig(), LATIN | set("“”"), keep_lines=True)
    assert lines == ["a\\b <c>", "“x” café", "=1+1"] * 2


@pytest.mark.parametrize(
    ("encoding", "form"), [("utf-8", "NFD"), ("utf-8-sig", "NFC"), ("utf-16", "NFD"), ("cp1252", "NFC")]
)
def test_a_corpus_gives_the_same_labels_however_it_is_saved(write, encoding, form):
    labels, path = ["Crème brûlée, 3 €", "Größe"], write("")
    path.write_bytes(unicodedata.normalize(form, "\r\n".join(labels)).encode(encoding))
    assert sample([path], 2, keep_lines=True) == labels


def test_undrawable_text_is_skipped_and_counted(write):
    path = write("one ж two\nthree\nfourжж\n")
    assert sample([path], 2, keep_lines=True) == ["three", "three"]
    assert set(" ".join(sample([path])).split()) == {"one", "two", "three"}
    assert TextSampler(load_corpus([path]), PLAIN, LATIN, False, 0).skipped == {"ж": 3}


def test_invented_text_is_drawable(write):
    drawable = set(string.ascii_lowercase + " ,.1")
    lines = sample([write(" the ".join(WORDS))], 3000, TextConfig(), drawable)
    assert set("1.") <= set("".join(lines)) <= drawable


@pytest.mark.parametrize(("text", "digits"), [(RUSSIAN, string.digits), (ARABIC, "٠١٢٣٤٥٦٧٨٩")], ids=["ru", "ar"])
def test_invented_text_keeps_to_the_script(write, text, digits):
    script = set(text + text.upper() + digits)
    lines = sample([write(text)], 3000, TextConfig(), LATIN | script)
    assert set(digits) <= set("".join(lines)) <= script


def test_only_english_gets_english_dates(write):
    def has_months(text):
        return any("March" in line for line in sample([write(text)], 1000, TextConfig(dates=1)))

    assert has_months(" the ".join(WORDS)) and not has_months(" ".join(WORDS))


def test_a_small_source_does_not_drown(write):
    lines = sample([write("tiny " * 40, "small.txt"), write("huge " * 9000)], 1000)
    assert 100 < sum("tiny" in line for line in lines) < 300


def test_an_edited_file_is_read_again_and_a_moved_one_is_the_same(write):
    before = load_corpus([write("first")])
    after = load_corpus([write("other")])
    assert list(after.chunks()) == ["other"] and before.digest != after.digest
    assert load_corpus([write("other", "folder/moved.txt").parent]).digest == after.digest


@pytest.mark.parametrize(
    ("text", "keep_lines", "message"),
    [
        (" \n\u200b\t\n", False, "is empty"),
        (RUSSIAN, False, r"cannot draw.*U\+043E"),
        (RUSSIAN, True, "cannot draw"),
        ("long " * 1000, True, "too long"),
    ],
    ids=["empty", "undrawable", "undrawable lines", "long line"],
)
def test_an_unusable_corpus_is_named(write, text, keep_lines, message):
    with pytest.raises(UserError, match=message) as error:
        sample([write(text)], keep_lines=keep_lines)
    assert "corpus.txt" in str(error.value)


def test_nltk_corpora_are_cleaned_or_say_how_to_get_them(write, tmp_path, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [str(tmp_path)])
    (tmp_path / "corpora").mkdir()
    write("``It's _very_ late--go,'' she said.", "corpora/webtext/story.txt")
    assert list(load_corpus(["nltk:webtext"]).chunks()) == ['"It\'s very late - go," she said.']
    with pytest.raises(UserError, match=re.escape("python -m nltk.downloader genesis")):
        load_corpus(["nltk:genesis"])
    with pytest.raises(UserError, match="no corpus named 'gutenburg'"):
        load_corpus(["nltk:gutenburg"])
