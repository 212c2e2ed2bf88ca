"""`recognizer search`."""

import json
from pathlib import Path

import click

from recognizer.cli.shared import options


@click.command()
@click.argument("collection", type=options.FOLDER)
@click.argument("queries", nargs=-1, required=True, metavar="QUERY...")
@click.option("--limit", type=options.POSITIVE, default=10, show_default=True, metavar="N", help="Hits for each query.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each hit.")
@click.option(
    "--pictures", type=options.FILE, metavar="FILE.html", help="Also write a page that shows each hit's image."
)
def search(collection: Path, queries: tuple[str, ...], limit: int, as_json: bool, pictures: Path | None) -> None:
    """Find words in a folder written by `read --out`, also where they were misread.

    Case and accents are ignored, and checked text comes first. Put a phrase in quotes.

    \b
    Examples:
      recognizer search texts/ harbour "Lord Derby"
      recognizer search texts/ harbour --pictures hits.html
    """
    from recognizer.collection.word_search import search_collection

    results = search_collection(collection, queries, limit)
    for query, hits in zip(queries, results, strict=True):
        if as_json:
            for hit in hits:
                click.echo(json.dumps(hit.summary(), ensure_ascii=False))
            continue
        click.secho(query if hits else f"{query}: nothing like it was found", bold=True)
        for hit in hits:
            text, (start, stop) = hit.line.text, hit.span
            marked = f"{text[:start]}{click.style(f'[{text[start:stop]}]', bold=True)}{text[stop:]}"
            click.echo(f"  {hit.score:.2f}  {hit.page.name}: {marked}{'  (checked)' * hit.line.is_done}")
    if pictures:
        from recognizer.collection.snippets import write_hits

        write_hits(collection, [hit for hits in results for hit in hits], pictures)
