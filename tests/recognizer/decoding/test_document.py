import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from rapidfuzz.distance import Levenshtein
from scipy.special import log_softmax

from recognizer.decoding.adaptation import adapt_decoding
from recognizer.decoding.document import DecodingOptions, DocumentDecoder
from recognizer.decoding.language import ENGLISH, LanguageModel
from recognizer.decoding.lm.identification import identify_language
from recognizer.decoding.lm.table_cache import cached_tables
from recognizer.decoding.search_config import SearchConfig
from recognizer.training.finishing.language_files import write_language_files
from synthgen.common.errors import UserError
from synthgen.labels import LATIN_ALPHABET as SYMBOLS

TEXTS = {
    "en": ["we arrived late in the evening and found", "the house empty, so we waited at the inn"],
    "fr": ["je vous écris pour vous donner des nouvelles", "de notre mère, qui se porte beaucoup mieux"],
    "de": ["wir sind gestern spät in der Stadt angekommen", "und haben die ganze Familie gesund gefunden"],
    "es": ["ayer llegamos tarde a la ciudad y encontramos", "a toda la familia con muy buena salud"],
    "it": ["siamo arrivati ieri sera in città e abbiamo", "trovato tutta la famiglia in buona salute"],
    "pt": ["chegámos ontem à noite à cidade e não", "encontrámos ninguém em casa dos seus irmãos"],
    "nl": ["wij zijn gisteren laat in de stad aangekomen", "en hebben de hele familie gezond gevonden"],
    "pl": ["wczoraj wieczorem przyjechaliśmy do miasta", "i cała rodzina jest na szczęście zdrowa"],
    "cs": ["včera večer jsme přijeli do města a celá", "rodina je naštěstí zdravá a má se dobře"],
    "sv": ["vi kom till staden sent i går kväll och", "hela familjen var frisk och mådde bra"],
    "fi": ["saavuimme eilen illalla kaupunkiin ja koko", "perhe oli onneksi terveenä kotona"],
}
LATIN = ["anno domini baptizatus est filius legitimus", "quem de sacro fonte susceperunt patrini eius"]
CODES = ["XK7-Q29ZB 4RW", "B8JQ/77TZ", "0419 VXH 2KQ", "ZZ4-PW19"]


def frames(text, noise=0.0, seed=0):
    """A frame for each character, then a blank one. Noise makes other letters rivals of the right one."""
    evidence = 14.0 * np.eye(len(SYMBOLS) + 1)[[c for character in text for c in (SYMBOLS.index(character) + 1, 0)]]
    rng, letters = np.random.default_rng(seed), [SYMBOLS.index(c) + 1 for c in "aceilmnorstu"]
    for row in evidence[::2]:
        if rng.random() < noise:
            row[rng.choice(letters)] = 14 + rng.normal(-0.3, 1)
    return log_softmax(evidence, axis=1).astype(np.float32)


def one_mark(**probabilities):
    rows = np.full((3, len(SYMBOLS) + 1), 1e-9)
    rows[[0, 2], 0] = 1
    for name, probability in probabilities.items():
        rows[1, 0 if name == "blank" else SYMBOLS.index(name[-1]) + 1] = probability
    return np.log(rows).astype(np.float32)


def decoder(folder=ENGLISH, config=SearchConfig(), **options):  # noqa: B008
    return DocumentDecoder(folder, SYMBOLS, config, DecodingOptions(**options))


def read(decode, texts, noise=0.3):
    """Return the errors and the language."""
    readings, language = decode([frames(text, noise, seed) for seed, text in enumerate(texts)])
    return sum(Levenshtein.distance(r.text, text) for r, text in zip(readings, texts, strict=True)), language


@pytest.fixture(scope="module")
def auto():
    return decoder()


@pytest.mark.parametrize(("language", "lines"), [*TEXTS.items(), (None, LATIN), (None, CODES), (None, [])])
def test_transcriptions_tell_their_language(language, lines):
    assert identify_language(lines) == language


@pytest.mark.parametrize("language", ["en", "fr", "de"])
def test_auto_finds_the_language_of_a_page_or_a_lone_line(auto, language):
    errors, found = read(auto, TEXTS[language] * 3)
    assert found == read(auto, TEXTS[language][:1])[1] == language
    assert errors < read(decoder(greedy=True), TEXTS[language] * 3)[0] / 2


def test_codes_get_no_language_model_alone_or_among_prose(auto):
    assert read(auto, CODES * 3) == read(decoder(greedy=True), CODES * 3)
    lines = [frames(text, 0.3, seed) for seed, text in enumerate([*TEXTS["en"] * 3, *CODES])]
    (readings, language), (plain, _) = auto(lines), decoder(language="none")(lines)
    assert (language, readings[6:]) == ("en", plain[6:])


