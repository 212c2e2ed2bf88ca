"""Readings as text or JSON lines: on standard output, or in a folder that mirrors the images."""

import json
import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from recognizer import storage
from recognizer.images import IMAGE_SUFFIXES
from recognizer.predictor import Reader, Reading
from synthgen.console import progress
from synthgen.errors import UserError
from synthgen.files import atomic_write, digest, find_files
from synthgen.output import claim_output

logger = logging.getLogger(__name__)

SUFFIXES = {"text": ".txt", "jsonl": ".jsonl"}
LEDGER = ".readings.jsonl"  # digests of each image and of its reading as written, by which a correction is known


def read_files(
    reader: Reader, paths: Sequence[str], format: str, out: Path | None, greedy: bool, unit: str, restart: bool
) -> int:
    """Read every image under `paths`, and return the number that could not be read."""
    files, failures = _find_images(paths)
    folder = None
    if out is not None and files:
        settings = {"model": storage.fingerprint(reader.folder), "greedy": greedy, "format": format}
        folder = OutputFolder(out, SUFFIXES[format], settings, restart)
        found, files = len(set(files)), folder.unread(files, _root(paths, files))
        logger.info("Reading %d of %d images into %s.", len(files), found, out)
    readings = reader.read_each(files, greedy, unit)
    with progress(desc="Reading", total=len(files), unit="image", leave=False, delay=1) as bar:
        for file, reading in zip(files, readings, strict=True):
            bar.update()
            if isinstance(reading, UserError):
                logger.error("Error: %s", reading)
                failures += 1
            elif folder:
                folder.write(file, _format(file, reading, format))
            else:
                with bar.external_write_mode():
                    print(_format(file, reading, format))
    return failures


class OutputFolder:
    """One file for each image. A file that exists is never written again, so corrections are safe."""

    def __init__(self, folder: Path, suffix: str, settings: dict[str, object], restart: bool) -> None:
        self.folder, self.suffix = folder, suffix
        self._targets: dict[Path, dict[str, str]] = {}
        claim_output(folder, settings, restart, outputs=[])
        self._images = {}  # the digest of the image that each file is a reading of
        for name, entry in self._ledger().items():
            if restart and _content(folder / name) == entry["reading"]:
                (folder / name).unlink()
            if (folder / name).exists():
                self._images[name] = entry["image"]

    def unread(self, files: Sequence[Path], root: Path) -> list[Path]:
        """Name a file for each image under `root`, and return the images whose file is not there yet."""
        places = {file: Path(os.path.relpath(file, root)) for file in files}
        stems = Counter(map(_stem, set(places.values())))
        for file, place in places.items():
            # a.png gives a.txt, or a.png.txt where another image has an equal or earlier right to that name.
            image, short, long = (
                _content(file),
                place.with_suffix(self.suffix).as_posix(),
                place.as_posix() + self.suffix,
            )
            if any(self._images.get(name) == image for name in (short, long)):
                continue
            name = long if stems[_stem(place)] > 1 or (self.folder / short).exists() else short
            if (self.folder / name).exists():
                raise UserError(f"{self.folder / name} is not a reading of {file}. Choose another --out.")
            self._targets[file] = {"file": name, "image": image}
        return list(self._targets)

    def write(self, file: Path, text: str) -> None:
        target, content = self._targets[file], f"{text}\n".encode()
        with (self.folder / LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write("\n" + json.dumps(target | {"reading": digest(content)}))
        with atomic_write(self.folder / target["file"]) as temporary:
            temporary.write_bytes(content)

    def _ledger(self) -> dict[str, dict[str, str]]:
        ledger = self.folder / LEDGER
        lines = ledger.read_text(encoding="utf-8").splitlines() if ledger.exists() else []
        entries = [json.loads(line) for line in lines if line.endswith('"}')]  # a full disk may have cut one short
        return {entry["file"]: entry for entry in entries}


def _content(path: Path) -> str:
    try:
        return digest(path.read_bytes())
    except OSError:
        return ""  # an image that cannot be opened is reported when its turn comes


def _root(paths: Sequence[str], files: Sequence[Path]) -> Path:
    """The tree starts at the folders that were named, so that an image added later moves no other reading."""
    named = [Path(path).expanduser() for path in paths]
    parents = [*filter(Path.is_dir, named), *(file.parent for file in files)]
    return Path(os.path.commonpath([os.path.abspath(parent) for parent in parents]))  # noqa: PTH100 (keeps links)


def _stem(image: Path) -> str:
    return str(image.with_suffix("")).casefold()


def _find_images(paths: Sequence[str]) -> tuple[list[Path], int]:
    files, failures = [], 0
    for path in paths:
        try:
            if not (found := find_files([path], IMAGE_SUFFIXES)):
                raise UserError(f"{path} holds no images. These can be read: {' '.join(sorted(IMAGE_SUFFIXES))}")
            files += found
        except UserError as error:
            logger.error("Error: %s", error)
            failures += 1
    return files, failures


def _format(file: Path, reading: Reading, format: str) -> str:
    if format == "text":
        return reading.text
    lines = [asdict(line) for line in reading.lines]
    fields = {"source": str(file), "text": reading.text, "confidence": reading.confidence, "lines": lines}
    return json.dumps(fields, ensure_ascii=False)
