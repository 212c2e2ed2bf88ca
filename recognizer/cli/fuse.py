"""`recognizer fuse`."""

from pathlib import Path

import click

from recognizer.cli.shared import options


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
