import pickle
from collections import Counter, defaultdict
from itertools import islice

import numpy as np
import pytest
import torch

from recognizer.data.augment import AugmentConfig
from recognizer.data.sources import Lines, hold_out
from recognizer.data.stream import POOL_BATCHES, ExampleCache, Stream
from recognizer.models.ctc import CtcRecognizer
from recognizer.preparation.line import PreparationConfig
from recognizer.records import Record
from synthgen import Generator
from synthgen.common.errors import UserError
from synthgen.shards import encode_png


@pytest.fixture
def records(draw, phrases):
    return [Record(str(i), text, encode_png(draw(text)), page=f"p{i // 5}") for i, text in enumerate(phrases(40))]


def batches(records, count, first=0, workers=0, seed=0, generators=(), share=0.0, uses=1):
    configs = PreparationConfig(), AugmentConfig()
    stream = Stream(Lines.of(records), generators, share, 4, *configs, CtcRecognizer.min_width, seed, uses)
    stream = pickle.loads(pickle.dumps(stream))  # as on systems that spawn their workers
    return list(islice(stream.batches(first, torch.device("cpu"), workers), count))


def content(batches):
    return [(batch.texts, batch.images.pixels.numpy().tobytes()) for batch in batches]


def test_a_batch_depends_on_seed_and_step_alone(records):
    whole = content(batches(records, 25))
    assert content(batches(records, 12, first=13)) == whole[13:]
    assert content(batches(records, 25, workers=2)) == whole
    assert content(batches(records, 25, seed=1)) != whole


def test_an_epoch_shows_every_line_once(records):
    seen = Counter(text for batch in batches(records, 10) for text in batch.texts)
    assert seen == Counter(record.text for record in records)


def test_synthetic_lines_take_their_share_and_do_not_repeat(records):
    generator = Generator(fonts=["bundled:caveat"])
    stored = {record.text for record in records}
    texts = [text for batch in batches(records, 26, generators=[generator], share=0.25) for text in batch.texts]
    assert sorted(text for text in texts if text not in stored) == sorted(map(generator.text, range(26)))


def test_a_synthetic_line_that_is_used_again_is_distorted():
    generator = Generator(fonts=["bundled:caveat"])
    copies = defaultdict(set)
    for batch in batches([], POOL_BATCHES, generators=[generator], share=1, uses=2):
        for text, pixels, width in zip(batch.texts, batch.images.pixels, batch.images.widths, strict=True):
            copies[text].add(pixels[..., :width].numpy().tobytes())
    drawn = Counter(map(generator.text, range(2 * POOL_BATCHES)))
    assert {text: len(images) for text, images in copies.items()} == {text: 2 * count for text, count in drawn.items()}


def test_a_line_too_narrow_for_its_label_is_widened(draw):
    text = "ll" * 40
    [batch] = batches([Record("a", text, encode_png(draw("so")))], 1)
    assert min(batch.images.widths) >= CtcRecognizer.min_width(text)


def test_the_label_of_a_blank_image_is_not_learnt(caplog):
    [batch] = batches([Record("empty", "words", encode_png(np.full((30, 90), 255, np.uint8)))], 1)
    assert set(batch.texts) == {""}
    assert "empty shows no writing" in caplog.text


def test_a_workers_error_keeps_its_message():
    with pytest.raises(UserError, match=r"^The image is not an image"):
        batches([Record("a", "text", b"junk")], 1, workers=1)


def test_samples_are_nested_and_follow_the_seed(records):
    lines = Lines.of(records[:15], records[15:])
    small, large, other = ({r.id for r in lines.sample(*choice)} for choice in [(5, 1), (20, 1), (5, 2)])
    assert small < large
    assert small != other
    assert [record for _, record in lines.sample(5, 1).with_parts()] == list(lines.sample(5, 1))


def test_whole_pages_are_held_out(records):
    kept, held = hold_out(Lines.of(records), 0.2, seed=0)
    assert (len(kept), len(held)) == (30, 10)
    assert not {record.page for record in kept} & {record.page for record in held}
    assert not hold_out(Lines.of(records[:5]), 0.2, seed=0)[1]


def test_a_line_is_augmented_from_its_second_epoch_on(records):
    def first_lines(seed):
        return [batch.images.pixels.numpy().tobytes() for batch in batches(records[:1] * 4, 2, seed=seed)]

    (new, repeat), (other_new, other_repeat) = first_lines(0), first_lines(1)
    assert new == other_new
    assert len({new, repeat, other_repeat}) == 3


def stream_of(records, **options):
    configs = PreparationConfig(), AugmentConfig()
    return Stream(Lines.of(records), (), 0.0, 4, *configs, CtcRecognizer.min_width, 0, **options)


def test_a_line_can_be_augmented_from_its_first_use(records):
    first = next(stream_of(records[:1] * 4, distort_first_use=True).batches(0, torch.device("cpu"), 0))
    assert len({line.numpy().tobytes() for line in first.images.pixels}) == 4


def test_the_cache_keeps_to_its_memory_and_changes_no_batch(records):
    streams = [stream_of(records, cache=ExampleCache(size)) for size in (20_000, 1e9)]
    small, large = (content(islice(stream.batches(0, torch.device("cpu"), 0), 20)) for stream in streams)
    assert small == large
    assert 10_000 < sum(line.nbytes for line, _ in streams[0].cache.examples.values()) <= 20_000
    assert len(streams[1].cache.examples) == len(records)
