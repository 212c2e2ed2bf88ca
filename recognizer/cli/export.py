"""`recognizer export`."""

from pathlib import Path

import click

from recognizer.cli.shared import options
from recognizer.formats.writers import OUTPUT_FORMATS


@click.command()
@click.argument("collection", type=options.FOLDER)
@click.option("--format", "format_", type=click.Choice(list(OUTPUT_FORMATS)), required=True)
@click.option(
    "--out",
    type=options.FOLDER,
    metavar="DIR|FILE.zip",
    required=True,
    help="A folder or a ZIP file. With FILE.pdf or FILE.xml, all pages go into one PDF or TEI document.",
)
@click.option("--only-checked", is_flag=True, help="Leave out the pages that have a line which nobody has checked.")
def export(collection: Path, format_: str, out: Path, only_checked: bool) -> None:
    """Write a folder of `read --out` in any format, with your corrections.

    PAGE and ALTO come with their images. As a ZIP file, they are laid out for Transkribus and eScriptorium.
    A page whose scan cannot be found is named, the others are written, and the exit status is 1.

    \b
    Examples:
      recognizer export texts/ --format pdf --out searchable/
      recognizer export texts/ --format page --out for-transkribus.zip
    """
    from recognizer.collection.exporting import export_collection

    faults = export_collection(collection, format_, out, only_checked)
    for fault in faults:
        click.echo(f"Error: {fault}", err=True)
    if faults:
        raise SystemExit(1)
    click.echo(f"Wrote {out}.", err=True)
