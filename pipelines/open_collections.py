"""The training part of the public collections, from their repositories to plain labelled lines."""

import csv
import html
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from posixpath import commonpath

from recognizer.formats import read_dataset
from recognizer.formats.parquet import to_row
from recognizer.images.loading import IMAGE_SUFFIXES
from synthgen.labels import LATIN_ALPHABET
from synthgen.settings import Settings, load_settings
from synthgen.shards import Row

CLONE_FROM = "https://github.com/{}.git"
# An editor's note, an unread or struck word, a signature, an insertion, or a sign that stands for a column's edge.
_NOT_AS_WRITTEN = re.compile(r"[\[\]#¥⋎‸⎀|{~]|XXX|xxx")
_PLAIN = str.maketrans("’‘ſ¬–─", "''s---", "^<>⟦⟧")  # the marks of superscripts and of legible struck text go


class OpenCollection(Settings):
    commit: str
    language: str
    files: str
    held_out: str | None = None
    labels: str | None = None  # a table of file_name and text, where the images are lines
    repeats: int = 1
    teaches_layout: bool = True


class _Listing(Settings):
    collections: dict[str, OpenCollection]


def listed(file: Path) -> dict[str, OpenCollection]:
    return load_settings(_Listing, file).collections


def clone(name: str, collection: OpenCollection, folder: Path) -> None:
    """Bring a folder to the collection's pinned commit."""
    folder.mkdir(parents=True, exist_ok=True)
    fetch = ["fetch", "--depth", "1", CLONE_FROM.format(name), collection.commit]
    for command in (["init", "-q"], fetch, ["checkout", "-q", "--force", collection.commit]):
        subprocess.run(["git", "-C", folder, *command], check=True)


def copy_training_files(collection: OpenCollection, source: Path, target: Path) -> None:
    """Put each training transcription beside a copy of its image."""
    names = sorted(path.relative_to(source).as_posix() for path in source.rglob("*"))
    images = defaultdict(list)
    for name in names:
        if Path(name).suffix.lower() in IMAGE_SUFFIXES:
            images[Path(name).stem].append(name)
    texts = {}
    if collection.labels:
        with (source / collection.labels).open(encoding="utf-8", newline="") as table:
            texts = {row["file_name"]: row["text"] for row in csv.DictReader(table)}
    for name in names:
        is_held_out = collection.held_out and re.search(collection.held_out, name)
        if is_held_out or not re.search(collection.files, name) or not images[Path(name).stem]:
            continue
        image = max(images[Path(name).stem], key=lambda other: len(commonpath([name, other])))
        copy = target / image
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / image, copy)
        if collection.labels:
            copy.with_suffix(".gt.txt").write_text(texts[name], encoding="utf-8")
        else:
            shutil.copyfile(source / name, copy.with_suffix(".xml"))


def plain_text(label: str) -> str | None:
    """Return a label without its markup, or None if it would then no longer say what is written."""
    label = html.unescape(label)  # some exports escape their text twice
    text = " ".join(label.translate(_PLAIN).split())
    return text if text and not _NOT_AS_WRITTEN.search(label) and set(text) <= set(LATIN_ALPHABET) else None


def plain_rows(folder: Path) -> Iterator[Row]:
    for record in read_dataset(folder).records:
        if text := plain_text(record.text):
            yield to_row(replace(record, id=f"{folder.name}/{record.id}", text=text, split=None))
