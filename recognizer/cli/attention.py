"""`recognizer attention`."""

from pathlib import Path

import click

import recognizer
from recognizer.cli.shared import options


@click.command()
@click.argument("image", type=options.FILE)
@click.option("--model", type=options.FOLDER, metavar="DIR", required=True, help="A model with attention.")
@click.option("--out", type=options.FILE, metavar="FILE.png", required=True, help="The picture to write.")
@options.greedy_option
@options.device_option
def attention(image: Path, model: Path, out: Path, greedy: bool, device: str) -> None:
    """Draw where a model looks for each character that it reads.

    \b
    Example:
      recognizer attention line.png --model runs/transformer --out attention.png
    """
    from recognizer.evaluation.attention_picture import draw_attention

    click.echo(draw_attention(recognizer.load(model, device), image, out, greedy))
