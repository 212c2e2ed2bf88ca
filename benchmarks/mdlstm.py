"""Speed and memory of the MDLSTM layer, and of a paragraph reader. Run it on an idle machine.

python benchmarks/mdlstm.py layer path/to/reference_networks.py
python benchmarks/mdlstm.py gpu
python benchmarks/mdlstm.py paragraphs MODEL DATA [--split valid]
"""

import runpy
import statistics
from functools import partial

import click
import torch
from torch.utils.benchmark import Timer

import recognizer
from recognizer.evaluation.stacked_lines import by_line_count, line_count_table, watched_memory
from recognizer.formats import read_dataset
from recognizer.models import MDLSTM
from recognizer.models.mdlstm.layer import diagonal_scan, triton_scan

PAPER_LAYERS = ((4, 4, 32, 448), (12, 20, 8, 224), (32, 100, 2, 112))  # inputs, units, and the map of a line
SHAPES = ((512, 512), (512, 1024), (8192, 128))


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
    speeds: dict[str, list[float]] = {name: [] for name in layers}
    for _ in range(rounds):
        for name, module in layers.items():
            speeds[name].append(tools["per_cpu_second"](lambda m=module: m(maps).sum().backward(), seconds))
    theirs, ours = map(statistics.median, speeds.values())
    click.echo(f"reference  {theirs:7.1f} maps per CPU-second\nMDLSTM     {ours:7.1f}\nratio      {ours / theirs:7.1f}")
    for height, width in SHAPES:
        with watched_memory() as megabytes:
            layers["MDLSTM"](torch.randn(1, maps.shape[1], height, width)).sum().backward()
        used = max(megabytes) - megabytes[0]
        click.echo(f"{height:5} x {width:4}  {used:6.0f} MB  {used * 1e6 / (height * width):5.0f} bytes a place")


@main.command()
def gpu() -> None:
    """Time the Triton kernels beside the scan by diagonals, forward and backward, on the paper's three layers."""
    for inputs, units, height, width in PAPER_LAYERS:
        layer = MDLSTM(inputs, units).cuda()
        maps, sizes = torch.randn(8, height, width, inputs, device="cuda"), torch.tensor([[height, width]] * 8).cuda()
        given = maps, torch.stack(list(layer.weights)).detach().requires_grad_(), layer.bias[:, None], sizes
        timer = partial(Timer, "scan(*given).sum().backward(retain_graph=True)")
        slow, fast = (
            timer(globals={"scan": scan, "given": given}).timeit(5).mean for scan in (diagonal_scan, triton_scan)
        )
        click.echo(
            f"{units:3} units  diagonals {1e3 * slow:7.1f} ms  Triton {1e3 * fast:6.1f} ms  ratio {slow / fast:5.1f}"
        )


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
