"""Measure the transformer's decoding, and on request its training, against the plain ways to do both.

    python benchmarks/decode.py [--preset transformer-small] [--device cuda] [--train-steps N] [--set KEY=VALUE]

Decoding is greedy, includes the encoder, and gives each drawn line as many characters as its label has, so it needs
no trained weights. The paper's way reruns the decoder on the whole prefix for each character. A CPU is timed in
CPU-seconds, and a GPU by the clock.
"""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import click
import torch
import torch.nn.functional as F

from recognizer.alphabet import Alphabet
from recognizer.cli.shared.options import set_option
from recognizer.data.batch import Batch, padded_width, stack
from recognizer.data.stream import POOL_BATCHES, Example
from recognizer.decoding.autoregressive import END, read
from recognizer.models import build_network
from recognizer.models.inference import GPU_BATCH_LINES, cpu_batch_lines
from recognizer.models.transformer import Transformer
from recognizer.runtime.devices import choose_device, has_bfloat16
from recognizer.training.loop.gradients import Gradients
from recognizer.training.loop.optimizer import Optimizer
from recognizer.training.recipe import Recipe, load_recipe
from synthgen import Generator

Decoder = Callable[[Transformer, Batch], list[str]]


def cached(network: Transformer, batch: Batch) -> list[str]:
    limits = torch.tensor([len(text) for text in batch.texts], device=network.device)
    return [reading.text for reading in read(network.start(batch.images), limits, network.alphabet.symbols)]


def rerun(network: Transformer, batch: Batch) -> list[str]:
    (inside, counts, frames), _ = network.see(batch.images)
    tokens = torch.full((len(batch.texts), 1), END, device=network.device)
    for length in range(1, max(map(len, batch.texts)) + 2):
        prior = network.prior(inside, counts, torch.arange(length, device=network.device))
        outputs = network.follow(tokens, network.memorise(frames), prior)
        tokens = torch.cat([tokens, network.output(outputs[:, -1:]).argmax(2)], 1)
    rows = [row[1 : len(text) + 1] for row, text in zip(tokens.tolist(), batch.texts, strict=True)]
    return [" ".join("".join(network.alphabet.symbols[token - 1] for token in row).split()) for row in rows]


def chunks(examples: Sequence[Example], size: int) -> list[Sequence[Example]]:
    return [examples[start : start + size] for start in range(0, len(examples), size)]


def by_width(examples: Sequence[Example]) -> list[Example]:
    return sorted(examples, key=lambda example: example[0].shape[1])


def batch_of(examples: Sequence[Example], device: torch.device, width: int = 0) -> Batch:
    lines, texts = zip(*examples, strict=True)
    images = stack(lines, device)
    return Batch(replace(images, pixels=F.pad(images.pixels, (0, max(width - images.pixels.shape[3], 0)))), texts)


def clock(device: torch.device) -> float:
    if device.type == "cpu":
        return time.process_time()
    torch.cuda.synchronize(device)
    return time.perf_counter()


@torch.inference_mode()
def compare_decoding(network: Transformer, examples: Sequence[Example]) -> None:
    network = network.for_reading()
    network.output.bias[END] = -100  # so that the labels set the lengths
    device, examples = network.device, by_width(examples)
    size = cpu_batch_lines(network) if device.type == "cpu" else GPU_BATCH_LINES
    ways: dict[str, tuple[Decoder, int]] = {
        "cached, batched": (cached, size),
        "rerun, batched": (rerun, size),
        "rerun, line by line": (rerun, 1),
    }
    results: list[tuple[float, list[str]]] = []
    for name, (decode, lines) in ways.items():
        batches = [batch_of(members, device) for members in chunks(examples, lines)]
        for batch in batches:  # the libraries plan each new shape once
            decode(network, Batch(batch.images, ["a"] * len(batch.texts)))
        began = clock(device)
        texts = [text for batch in batches for text in decode(network, batch)]
        results.append((clock(device) - began, texts))
        (best, expected), seconds = results[0], results[-1][0]
        same = sum(text == other for text, other in zip(texts, expected, strict=True))
        click.echo(
            f"{name:<36}{len(texts) / seconds:8.2f} lines a second, {seconds / best:5.1f} times as long; "
            f"{same} of {len(texts)} readings equal"
        )


def compare_training(build: Callable[[], Transformer], recipe: Recipe, examples: Sequence[Example]) -> None:
    size, network = recipe.training.batch_size, build()
    device = network.device
    plain_optimizer = torch.optim.Adam(network.parameters(), recipe.optimizer.learning_rate)
    ours = build()
    gradients, optimizer = Gradients(ours, recipe.training), Optimizer(ours, recipe.optimizer)

    def our_step(members: Sequence[Example]) -> None:
        gradients.compute(batch_of(members, device))
        optimizer.step(recipe.optimizer.learning_rate)

    def plain_step(members: Sequence[Example], width: int = 0) -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            total, symbols = network.loss(batch_of(members, device, width))
        (total / symbols).backward()
        plain_optimizer.step()
        plain_optimizer.zero_grad()

    bucketed = [members for pool in chunks(examples, POOL_BATCHES * size) for members in chunks(by_width(pool), size)]
    random.Random(0).shuffle(bucketed)
    widest = padded_width(max(line.shape[1] for line, _ in examples))
    ways = {
        "the trainer's step": (our_step, bucketed),
        "plain, padded to a batch's widest": (plain_step, chunks(examples, size)),
        "plain, padded to the data's widest": (partial(plain_step, width=widest), chunks(examples, size)),
    }
    times = []
    for name, (step, batches) in ways.items():
        for _ in ("warming up", "timed"):
            began = clock(device)
            for members in batches:
                step(members)
        times.append(clock(device) - began)
        click.echo(
            f"{name:<36}{len(examples) / times[-1]:8.2f} lines a second, {times[-1] / times[0]:5.1f} times as long"
        )


@click.command(help=__doc__)
@click.option("--preset", type=click.Choice(["transformer", "transformer-small"]), default="transformer-small")
@click.option("--device", "device_name", default="cpu", show_default=True)
@click.option("--lines", type=click.IntRange(1), help="To decode.  [default: 64 on a CPU, 512 on a GPU]")
@click.option("--train-steps", type=click.IntRange(0), help="[default: 0 on a CPU, 64 on a GPU]")
@set_option
def main(preset: str, device_name: str, lines: int | None, train_steps: int | None, overrides: tuple[str, ...]) -> None:
    device, recipe = choose_device(device_name), load_recipe(preset, overrides)
    lines = lines or (64 if device.type == "cpu" else 512)
    trained = recipe.training.batch_size * (64 * (device.type == "cuda") if train_steps is None else train_steps)
    generator = Generator()

    def build() -> Transformer:
        torch.manual_seed(0)
        network = build_network(recipe.network, recipe.preparation.height, Alphabet().grown(generator.alphabet))
        assert isinstance(network, Transformer)
        return network.to(device)

    network = build()
    samples = (generator[index] for index in range(max(lines, trained)))
    examples = [(network.prepare(sample.image, recipe.preparation), sample.text) for sample in samples]
    characters = sum(len(text) for _, text in examples[:lines]) / lines
    click.echo(f"Decoding {lines} lines of {characters:.0f} characters with {preset} ({device})")
    compare_decoding(network, examples[:lines])
    if trained:
        click.echo(f"Training on {trained} lines")
        compare_training(build, recipe, examples[:trained])


if __name__ == "__main__":
    main()
