import contextlib
import pickle
import unicodedata

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from synthgen import Generator
from synthgen.common.errors import UserError
from synthgen.common.files import decode_text, natural_key
from synthgen.config import GeneratorConfig
from synthgen.labels import JOINERS, clean_label
from synthgen.settings import load_settings, read_yaml, yaml_text

seeded = settings(
    max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=[HealthCheck.too_slow]
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["low", "peak", "share", 1]), inner),
    max_leaves=4,
)
keys = st.sampled_from([*GeneratorConfig.model_fields, "text.dates", "writer.slant", "paper.blur", "paper.blur.low"])


@seeded
@given(st.text())
def test_a_clean_label_is_visible_and_stays_as_it_is(text):
    label = clean_label(text)
    assert clean_label(label) == label == unicodedata.normalize("NFC", label) == " ".join(label.split())
    assert not {unicodedata.category(character) for character in set(label) - set(JOINERS)} & {"Cc", "Cf"}


@seeded
@given(st.text(st.characters(exclude_categories=["C"])), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
def test_any_unicode_text_is_read_back(text, encoding):
    assert decode_text(text.encode(encoding), "a.txt") == unicodedata.normalize("NFC", text)


@seeded
@given(st.binary())
def test_any_bytes_are_text_or_are_refused(data):
    with contextlib.suppress(UserError):
        assert "\r" not in decode_text(data, "a.txt")


@seeded
@given(st.lists(st.integers(0, 10**6)))
def test_numbered_files_sort_by_number(numbers):
    assert sorted((f"p{n}.txt" for n in numbers), key=natural_key) == [f"p{n}.txt" for n in sorted(numbers)]


@seeded
@given(keys, values)
def test_any_setting_is_named_in_an_error_or_survives_saving(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "saved.yaml"
    try:
        config = load_settings(GeneratorConfig, overrides=[f"{key}={value!r}"])
    except UserError as error:
        assert key.removesuffix(".low") in str(error)
    else:
        path.write_text(yaml_text(config.model_dump(include={key.partition(".")[0]})), "utf-8")
        assert GeneratorConfig(**read_yaml(path)) == config


@pytest.fixture(scope="module")
def twins():
    generator = Generator(fonts="bundled:caveat", seed=2**63 - 1, pen=0.5)
    return generator, pickle.loads(pickle.dumps(generator))


@settings(seeded, max_examples=20)
@given(st.integers(0, 2**70), st.permutations(range(8)))
def test_a_sample_is_the_same_in_any_order(twins, start, order):
    expected = [twins[0][start + offset] for offset in range(8)]
    for offset in order:
        sample = twins[1][start + offset]
        assert (sample.text, sample.metadata) == (expected[offset].text, expected[offset].metadata)
        np.testing.assert_array_equal(sample.image, expected[offset].image)