def test_a_line_in_another_language_than_its_page_gets_its_own(auto):
    lines = [frames(text, 0.2, seed) for seed, text in enumerate([*TEXTS["en"] * 4, TEXTS["de"][0]])]
    readings, language = auto(lines)
    assert (language, readings[-1].text) == ("en", decoder(language="de")(lines[-1:])[0][0].text)


def test_a_named_language_is_used_even_by_a_model_without_a_language_model():
    errors, language = read(decoder(config=None, language="fr"), TEXTS["fr"] * 3)
    assert language == "fr"
    assert errors < read(decoder(config=None), TEXTS["fr"] * 3)[0] / 2


def test_a_fine_tuned_model_keeps_its_own_language_model_for_its_own_kind_of_text(tmp_path):
    model, config = adapt_decoding(LanguageModel.load(ENGLISH), [f"{n} {t}" for n in range(9) for t in LATIN], SYMBOLS)
    model.save(tmp_path)
    assert read(decoder(tmp_path, config), LATIN) == (0, None)
    assert read(decoder(tmp_path, config), TEXTS["fr"] * 3)[1] == "fr"


def test_a_model_can_carry_running_text_and_share_english(auto, tmp_path):
    text = "par-devant Me Zwilkowski, notaire à Quimperlé"
    write_language_files(tmp_path, {"fr": [f"{number} {text}" for number in range(30)]})
    assert (tmp_path / LanguageModel.FILE).stat().st_size < 5000
    assert read(decoder(tmp_path), TEXTS["en"] * 3) == read(auto, TEXTS["en"] * 3)
    assert read(decoder(tmp_path), [text] * 6, 0.5)[0] < read(decoder(language="fr"), [text] * 6, 0.5)[0]


def test_noise_is_not_read_with_confidence(auto):
    noise = log_softmax(np.random.default_rng(0).normal(0, 2, (80, len(SYMBOLS) + 1)), axis=1).astype(np.float32)
    blank = one_mark(blank=1)
    (garbled, empty), _ = auto([noise, blank])
    assert garbled.confidence < 0.2
    assert decoder(language="en")([noise])[0] == decoder(greedy=True)([noise])[0]
    assert empty.text == ""


@pytest.mark.parametrize(
    ("mark", "text"), [({"O": 0.8, "_0": 0.2}, "0"), ({"l": 0.9, "_1": 0.1}, "1"), ({"I": 1, "_1": 1e-6}, "I")]
)
def test_a_lone_ring_or_stroke_is_a_digit_unless_it_is_clearly_not(auto, mark, text):
    (reading,), _ = auto([one_mark(**mark)])
    assert reading.text == reading.words[0].text == text


@pytest.mark.parametrize("greedy", [False, True])
def test_only_the_given_characters_are_read(greedy):
    digits = decoder(characters="0123456789", greedy=greedy)
    assert digits([frames("1O5 l2.")])[0][0].text == "105 12"
    (guess,), _ = digits([one_mark(y=0.99, blank=0.009, _4=0.001)])
    assert guess.text == "4"
    assert guess.confidence < 0.75


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "french"}, "Choose from: auto, none, en, fr"),
        ({"language": "fr", "greedy": True}, "Give one of them"),
        ({"characters": ""}, "is empty"),
        ({"characters": "12語"}, "holds 語"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        decoder(**options)


def test_threads_may_all_be_the_first_to_need_a_table(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path))
    builds = []

    def build():
        builds.append(time.sleep(0.05))
        return {"table": np.arange(3)}

    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(lambda _: cached_tables("test", build)["table"].tolist(), range(4)))
    assert (tables, len(builds)) == ([[0, 1, 2]] * 4, 1)


def test_a_model_saved_in_format_1_still_opens():
    folder = Path(__file__).parents[1] / "printed"
    assert safetensors.numpy.load_file(folder / LanguageModel.FILE)["format_version"] == 1
    assert read(decoder(folder), TEXTS["en"], noise=0) == (0, "en")


def test_opening_a_decoder_imports_nothing_heavy(auto):
    read(auto, TEXTS["en"])  # fills the cache
    code = (
        "import sys; from recognizer.decoding.document import *; from recognizer.decoding.language import ENGLISH;"
        "DocumentDecoder(ENGLISH, 'ab ', SearchConfig());"
        "print(*{'torch', 'numba', 'scipy', 'wordfreq', 'faker'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
