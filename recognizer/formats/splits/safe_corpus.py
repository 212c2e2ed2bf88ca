"""`--corpus` without the labels that are held out, which would reach the language model and synthetic lines."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from recognizer.formats.detection import read_dataset
from recognizer.formats.image_lookup import absolute
from recognizer.formats.splits.assigning import SplitEvidence
from recognizer.formats.splits.naming import HELD_OUT, ChoiceNeeded
from recognizer.leaks import SHORTEST_TELLING_LABEL
from recognizer.records import Dataset, Record
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, cache_dir, digest, find_files, text_blocks, user_path
from synthgen.corpus import BUILT_IN, NLTK_PREFIX, TEXT_SUFFIXES
from synthgen.labels import clean_label

log = logging.getLogger(__name__)


def without_held_out(
    corpus: Sequence[str], data: Sequence[str | Path], training: Iterable[Record], everything: Iterable[Record]
) -> tuple[str, ...]:
    """Return sources for `load_corpus` that hold no label but those of `training`.

    `data` are the paths of DATA and `--valid`, and `everything` their records. Where the corpus is such a path or
    holds one, the training labels take its place. Other text loses the files of a held-out split, and any passage
    that repeats a held-out label.
    """
    if all(map(_is_published, corpus)):
        return tuple(corpus)
    places = [absolute(user_path(path)).resolve() for path in data]
    kept, labels = _lines(training), _lines(everything)
    if not labels:  # `adapt` reads no label, but its scans may have them
        for dataset in _with_splits(places, [user_path(source).resolve() for source in corpus]):
            kept, labels = kept | _lines(dataset.split("train")), labels | _lines(dataset.records)
    held = labels.keys() - kept.keys()
    sources = [source if _is_published(source) else _cleared(source, places, kept, held) for source in corpus]
    if not any(sources):
        raise UserError("--corpus holds only text that is held out. Give it other text, or leave it out.")
    return tuple(filter(None, sources))


def _with_splits(data: Sequence[Path], corpus: Sequence[Path]) -> Iterator[Dataset]:
    """Yield the datasets with splits that lie in a part of the corpus, or hold one."""
    for path in data:
        if path.is_dir() and any(path.is_relative_to(part) or part.is_relative_to(path) for part in corpus):
            try:
                if (dataset := read_dataset(path)).has_splits:
                    yield dataset
            except ChoiceNeeded:
                raise
            except UserError:  # scans without labels
                continue


def _is_published(source: str) -> bool:
    return str(source).startswith(NLTK_PREFIX) or (source == BUILT_IN and not Path(source).is_file())


def _lines(records: Iterable[Record]) -> dict[str, None]:
    return {line: None for record in records for line in record.text.split("\n") if line}


def _cleared(source: str, data: Sequence[Path], training: Collection[str], held: Collection[str]) -> str:
    """Return the source, or a copy of its text in the cache if some had to go, or nothing if all had to."""
    place = user_path(source).resolve()
    inside = [path for path in data if path.is_relative_to(place)] if training or held else []
    splits = SplitEvidence(next((path for path in data if place.is_relative_to(path)), place))
    found = [file.resolve() for file in find_files([source], TEXT_SUFFIXES)]
    files = [
        file
        for file in found
        if not any(map(file.is_relative_to, inside))
        and not any(said and said.split in HELD_OUT for said in (splits.of_name(file), *splits.of_folders(file)))
    ]
    if not all(map(Path.is_file, files)) or (files == found and not inside and not held):
        return source  # `load_corpus` says what is wrong with a pipe
    states = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    labels = list(training) if inside else []
    copy = cache_dir("corpora") / f"{digest(states, labels, sorted(held))}.txt"
    if not copy.exists():
        remover = _Remover(held)
        if files == found and not inside and all(remover.clear(block) == block for block in _blocks(files)):
            return source
        with atomic_write(copy) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as text:
            text.writelines(f"{label}\n" for label in labels)
            text.writelines(f"{remover.clear(block)}\n" for block in _blocks(files))
    log.info("--corpus %s is used without the labels that are held out.", source)
    with copy.open(encoding="utf-8") as text:
        return str(copy) if any(map(str.strip, text)) else ""


def _blocks(files: Iterable[Path]) -> Iterator[str]:
    """Yield cleaned text in long pieces that end where a line does, if they can."""
    for file in files:
        text = ""
        for block in text_blocks(file.open("rb"), file):
            whole, _, rest = text.rpartition("\n") if "\n" in text else (text, "", "")
            if whole:
                yield _cleaned(whole)
            text = rest + block
        yield _cleaned(text)


def _cleaned(text: str) -> str:
    return "\n".join(map(clean_label, text.split("\n")))


class _Remover:
    """Finds labels in running text, wherever its lines break. A short label counts only as a whole line or cell."""

    def __init__(self, labels: Collection[str]) -> None:
        self._labels = labels
        self._by_start: dict[str, list[str]] = defaultdict(list)
        for label in labels:
            if len(label) >= SHORTEST_TELLING_LABEL:
                self._by_start[label[:SHORTEST_TELLING_LABEL]].append(label)

    def clear(self, block: str) -> str:
        lines = block.split("\n")
        text = "\n".join(
            line for line in lines if line not in self._labels and line.partition(" ")[2] not in self._labels
        )
        running, parts, end, start = text.replace("\n", " "), [], 0, 0
        for word in running.split(" "):
            for label in self._by_start.get(running[start : start + SHORTEST_TELLING_LABEL], ()):
                if running.startswith(label, start):
                    parts.append(text[end:start])
                    end = max(end, start + len(label))
            start += len(word) + 1
        return "\n".join([*parts, text[end:]])
