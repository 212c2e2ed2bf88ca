"""Rebuild the font folders from the packages that manifest.json pins: `python fonts/rebuild.py [FAMILY]...`.

Needs npm, pip and, for the Debian packages, apt-get on Debian 12.
"""

import hashlib
import io
import json
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from fontTools import subset
from fontTools.ttLib import TTFont

FOLDER = Path(__file__).parent
DOWNLOAD = {
    "npm": ["npm", "pack", "--silent", "{package}@{version}"],
    "pypi": [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:", "{package}=={version}"],
    "debian": ["apt-get", "download", "-qq", "{package}={version}"],
}
LATIN = [*range(0x20, 0x250), *range(0x2010, 0x2040), 0x20AC]


def fetch(source: Mapping[str, str], folder: Path) -> None:
    """Download a package and unpack it into an empty folder."""
    command = [word.format(**source) for word in DOWNLOAD[source["registry"]]]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    (archive,) = folder.iterdir()
    if archive.suffix == ".deb":
        subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)
    elif archive.suffix == ".whl":
        shutil.unpack_archive(archive, folder, "zip")
    else:
        shutil.unpack_archive(archive, folder, filter="data")


def latin_part(data: bytes) -> bytes:
    """Cut a Japanese font of many megabytes down to its Latin letters. Only for fonts with no Reserved Font Name."""
    font = TTFont(io.BytesIO(data), recalcTimestamp=False)
    options = subset.Options(name_IDs=["*"], notdef_outline=True, hinting=False)
    options.drop_tables += ["gasp"]  # malformed in kiloji
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=LATIN)
    subsetter.subset(font)
    font.save(result := io.BytesIO())
    return result.getvalue()


def family_files(entry: Mapping[str, Any], package: Path) -> dict[str, bytes]:
    """Return what a family's folder holds, by file name."""
    # An absolute path is the full text of a licence to which a Debian package only refers.
    files = {"LICENSE.txt": b"\n".join((package / path).read_bytes() for path in entry["licence_files"])}
    for name, origin in entry["files"].items():
        data = (package / origin["path"]).read_bytes()
        if (found := hashlib.sha256(data).hexdigest()) != origin["sha256"]:
            raise click.ClickException(f"{origin['path']} has the SHA-256 {found}, which is not the manifest's.")
        files[name] = latin_part(data) if entry.get("cut_to_latin") else data
    return files


@click.command(help=__doc__)
@click.argument("families", nargs=-1)
def main(families: tuple[str, ...]) -> None:
    manifest = json.loads((FOLDER / "manifest.json").read_text(encoding="utf-8"))
    if unknown := [family for family in families if family not in manifest]:
        raise click.ClickException(f"manifest.json has no entry for {', '.join(unknown)}.")
    for family in families or manifest:
        click.echo(family, err=True)
        with TemporaryDirectory() as package:
            fetch(manifest[family]["source"], Path(package))
            files = family_files(manifest[family], Path(package))
        (FOLDER / family).mkdir(exist_ok=True)
        for name, data in files.items():
            (FOLDER / family / name).write_bytes(data)


if __name__ == "__main__":
    main()
