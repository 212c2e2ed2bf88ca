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
LEDGER = ".readings.jsonl"  # a digest of each file as it was written, by which a corrected one is known


def read_files(
    reader: Reader, paths: Sequence[str], format: str, out: Path | None, greedy: bool, unit: str, restart: bool
) -> int:
    """Read every image under `paths`, and return the number that could not be read."""
    files, failures = _find_images(paths)
    folder = None
    if out is not None and files:
        settings = {"model": storage.fingerprint(reader.folder), "greedy": greedy, "format": format}
        folder = OutputFolder(out, paths, files, SUFFIXES[format])
        folder.claim(settings, restart)
        files = folder.unread()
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
    if folder:
        logger.info("Wrote %d readings to %s; %d were there already.", folder.written, out, folder.kept)
    return failures


class OutputFolder:
    """One file for each image. A file that exists is never written again, so corrections are safe."""

    def __init__(self, folder: Path, paths: Sequence[str], files: Sequence[Path], suffix: str) -> None:
        self.folder, self.written, self.kept = folder, 0, 0
        # The tree starts at the folders that were named, so that an image added later moves no other reading.
        named = [Path(path).expanduser() for path in paths]
        parents = [*filter(Path.is_dir, named), *(file.parent for file in files)]
        root = os.path.commonpath([os.path.abspath(parent) for parent in parents])  # noqa: PTH100 (keeps links)
        self._images = {file: Path(os.path.relpath(file, root)) for file in files}
        self._suffix = suffix
        self._stems = Counter(_stem(image) for image in set(self._images.values()))

    def claim(self, settings: dict[str, object], restart: bool) -> None:
        claim_output(self.folder, settings, restart, outputs=[])
        entries = self._entries()
        if restart:
            for name, entry in entries.items():
                path = self.folder / name
                if path.is_file() and digest(path.read_bytes()) == entry["digest"]:
                    path.unlink()
        self._owners = {name: entry["image"] for name, entry in entries.items()}

    def unread(self) -> list[Path]:
        files = [file for file in self._images if not (self.folder / self._name(file)).exists()]
        self.kept = len(self._images) - len(files)
        return files

    def write(self, file: Path, text: str) -> None:
        name, content = self._name(file), f"{text}\n".encode()
        entry = {"file": name, "image": self._images[file].as_posix(), "digest": digest(content)}
        with (self.folder / LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write("\n" + json.dumps(entry))
        with atomic_write(self.folder / name) as temporary:
            temporary.write_bytes(content)
        self.written += 1

    def _name(self, file: Path) -> str:
        """Return a.txt for a.png, or a.png.txt if a.jpg has an equal or earlier right to that name."""
        image = self._images[file]
        short, long = image.with_suffix(self._suffix).as_posix(), image.as_posix() + self._suffix
        if short in self._owners:
            return short if self._owners[short] == image.as_posix() else long
        return long if long in self._owners or self._stems[_stem(image)] > 1 else short

    def _entries(self) -> dict[str, dict[str, str]]:
        ledger = self.folder / LEDGER
        lines = ledger.read_text(encoding="utf-8").splitlines() if ledger.exists() else []
        entries = [json.loads(line) for line in lines if line.endswith('"}')]  # a full disk may have cut one short
        return {entry["file"]: entry for entry in entries}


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
