"""What `train`, `finetune` and `adapt` print at their end."""

from pathlib import Path
from typing import Any

import click


def print_run(run: dict[str, Any], out: Path) -> None:
    from recognizer.runtime import ranks

    if not ranks.is_leader():
        return
    if run.get("adapted") is False:
        click.echo(f"{out}: the starting model, unchanged, as it reads these scans too badly to learn from them")
        return
    click.echo(f"{out}: {run['steps']:,} steps, {run['lines_seen']:,} lines seen, {run['seconds']:.0f} seconds")
    if "cer_after" in run:
        caveat = " (new lines will score worse)" if run["scored_on"] == "training" else ""
        click.echo(
            f"CER on {run['scored_lines']:,} {run['scored_on']} lines: "
            f"{run['cer_before']:.2f}% before, {run['cer_after']:.2f}% after{caveat}"
        )
    elif run["valid_lines"]:
        click.echo(f"CER on {run['valid_lines']:,} validation lines: {run['valid_cer']:.2f}% (greedy)")
