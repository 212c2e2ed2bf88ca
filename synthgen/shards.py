"""The dataset format: Parquet shards, and a manifest that is written last."""

import hashlib
import json
import logging
import math
import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field

from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, digest, json_line, write_json
from synthgen.common.types import GreyImage

log = logging.getLogger(__name__)

FORMAT = "synthgen-shards"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
OUTPUTS = (MANIFEST, "shard-*.parquet")  # for claim_output
SHARD_ROWS = 1000
GROUP_ROWS = 20  # Parquet reads a whole row group at a time, so small groups make random access cheap
JPEG_QUALITY = 90
_JPEG_MAX_SIDE = 65_500
_OPEN_SHARDS = 128

_TEXT = {"dtype": "string", "_type": "Value"}
_FEATURES = {"id": _TEXT, "image": {"_type": "Image"}, "text": _TEXT, "split": _TEXT, "metadata": _TEXT}
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "image": pa.struct({"bytes": pa.binary(), "path": pa.string()}),
        "text": pa.string(),
        "split": pa.string(),
        "metadata": pa.string(),
    },
    metadata={"huggingface": json.dumps({"info": {"features": _FEATURES}})},  # so that `datasets` decodes the images
)


@dataclass(frozen=True)
class Row:
    """One labelled image. `image` holds the bytes of a PNG or JPEG file."""

    id: str
    image: bytes
    text: str
    split: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)


def encode_png(image: GreyImage) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def encode_jpeg(image: GreyImage) -> bytes:
    """Encode as JPEG, which is several times faster than PNG, unless the image is too large for it."""
    if max(image.shape) > _JPEG_MAX_SIDE:
        return encode_png(image)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def shard_name(number: int) -> str:
    return f"shard-{number:05d}.parquet"


def write_dataset(folder: Path, rows: Iterable[Row], info: Mapping[str, Any]) -> None:
    """Stream rows into shards, then write the manifest, which keeps `info`."""
    rows = iter(rows)
    names: list[str] = []
    for first in rows:
        names.append(shard_name(len(names)))
        write_shard(folder / names[-1], chain([first], islice(rows, SHARD_ROWS - 1)))
    write_manifest(folder, names, info)


def write_shard(path: Path, rows: Iterable[Row]) -> None:
    """Write one shard, all or nothing, holding one row group in memory."""
    rows = iter(rows)
    content = hashlib.sha256()
    compression = {"text": "zstd", "metadata": "zstd"}  # the images are compressed already
    with (
        atomic_write(path) as temporary,
        pq.ParquetWriter(
            temporary,
            _SCHEMA,
            compression=compression,
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        ) as writer,
    ):
        while group := list(islice(rows, GROUP_ROWS)):
            ids = _binary(pa.string(), [row.id.encode() for row in group], content)
            images = _binary(pa.binary(), [row.image for row in group], content)
            image = pa.StructArray.from_arrays([images, pa.nulls(len(group), pa.string())], ["bytes", "path"])
            texts = _binary(pa.string(), [row.text.encode() for row in group], content)
            splits = _binary(pa.string(), [row.split.encode() if row.split else None for row in group], content)
            metadata = _binary(pa.string(), [json_line(row.metadata).encode() for row in group], content)
            writer.write_batch(pa.RecordBatch.from_arrays([ids, image, texts, splits, metadata], schema=_SCHEMA))
        writer.add_key_value_metadata({"digest": digest(content.digest())})


def _binary(kind: pa.DataType, values: Sequence[bytes | None], content: Any) -> pa.Array:
    """Build a column from its buffers, and add them to the hash `content`."""
    # pa.array would import pandas where it is installed, which takes longer than a small job's drawing.
    valid = np.packbits([value is not None for value in values], bitorder="little")
    offsets = np.cumsum([0, *(len(value or b"") for value in values)], dtype=np.int32)
    data = b"".join(filter(None, values))
    content.update(offsets.tobytes())
    content.update(data)
    return pa.Array.from_buffers(kind, len(values), [pa.py_buffer(buffer) for buffer in (valid, offsets, data)])


def write_manifest(folder: Path, names: Sequence[str], info: Mapping[str, Any]) -> None:
    """Declare the named shards a finished dataset."""
    shards = []
    for name in names:
        with _reading(folder / name):
            shards.append({"file": name, **_footer(pq.read_metadata(folder / name))})
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "rows": sum(shard["rows"] for shard in shards),
        "fingerprint": digest(shards),
        "info": info,
        "shards": shards,
    }
    write_json(folder / MANIFEST, manifest)


def is_dataset(folder: Path) -> bool:
    """Tell whether a folder holds shards, finished or not."""
    return any(folder.glob(OUTPUTS[1]))


