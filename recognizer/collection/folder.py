"""The folder of `read --out`: one file for each page, in a tree that mirrors the scans."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import sha256
from itertools import chain, count
from pathlib import Path, PurePosixPath

from recognizer.formats.ledger import Entry, Ledger, content_of
from recognizer.formats.spreadsheet import write_spreadsheet
from recognizer.results import PageReading
from synthgen.common.errors import UserError
from synthgen.common.files import atomic_write, digest, is_clutter


@dataclass(frozen=True)
class Origin:
    """What a reading is made from."""

    place: str  # the input's path within the tree
    scan: Path
    page: int = 1
    pages: int = 1
    given: Path | None = None  # a PAGE or ALTO file with the lines


class TranscriptFolder:
    """Only a file that is still as it was written is ever replaced, so corrections are safe."""

    def __init__(
        self,
        folder: Path,
        suffix: str,
        model: str,
        settings: Mapping[str, object],
        places: Iterable[str],
        restart: bool,
    ) -> None:
        self.folder, self._suffix, self._model, self._run = folder, suffix, model, digest(settings)
        self._ledger = _claim(folder, settings, restart)
        places = set(places)
        self._stems = Counter(_stem(place).casefold() for place in places)
        self._content_of = lru_cache(16)(content_of)  # the pages of a file come together
        self._earlier: dict[tuple[str, int], list[Entry]] = defaultdict(list)  # by source and by place
        self._lost: dict[tuple[str, str, int], Entry] = {}  # by the content of scans that are not where they were
        for entry in self._ledger.entries.values():
            # Other settings without `restart` are left from a restart that was interrupted here.
            if (restart or entry.run != self._run) and self._ledger.is_untouched(entry):
                (folder / entry.file).unlink()
            elif (folder / entry.file).exists():
                for key in {entry.source, entry.place}:
                    self._earlier[key, entry.page].append(entry)
                if entry.place not in places and not self._ledger.scan(entry).exists():
                    self._lost[entry.source_content, entry.given_content, entry.page] = entry

    def has(self, origin: Origin) -> bool:
        """Tell whether the page has its file. If the scan has moved, its new place is noted."""
        source = self._ledger.name(origin.scan)
        for entry in self._earlier.get((source, origin.page), []) + self._earlier.get((origin.place, origin.page), []):
            if (entry.source_content, entry.given_content) == self._contents(origin):
                if entry.source != source:
                    self._ledger.add(replace(entry, source=source))
                return True
        if self._lost and (renamed := self._lost.pop((*self._contents(origin), origin.page), None)):
            if not self._ledger.is_untouched(renamed):
                self._ledger.add(replace(renamed, source=source, place=origin.place))
                return True
            (self.folder / renamed.file).unlink()  # it is read again under its new name
        return False

    def target(self, origin: Origin) -> Path:
        """a.png gives a.txt, or a.png.txt where another input has an equal or earlier right to that name."""
        for entry in self._earlier.get((self._ledger.name(origin.scan), origin.page), ()):
            if entry.place == origin.place and self._ledger.is_untouched(entry):
                return self.folder / entry.file  # the page has been scanned again
        stem, page = _stem(origin.place), f".p{origin.page:04}" if origin.pages > 1 else ""
        stems = [stem, origin.place] if self._stems[stem.casefold()] == 1 else [origin.place]
        names = chain(stems, (f"{origin.place}-{number}" for number in count(2)))
        return next(path for name in names if not (path := self.folder / f"{name}{page}{self._suffix}").exists())

    def write(self, target: Path, text: str, origin: Origin, reading: PageReading) -> None:
        content = f"{text}\n".encode(errors="backslashreplace")
        source_content, given_content = self._contents(origin)
        entry = Entry(
            file=target.relative_to(self.folder).as_posix(),
            content=sha256(content).hexdigest(),
            source=self._ledger.name(origin.scan),
            source_content=source_content,
            given_content=given_content,
            place=origin.place,
            page=origin.page,
            model=self._model,
            run=self._run,
            confidence=round(reading.confidence, 4),
            lines=[(line.text, None if line.is_given else round(line.confidence, 4)) for line in reading.lines],
        )
        # In this order, no interruption leaves a file that differs from its entry and passes for a correction.
        target.unlink(missing_ok=True)
        self._ledger.add(entry)
        with atomic_write(target) as temporary:
            temporary.write_bytes(content)

    def finish(self) -> None:
        write_spreadsheet(self._ledger)

    def _contents(self, origin: Origin) -> tuple[str, str]:
        return self._content_of(origin.scan), self._content_of(origin.given) if origin.given else ""


def _claim(folder: Path, settings: Mapping[str, object], restart: bool) -> Ledger:
    """The ledger marks the folder. With `claim_output`, --restart would take a model's folder, or give this one up."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give --out a new or empty folder.")
    ledger = Ledger(folder)
    if ledger.settings is None:
        if other := next((path for path in folder.glob("*") if not is_clutter(path.name)), None):
            raise UserError(
                f"{folder} holds other files, such as {other.name}, and is left as it is. "
                "Give --out a new or empty folder."
            )
    elif not restart and (changed := [name for name in settings if ledger.settings.get(name) != settings[name]]):
        raise UserError(
            f"{folder} was read with another {' and '.join(f'--{name}' for name in changed)}. Pass --restart to "
            "replace the readings that you have not changed, or choose another --out."
        )
    if ledger.settings != settings:
        folder.mkdir(parents=True, exist_ok=True)
        ledger.add_settings(settings)
    return ledger


def _stem(place: str) -> str:
    return PurePosixPath(place).with_suffix("").as_posix()
