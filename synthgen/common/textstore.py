"""Clean text in the disk cache, read a little at a time so that its size never shows in memory."""

import hashlib
import io
import json
import os
import re
import struct
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from synthgen.common.files import cache_dir, digest, write_json

_VERSION = 2  # raise it whenever the same input would be stored differently
_BLOCK_CHARACTERS = 1 << 20
_VOCABULARY_SAMPLE_BYTES = 16 << 20
_VOCABULARY_WORDS = 100_000
_PUNKT_SAMPLE_BYTES = 200_000
_PUNKT_MINIMUM_BYTES = 50_000  # with less text, Punkt's statistics are noise
_SAMPLE_PIECES = 64
_ENGLISH_WORDS = ("the", "and", "of", "to", "that", "with", "you")
_ENGLISH_SHARE = 0.06  # of running words; English prose has about 0.15
_WORD = re.compile(r"[^\s\d!-&(-,./:-@\[-`{-¿‐-‘‚-⁞،؛؟।॥、。，]+")
_LONGEST_WORD = 24
_BROKEN_WORD = re.compile(r"-\n(?<=[a-zß-ÿа-я]-\n)(?=[a-zß-ÿа-я])")
_OFFSETS = struct.Struct("<2q")


@dataclass(frozen=True)
class TextStore:
    """The non-empty, clean lines of one source, and what is known about them."""

    name: str
    folder: Path
    digest: str  # of the content
    size: int  # in bytes
    line_count: int
    longest_line: int  # in characters
    characters: dict[str, int]
    english: bool
    abbreviations: list[str]  # in lower case, without the final full stop

    def line(self, number: int) -> str:
        start, end = _OFFSETS.unpack(_read(self.folder, "offsets", 8 * number, _OFFSETS.size))
        return _read(self.folder, "text", start, end - 1 - start).decode()

    def passage(self, start: int, size: int) -> str:
        """Return running text from a range of bytes. It may begin and end inside a word."""
        return run_together(_read(self.folder, "text", start, size).decode(errors="ignore"))

    def blocks(self) -> Iterator[list[str]]:
        """Yield all the lines, about a megabyte at a time."""
        with (self.folder / "text").open(encoding="utf-8", newline="\n") as file:
            while lines := file.readlines(_BLOCK_CHARACTERS):
                yield [line[:-1] for line in lines]

    def vocabulary(self) -> list[str]:
        """Return the distinct words, commonest first."""
        return (self.folder / "vocabulary").read_bytes().decode().split()


def run_together(lines: str) -> str:
    """Undo hard wrapping, and the hyphenation that came with it."""
    return _BROKEN_WORD.sub("", lines).replace("\n", " ")


def cached_store(name: str, key: Any, blocks: Callable[[], Iterable[list[str]]]) -> TextStore:
    """Return the store for `key`, building it from blocks of clean lines on first use."""
    folder = cache_dir("text") / digest(_VERSION, key)
    facts = folder / "facts.json"  # written last
    if not facts.exists():
        folder.mkdir(exist_ok=True)
        with FileLock(folder / "lock"):
            if not facts.exists():
                write_json(facts, _write_lines(folder, blocks()) | _study_words(folder))
    return TextStore(name, folder, **json.loads(facts.read_bytes()))


def _write_lines(folder: Path, blocks: Iterable[list[str]]) -> dict[str, Any]:
    content = hashlib.sha256()
    characters: Counter[str] = Counter()
    size = line_count = longest_line = 0
    with (folder / "text").open("wb") as text_file, (folder / "offsets").open("wb") as offsets_file:
        offsets_file.write(bytes(8))
        for block in blocks:
            if not (lines := list(filter(None, block))):
                continue
            text = "\n".join(lines) + "\n"
            data = text.encode()
            ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + size + 1
            text_file.write(data)
            offsets_file.write(ends.astype("<i8").tobytes())
            content.update(data)
            counts = np.bincount(np.frombuffer(text.encode("utf-32-le"), "<u4"))
            characters.update({chr(code): int(counts[code]) for code in np.flatnonzero(counts)})
            size += len(data)
            line_count += len(lines)
            longest_line = max(longest_line, *map(len, lines))
    characters[" "] += characters.pop("\n", 0)
    return {
        "digest": digest(content.digest()),
        "size": size,
        "line_count": line_count,
        "longest_line": longest_line,
        "characters": dict(sorted(characters.items())),
    }


def _study_words(folder: Path) -> dict[str, Any]:
    tokens: Counter[str] = Counter()
    for piece in _sample(folder / "text", _VOCABULARY_SAMPLE_BYTES):
        tokens.update(piece.split())
    words: Counter[str] = Counter()
    for token, count in tokens.items():
        for match in _WORD.findall(token):
            if 0 < len(word := match.strip("-'’")) <= _LONGEST_WORD and word[0].isalpha():
                words[word] += count
    vocabulary = [word for word, _ in words.most_common(_VOCABULARY_WORDS)]
    (folder / "vocabulary").write_bytes("\n".join(vocabulary).encode())
    return {
        "english": sum(words[word] for word in _ENGLISH_WORDS) > _ENGLISH_SHARE * words.total(),
        "abbreviations": _learn_abbreviations(" ".join(_sample(folder / "text", _PUNKT_SAMPLE_BYTES))),
    }


def _learn_abbreviations(text: str) -> list[str]:
    """Find the words whose full stop does not end a sentence. Punkt needs no labels, so any language works."""
    if len(text.encode()) < _PUNKT_MINIMUM_BYTES:
        return []
    from nltk.tokenize.punkt import PunktTrainer

    return sorted(PunktTrainer(text).get_params().abbrev_types)


def _sample(path: Path, budget: int) -> Iterator[str]:
    """Yield about `budget` bytes of running text, from all over the file."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if size <= budget:
            while lines := file.readlines(_BLOCK_CHARACTERS):
                yield run_together(b"".join(lines).decode())
            return
        for piece in range(_SAMPLE_PIECES):
            file.seek(piece * size // _SAMPLE_PIECES)
            text = run_together(file.read(budget // _SAMPLE_PIECES).decode(errors="ignore"))
            yield text.partition(" ")[2].rpartition(" ")[0]  # without the two cut words


def _read(folder: Path, name: str, start: int, size: int) -> bytes:
    # Not a memory map: every page that it touched would stay resident, so memory would grow with the lines drawn.
    file, lock = _open(folder, name, os.getpid())
    with lock:
        file.seek(start)
        return file.read(size)


@lru_cache(128)
def _open(folder: Path, name: str, process: int) -> tuple[io.FileIO, threading.Lock]:
    # One handle a process, because a forked child would share its parent's file position.
    return io.FileIO(folder / name), threading.Lock()