class _ShardEntry(BaseModel):
    file: str = Field(pattern=r"^shard-[0-9]{5,9}\.parquet$")  # so that it cannot lead out of the folder
    rows: int = Field(ge=0, lt=2**31)
    digest: str


class _Manifest(BaseModel):
    format: Literal["synthgen-shards"]
    version: int
    fingerprint: str  # of the content
    info: dict[str, Any]
    shards: list[_ShardEntry]


def _read_manifest(folder: Path) -> _Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise UserError(f"{folder} has no {MANIFEST}, so it is unfinished. Run the command that wrote it again.")
    try:
        values = json.loads(path.read_bytes())
        # Before the other keys, which a later version may change.
        if values["version"] != FORMAT_VERSION:
            raise UserError(
                f"{folder} is in format version {values['version']}, and this release reads version {FORMAT_VERSION}. "
                "Upgrade, or render or import the dataset again."
            )
        manifest = _Manifest.model_validate(values)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UserError(f"{path} is not a dataset's manifest. Render or import the dataset again.") from None
    for shard in manifest.shards:
        if not (folder / shard.file).is_file():
            raise UserError(f"{folder} has lost {shard.file}. Restore it, or render or import the dataset again.")
    return manifest


class Shards:
    """Random access to a dataset's rows, in bounded memory. Cheap to pickle, and safe to use after a fork."""

    def __init__(self, folder: str | Path) -> None:
        manifest = _read_manifest(Path(folder))
        self.folder = Path(folder).resolve()
        self.info = manifest.info
        self.fingerprint = manifest.fingerprint
        self._shards = [_Shard(str(self.folder / entry.file), entry.rows, entry.digest) for entry in manifest.shards]
        self._starts = [0, *accumulate(shard.rows for shard in self._shards)]
        if isinstance(count := self.info.get("count"), int) and len(self) < count:
            log.warning("%s is a part: it holds %d of %d samples.", folder, len(self), count)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Row:
        group, offset = self._locate(index, None)
        return _to_row(group.slice(offset, 1).to_pylist()[0])

    def __iter__(self) -> Iterator[Row]:
        for shard in self._shards:
            for group in shard.groups:
                yield from map(_to_row, _read_group(shard, group, None).to_pylist())

    def image(self, index: int) -> bytes:
        """Return one row's encoded image, reading no other column."""
        group, offset = self._locate(index, ("image.bytes",))
        return group[0][offset]["bytes"].as_py()

    def column(self, name: str) -> Iterator[Any]:
        """Yield every row's `id`, `text`, `split` or `metadata`, reading no image."""
        for shard in self._shards:
            values = shard.read(shard.groups, (name,))[0].to_pylist()
            yield from map(json.loads, values) if name == "metadata" else values

    def _locate(self, index: int, columns: tuple[str, ...] | None) -> tuple[pa.Table, int]:
        index = range(len(self))[index]
        number = bisect_right(self._starts, index) - 1
        group, offset = divmod(index - self._starts[number], GROUP_ROWS)
        return _read_group(self._shards[number], group, columns), offset


class _Shard(NamedTuple):
    """A file, and what the manifest says of it."""

    path: str
    rows: int
    digest: str

    @property
    def groups(self) -> range:
        return range(math.ceil(self.rows / GROUP_ROWS))

    def read(self, groups: range, columns: tuple[str, ...] | None) -> pa.Table:
        with _reading(self.path):
            table = _open(self, os.getpid()).read_row_groups(groups, columns, use_threads=False)
            if len(table) != min(groups.stop * GROUP_ROWS, self.rows) - groups.start * GROUP_ROWS:
                raise ValueError("rows are missing")
            return table


@lru_cache(2)
def _read_group(shard: _Shard, group: int, columns: tuple[str, ...] | None) -> pa.Table:
    return shard.read(range(group, group + 1), columns)


@lru_cache(_OPEN_SHARDS)
def _open(shard: _Shard, process: int) -> pq.ParquetFile:
    # One handle a process, so that a forked child does not share its parent's.
    file = pq.ParquetFile(shard.path, pre_buffer=False, page_checksum_verification=True)
    if _footer(file.metadata) != {"rows": shard.rows, "digest": shard.digest} or file.schema_arrow != _SCHEMA:
        raise ValueError("it is not the shard that the manifest lists")
    return file


def _footer(metadata: pq.FileMetaData) -> dict[str, Any]:
    return {"rows": metadata.num_rows, "digest": (metadata.metadata or {}).get(b"digest", b"").decode()}


def _to_row(values: dict[str, Any]) -> Row:
    return Row(values["id"], values["image"]["bytes"], values["text"], values["split"], json.loads(values["metadata"]))


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, IndexError) as error:
        # Arrow reports damage as an OSError with no number. One with a number is the system's fault.
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        cause = " ".join(str(error).split())
        raise UserError(f"{path} is damaged ({cause}). Delete it, then render or import the dataset again.") from None
