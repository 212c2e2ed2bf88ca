"""`recognizer review`."""

from pathlib import Path

import click

from recognizer.cli.shared import options


@click.command()
@click.argument("collection", type=options.FOLDER)
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="[default: any that is free]")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@options.device_option
def review(collection: Path, port: int, no_browser: bool, device: str) -> None:
    """Correct, search, teach and export in your browser.

    COLLECTION is a folder written by `read --out`. The page is served to this computer only, at the address that is
    printed. Each edit is saved at once. Stop with Ctrl-C.

    \b
    Example:
      recognizer review texts/
    """
    import threading
    import webbrowser

    from recognizer.review.server import serving

    with serving(collection, port, device) as served:
        click.echo(served.address)
        click.echo("Open that address in a browser. Leave this window open while you work; Ctrl-C stops it.", err=True)
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(served.address,), daemon=True).start()
        served.server.run()
