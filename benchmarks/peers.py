"""Other programs beside ours, on the same lines, in one process with one thread.

    python benchmarks/peers.py DATA... [--peer trocr] [--peer kraken] [--lines 30]

Install the peers first: pip install transformers kraken. TrOCR is microsoft/trocr-base-handwritten, decoding greedily.
kraken comes with no recognition model, so its default network is timed untrained, and gets no score.
Each line is read alone, with no help from its page. Times leave out loading.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence

import click
import cv2
import torch
from PIL import Image

import recognizer
from recognizer.evaluation.metrics import score
from recognizer.evaluation.scoring import default_split, select
from recognizer.formats import read_dataset
from synthgen.common.sequences import evenly_spaced
from synthgen.common.types import GreyImage

TROCR = "microsoft/trocr-base-handwritten"
MOST_TOKENS = 64
KRAKEN_SYMBOLS, KRAKEN_PADDING = 120, 16

Read = Callable[[GreyImage], str | None]


def ours(model: str | None) -> Read:
    reader = recognizer.load(model)
    return lambda image: reader.read(image, unit="line").text


def trocr() -> Read:
    from transformers import TrOCRProcessor, VisionEncoderDecoderModel

    processor = TrOCRProcessor.from_pretrained(TROCR)
    network = VisionEncoderDecoderModel.from_pretrained(TROCR, use_kernels=False).eval()

    def read(image: GreyImage) -> str:
        pixels = processor(Image.fromarray(image).convert("RGB"), return_tensors="pt").pixel_values
        tokens = network.generate(pixels, max_new_tokens=MOST_TOKENS, num_beams=1, use_cache=True)
        return processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()

    return read


def kraken() -> Read:
    from kraken.configs import VGSLRecognitionTrainingConfig
    from kraken.lib.dataset import ImageInputTransforms
    from kraken.lib.vgsl import TorchVGSLModel

    network = TorchVGSLModel(vgsl=f"{VGSLRecognitionTrainingConfig().spec[:-1]} O1c{KRAKEN_SYMBOLS}]")
    network.eval()
    batch, channels, height, width = network.input
    prepare = ImageInputTransforms(batch, height, width, channels, (KRAKEN_PADDING, 0), valid_norm=False)

    def read(image: GreyImage) -> None:
        network.nn(prepare(Image.fromarray(image))[None])

    return read


PEERS = {"trocr": trocr, "kraken": kraken}


@click.command(help=__doc__)
@click.argument("data", nargs=-1, required=True)
@click.option("--peer", "peers", multiple=True, type=click.Choice(list(PEERS)), default=list(PEERS))
@click.option("--lines", default=30, show_default=True, help="Of each DATA, evenly spaced.")
@click.option("--model", help="Ours.  [default: general]")
@torch.inference_mode()
def main(data: Sequence[str], peers: Sequence[str], lines: int, model: str | None) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    readers = {"ours": ours(model)} | {peer: PEERS[peer]() for peer in peers}
    seconds, count = Counter[str](), 0
    for path in data:
        dataset = read_dataset(path, for_scoring=True)
        records = evenly_spaced(select(dataset, default_split(dataset)), lines)
        images, count = [record.image() for record in records], count + len(records)
        for name, read in readers.items():
            for image in images if name == "ours" else images[:1]:  # ours loads each language when it first meets it
                read(image)
            started = time.process_time()
            readings = list(map(read, images))
            seconds[name] += time.process_time() - started
            if texts := [reading for reading in readings if reading is not None]:
                click.echo(f"{path}, {name}: CER {score([record.text for record in records], texts).cer:.1f}%")
    for name, total in seconds.items():
        click.echo(f"{name}: {count / total:.2f} lines per CPU-second")


if __name__ == "__main__":
    main()
