import pytest
from click.testing import CliRunner
from PIL import Image

import recognizer
from recognizer import storage
from recognizer.cli import main
from recognizer.decoding.language import LanguageModel
from recognizer.evaluation.metrics import score
from synthgen import Generator
from synthgen.labels import LATIN_ALPHABET


@pytest.mark.parametrize("options", [[], ["--greedy"]])
def test_it_reads_synthetic_lines_when_no_model_is_named(options, tmp_path):
    generator = Generator(fonts=["bundled:caveat", "bundled:kalam"], seed=987)
    samples = [generator[index] for index in range(40)]
    for index, sample in enumerate(samples):
        Image.fromarray(sample.image).save(tmp_path / f"{index}.png")
    result = CliRunner().invoke(main, ["read", str(tmp_path), "--unit", "line", *options])
    assert result.exit_code == 0, result.stderr
    assert score([sample.text for sample in samples], result.stdout.splitlines()).cer < 10


def test_it_has_seen_no_real_handwriting():
    assert not storage.load_config(storage.SHIPPED).provenance.real_data
    assert LanguageModel.load(storage.SHIPPED).transcriptions == ()


@pytest.mark.parametrize("folder", storage.NAMED_MODELS.values())
def test_it_is_small_enough_for_the_wheel(folder):
    assert 0 < sum(file.stat().st_size for file in folder.iterdir()) <= 16_000_000


@pytest.mark.parametrize(
    ("settings", "most"),
    [
        ({"text": {"language": "cs"}}, 8),
        ({"text": {"language": "de"}, "writer": {"kurrent": 1}}, 12),
        ({"typed": 1}, 3),
    ],
)
def test_the_general_model_reads_accents_kurrent_and_type(settings, most):
    generator = Generator(settings, seed=987)
    samples = [generator[index] for index in range(30)]
    readings = recognizer.load().read([sample.image for sample in samples], unit="line")
    assert score([sample.text for sample in samples], [reading.text for reading in readings]).cer < most


def test_it_can_write_the_latin_alphabet():
    assert set(LATIN_ALPHABET) <= set(storage.load_config(storage.SHIPPED).alphabet)
