"""Reading prepared lines with a torch network, in batches."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import torch

from recognizer.data.batch import Images, padded_width, stack
from recognizer.decoding import BLANK_LINE, Hypothesis
from recognizer.decoding.search import Search
from recognizer.decoding.spacing import respaced
from recognizer.models.base import Recognizer
from recognizer.models.encoder_decoder import EncoderDecoder
from recognizer.preparation.line import InkImage

T = TypeVar("T")

CPU_BATCH_LINES = 8  # a CPU is fastest while a batch fits its cache
DECODER_BATCH_LINES = 32  # a step of a decoder costs little more for many lines than for one
GPU_BATCH_LINES = 128
USUAL_WIDTH = 640  # pixels; batches of wider lines are smaller
TALLEST_LINE = 64  # pixels; batches of paragraphs are smaller


def cpu_batch_lines(network: Recognizer) -> int:
    return DECODER_BATCH_LINES if isinstance(network, EncoderDecoder) else CPU_BATCH_LINES


def decode_lines(network: Recognizer, lines: Sequence[InkImage], search: Search | None) -> list[Hypothesis]:
    hypotheses = in_batches(partial(network.decode, search=search), lines, network.device, cpu_batch_lines(network))
    if search:
        hypotheses = [respaced(hypothesis, search.config.set_apart) for hypothesis in hypotheses]
    return [hypothesis if line.any() else BLANK_LINE for line, hypothesis in zip(lines, hypotheses, strict=True)]


@torch.inference_mode()
def in_batches(
    function: Callable[[Images], list[T]],
    lines: Sequence[InkImage],
    device: torch.device,
    cpu_lines: int = CPU_BATCH_LINES,
    gpu_lines: int = GPU_BATCH_LINES,
) -> list[T]:
    """Apply a function to batches of lines of like width, and return its results in the order of the lines."""
    waiting = sorted(range(len(lines)), key=lambda index: lines[index].shape[::-1])
    results: dict[int, T] = {}
    most = cpu_lines if device.type == "cpu" else gpu_lines
    while waiting:
        widest = max(padded_width(lines[waiting[-1]].shape[1]), USUAL_WIDTH)
        tallest = max(TALLEST_LINE, *(len(lines[index]) for index in waiting[-most:]))
        size = max(1, most * USUAL_WIDTH * TALLEST_LINE // (widest * tallest))
        members = waiting[-size:]
        del waiting[-size:]
        results.update(zip(members, function(stack([lines[index] for index in members], device)), strict=True))
    return [results[index] for index in range(len(lines))]
