"""The commands for models with attention. They import the library only when they run."""

from pathlib import Path
from typing import Any

import click

import recognizer
from recognizer import options
from recognizer.training import RunOptions


@click.command()
@click.argument("image", type=options.FILE)
@click.option("--model", type=options.FOLDER, metavar="DIR", required=True, help="A model with attention.")
@click.option("--out", type=options.FILE, metavar="FILE.png", required=True)
@options.greedy_option
@options.device_option
def attention(image: Path, model: Path, out: Path, greedy: bool, device: str) -> None:
    """Draw where a model looks for each character that it reads.

    \b
    Example:
      recognizer attention line.png --model runs/transformer --out attention.png
    """
    from recognizer.decoding.pictures import draw_attention

    click.echo(draw_attention(recognizer.load(model, device), image, out, greedy))


@click.command("train-lm")
@click.argument("data", nargs=-1, type=options.INPUT)
@click.option("--out", type=options.FOLDER, metavar="DIR", required=True, help="Folder for the language model.")
@options.corpus_option
@click.option("--lines", type=options.POSITIVE, metavar="N", help="Use N labels, those that `train` would choose.")
@options.steps_option
@options.seed_option
@options.device_option
@options.set_option
@options.restart_option
def train_lm(data: tuple[str, ...], out: Path, lines: int | None, **run_options: Any) -> None:
    """Train a character LSTM language model, for `fuse`.

    It learns from the corpus and from DATA's training labels. The same command resumes an interrupted run.

    \b
    Example:
      recognizer train-lm data/iam --corpus nltk:gutenberg --set units=2400 --out runs/lstm
    """
    from recognizer.training.fusion import train_lstm

    run = train_lstm(data, out, lines, RunOptions(**run_options))
    click.echo(f"{out}: {run['steps']:,} steps, {run['history'][-1]['loss']:.2f} nats a character at the end")


@click.command()
@click.option("--model", type=options.FOLDER, metavar="DIR", required=True, help="A model with attention.")
@click.option("--lm", type=options.FOLDER, metavar="DIR", required=True, help="The --out folder of `train-lm`.")
@click.option("--out", type=options.FOLDER, metavar="DIR", required=True, help="Folder for the fused model.")
@options.set_option
@options.restart_option
def fuse(model: Path, lm: Path, out: Path, overrides: tuple[str, ...], restart: bool) -> None:
    """Copy a model, with an LSTM to advise its decoding.

    The copy reads with shallow fusion, and with --greedy it reads without. Nothing is trained.

    \b
    Examples:
      recognizer fuse --model runs/transformer --lm runs/lstm --out runs/fused
      recognizer fuse --model runs/small --lm runs/lstm --set beam=8 --set ctc_weight=0.5 --out runs/joint
    """
    from recognizer.training import fusion

    search = fusion.fuse(model, lm, out, overrides, restart)
    click.echo(f"{out}: beam {search.beam}, language model's weight {search.weight:g}")
