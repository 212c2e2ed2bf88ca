"""`recognizer export-onnx` and `recognizer quantize`, which make a model's ONNX graphs."""

from pathlib import Path

import click

from recognizer.cli.shared import options


@click.command("export-onnx")
@options.model_option
@click.option("--out", type=options.FILE, metavar="FILE.onnx", required=True, help="The file to write.")
def export_onnx(model: Path | None, out: Path) -> None:
    """Write a model's network as an ONNX file, for other programs.

    \b
    Example:
      recognizer export-onnx --model runs/letters --out letters.onnx
    """
    from recognizer import deployment

    deployment.export_onnx(model, out)


@click.command()
@click.argument("data", nargs=-1, required=True, type=options.INPUT)
@click.option("--model", type=options.MODEL, metavar="DIR", required=True, help="The folder of your model.")
@click.option("--lines", type=options.POSITIVE, default=1000, show_default=True, help="Lines to score of each DATA.")
def quantize(data: tuple[str, ...], model: Path, lines: int) -> None:
    """Let your model read faster, in 8-bit integers.

    DATA holds transcribed lines. If 8 bits cost at most 0.1 CER on them, the model's folder gains a graph that reading
    then uses. If not, nothing changes and the exit status is 1. The shipped models have theirs already.

    \b
    Example:
      recognizer quantize checked/ --model runs/letters
    """
    from recognizer import deployment

    comparisons = deployment.quantize(model, data, lines)
    for row in comparisons if len(comparisons) > 2 else comparisons[:1]:
        click.echo(
            f"{row.name}: CER {row.exact:.2f}% in floats, {row.quantized:.2f}% in 8 bits, on {row.lines:,} lines"
        )
    if not comparisons[-1].is_close:
        raise click.ClickException(f"8 bits cost over {deployment.MOST_COST} CER here, so {model} is left as it is.")
    click.echo(f"{model} now reads in 8 bits.")
