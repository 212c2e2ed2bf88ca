"""Speed and memory of the MDLSTM layer, and of a paragraph reader. Run it on an idle machine, on Linux or macOS.

python benchmarks/mdlstm.py layer path/to/reference_networks.py
python benchmarks/mdlstm.py paragraphs MODEL DATA [--split valid]
"""

import runpy
import statistics

import click
import torch

import recognizer
from recognizer.evaluation.stacked_lines import by_line_count, line_count_table, peak_megabytes
from recognizer.formats import read_dataset
from recognizer.models import MDLSTM

SHAPES = ((512, 512), (512, 1024), (8192, 128))  # each has twice the area of the last, as the peak never falls


@click.group(help=__doc__)
def main() -> None:
    torch.set_num_threads(1)


@main.command()
@click.argument("reference", type=click.Path(exists=True, dir_okay=False))
@click.option("--rounds", default=3, show_default=True, help="The two take turns; medians are printed.")
@click.option("--seconds", default=3.0, show_default=True, help="Of each turn.")
def layer(reference: str, rounds: int, seconds: float) -> None:
    """Time a forward and backward pass beside the reference's, with its own clock; then memory against area."""
    tools = runpy.run_path(reference)
    maps, units = torch.randn(tools["MDLSTM_INPUT"]), tools["MDLSTM_UNITS"]
    layers = {"reference": tools["DiagonalMdlstm"](maps.shape[1], units), "MDLSTM": MDLSTM(maps.shape[1], units)}
    layers["MDLSTM"](maps[:1, :, :2, :2]).sum().backward()
    idle = peak_megabytes()
    speeds: dict[str, list[float]] = {name: [] for name in layers}
    for _ in range(rounds):
        for name, module in layers.items():
            speeds[name].append(tools["per_cpu_second"](lambda m=module: m(maps).sum().backward(), seconds))
    theirs, ours = map(statistics.median, speeds.values())
    click.echo(f"reference  {theirs:7.1f} maps per CPU-second\nMDLSTM     {ours:7.1f}\nratio      {ours / theirs:7.1f}")
    for height, width in SHAPES:
        layers["MDLSTM"](torch.randn(1, maps.shape[1], height, width)).sum().backward()
        used = peak_megabytes() - idle
        click.echo(f"{height:5} x {width:4}  {used:6.0f} MB  {used * 1e6 / (height * width):5.0f} bytes a place")


@main.command()
@click.argument("model")
@click.argument("data")
@click.option("--split", default=None)
@click.option("--count", default=20, show_default=True, help="Most paragraphs of each size.")
@click.option("--greedy", is_flag=True)
def paragraphs(model: str, data: str, split: str | None, count: int, greedy: bool) -> None:
    """Read stacks of 1 to 12 lines one at a time, preparation included."""
    dataset = read_dataset(data)
    rows = by_line_count(recognizer.load(model, "cpu"), dataset, split, paragraphs=count, greedy=greedy)
    click.echo(line_count_table(rows, dataset.stand_in))


if __name__ == "__main__":
    main()
