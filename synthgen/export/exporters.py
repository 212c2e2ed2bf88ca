"""The output formats of `synthgen render`. Each is written in batches that are whole or absent, then indexed."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from synthgen import shards
from synthgen.common.files import atomic_write, json_line, write_json

if TYPE_CHECKING:
    from synthgen.generator import Sample
    from synthgen.pages.page_generator import PageSample

NamedSamples = Iterable[tuple[str, "Sample | PageSample"]]

_ID_PATTERN = "[0-9]*-" + "[0-9]" * 8
_BATCHES = ".batches"
_PYLAIA_TOKENS = {" ": "<space>", "\n": "<newline>"}


def sample_id(seed: int, index: int) -> str:
    """Name a sample, so that sets drawn with different seeds can be merged."""
    return f"{seed}-{index:08d}"


class Export(Protocol):
    folder: Path

    @property
    def outputs(self) -> Sequence[str]:
        """Glob patterns for everything that it writes."""

    def batch_file(self, number: int) -> Path:
        """The file that exists once the batch is whole."""

    def write_batch(self, number: int, samples: NamedSamples) -> None: ...

    def finish(self, numbers: Sequence[int], info: Mapping[str, Any]) -> None:
        """Index these batches, writing the manifest last."""


class ShardExport:
    outputs = shards.OUTPUTS

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def batch_file(self, number: int) -> Path:
        return self.folder / shards.shard_name(number)

    def write_batch(self, number: int, samples: NamedSamples) -> None:
        rows = (shards.Row(name, shards.encode_jpeg(s.image), s.text, None, s.metadata) for name, s in samples)
        shards.write_shard(self.batch_file(number), rows)

    def finish(self, numbers: Sequence[int], info: Mapping[str, Any]) -> None:
        shards.write_manifest(self.folder, [shards.shard_name(number) for number in numbers], info)


class _ImageFiles:
    """A PNG file a sample. Each batch ends by recording its labels, and the tables are built from those records."""

    name: str
    image_folder = "images/"

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def batch_file(self, number: int) -> Path:
        return self.folder / _BATCHES / f"{number:05d}.jsonl"

    def write_batch(self, number: int, samples: NamedSamples) -> None:
        (self.folder / self.image_folder).mkdir(exist_ok=True)
        _write_lines(self.batch_file(number), (json_line(self._write_sample(*named)) for named in samples))

    def finish(self, numbers: Sequence[int], info: Mapping[str, Any]) -> None:
        self._write_tables(numbers)
        rows = sum(self.batch_file(number).read_bytes().count(b"\n") for number in numbers)
        manifest = {"format": self.name, "version": shards.FORMAT_VERSION, "rows": rows, "info": info}
        write_json(self.folder / shards.MANIFEST, manifest)

    def _write_sample(self, name: str, sample: "Sample | PageSample") -> dict[str, Any]:
        """Write the sample's own files, and return its record."""
        (self.folder / f"{self.image_folder}{name}.png").write_bytes(shards.encode_png(sample.image))
        return {"id": name, "text": sample.text}

    def _write_tables(self, numbers: Sequence[int]) -> None:
        """Write the files that list every sample, if the format has any."""

    def _records(self, numbers: Sequence[int]) -> Iterator[dict[str, Any]]:
        for number in numbers:
            yield from map(json.loads, self.batch_file(number).read_bytes().splitlines())


class PairExport(_ImageFiles):
    name = "pairs"
    outputs = (shards.MANIFEST, _BATCHES, f"{_ID_PATTERN}.png", f"{_ID_PATTERN}.gt.txt")
    image_folder = ""

    def _write_sample(self, name: str, sample: "Sample | PageSample") -> dict[str, Any]:
        record = super()._write_sample(name, sample)
        (self.folder / f"{name}.gt.txt").write_bytes(sample.text.encode())
        return record


class PyLaiaExport(_ImageFiles):
    name = "pylaia"
    outputs = (shards.MANIFEST, _BATCHES, f"images/{_ID_PATTERN}.png", "text.txt", "ids.txt", "syms.txt")

    def _write_tables(self, numbers: Sequence[int]) -> None:
        # One token a character, so no label can be mistaken for a name such as <space>.
        def spell(text: str) -> list[str]:
            return [_PYLAIA_TOKENS.get(character, character) for character in text]

        characters: set[str] = set()
        for record in self._records(numbers):
            characters.update(record["text"])
        symbols = ["<ctc>", *spell("".join(sorted(characters)))]
        _write_lines(self.folder / "syms.txt", (f"{symbol} {number}" for number, symbol in enumerate(symbols)))
        _write_lines(self.folder / "ids.txt", (record["id"] for record in self._records(numbers)))
        rows = (" ".join([record["id"], *spell(record["text"])]) for record in self._records(numbers))
        _write_lines(self.folder / "text.txt", rows)


class ImageFolderExport(_ImageFiles):
    name = "imagefolder"
    outputs = (shards.MANIFEST, _BATCHES, f"images/{_ID_PATTERN}.png", "metadata.jsonl")

    def _write_sample(self, name: str, sample: "Sample | PageSample") -> dict[str, Any]:
        super()._write_sample(name, sample)
        return {"file_name": f"{self.image_folder}{name}.png", "text": sample.text, "metadata": sample.metadata}

    def _write_tables(self, numbers: Sequence[int]) -> None:
        _write_lines(self.folder / "metadata.jsonl", map(json_line, self._records(numbers)))


EXPORTS: dict[str, Callable[[Path], Export]] = {
    "shards": ShardExport,
    "pairs": PairExport,
    "pylaia": PyLaiaExport,
    "imagefolder": ImageFolderExport,
}


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)
