"""A collection's page: its scan, its lines, the model's reading of them and what people have made of that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import PurePosixPath
from typing import Literal
from zlib import crc32

from recognizer.decoding import Word
from recognizer.layout.geometry import Region
from recognizer.results import Corners, text_rows

# read: a model's text. draft: a person has begun on it. checked: a person has typed or accepted all of it.
# dropped: a person has taken its text out, as illegible; the line is not read again.
LineState = Literal["read", "draft", "checked", "dropped"]


@dataclass(frozen=True)
class PageLine:
    id: str  # unique on its page; its id in XML
    text: str
    state: LineState = "read"
    confidence: float = 0.0  # of the model in `text`, for as long as that is a model's
    words: tuple[Word, ...] = ()  # as the model read them, whatever the text is now
    polygon: Corners = ()  # none if the scan is one line, or if nobody knows where the text lies
    baseline: Corners = ()
    block: int = 0
    region: Region = "main"
    row: int | None = None
    column: int | None = None
    frames: bytes = field(default=b"", repr=False)  # see frames.py

    @property
    def is_machines(self) -> bool:
        return self.state == "read"

    @property
    def is_done(self) -> bool:
        return self.state in ("checked", "dropped")

    @property
    def reading(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def sureness(self) -> float:
        return 1.0 if self.is_done else self.confidence

    def typed(self, text: str) -> "PageLine":
        return replace(self, text=text, state="checked" if text else "dropped")


@dataclass(frozen=True)
class ScanLink:
    """Where a page's scan was last seen, and how it is known again."""

    place: str  # within the tree of scans that `read` was given
    number: int = 1  # of the page in its file
    pages: int = 1
    path: str = ""  # relative to the collection, so that the two can move together
    absolute: str = ""  # so that the collection can move alone
    content: str = ""  # digest of the file
    length: int = 0  # of the file, in bytes
    pixels: str = ""  # digest of the page's pixels


@dataclass(frozen=True)
class GivenXml:
    """The PAGE or ALTO file that gave a page its lines. Writing that format again keeps all else that it holds."""

    format: str
    content: bytes = field(repr=False)
    to_xml: tuple[float, ...] = (1, 0, 0, 0, 1, 0)  # affine, from the page's pixels to the file's coordinates


@dataclass(frozen=True)
class Page:
    scan: ScanLink
    size: tuple[int, int] = (0, 0)  # width and height, upright; unknown for some pages of an earlier release
    lines: tuple[PageLine, ...] = ()
    is_line: bool = False  # the scan is a picture of one line
    language: str | None = None
    has_unread_ink: bool = False
    model: str = ""
    run: str = ""  # digest of the settings that it was read with; empty if it waits to be read again
    given: GivenXml | None = None
    given_content: str = ""  # digest of the XML file as `read` last saw it
    given_texts: tuple[int, ...] = ()  # checksums of the lines that came typed in that file
    is_mended: bool = False  # a person has changed the lines' outlines or order

    id: int = 0
    revision: int = 0
    file: str = ""  # its view in the collection's folder
    file_before: str = ""  # the name that it had before its scan was renamed
    picture: str = ""  # the upright copy of the scan that lies beside that file, if it needs one
    file_content: str = ""  # digest of that file as it was last written or taken in
    file_revision: int = -1  # the revision that the file shows
    is_file_edited: bool = False
    taken_out: tuple[int, ...] = ()  # checksums of the unchecked lines that edits have removed from that file
    shown: tuple[int, ...] = ()  # checksums of the lines in that file,
    shown_before: tuple[int, ...] = ()  # and in its earlier versions, which an open editor may save again

    @property
    def name(self) -> str:
        return self.scan.place if self.scan.pages == 1 else f"{self.scan.place}, page {self.scan.number}"

    @property
    def stem(self) -> str:
        return PurePosixPath(self.scan.place).with_suffix("").as_posix()

    @property
    def written_lines(self) -> list[PageLine]:
        return [line for line in self.lines if line.text]

    @property
    def cells(self) -> list[list[list[PageLine]]]:
        """The lines in each cell of each row of plain text. Outside a table, a row is one line."""
        lines = self.written_lines
        return [[[lines[number] for number in cell] for cell in row] for row in text_rows(lines)]

    @property
    def text(self) -> str:
        return "\n".join("\t".join(" ".join(line.text for line in cell) for cell in row) for row in self.cells)

    @property
    def checksums(self) -> tuple[int, ...]:
        """Of each line and table cell, as any editable file shows them."""
        cells = (" ".join(line.text for line in cell) for row in self.cells for cell in row if cell)
        return tuple(sorted({*map(checksum, cells), *(checksum(line.text) for line in self.written_lines)}))

    @property
    def confidence(self) -> float:
        return mean_sureness(self.lines) if self.lines else float(not self.has_unread_ink)

    @property
    def is_corrected(self) -> bool:
        return not all(line.is_machines for line in self.lines)

    @property
    def has_work(self) -> bool:
        """Whether reading it anew would lose something that a person has done."""
        return self.is_corrected or self.is_mended or self.is_file_edited

    def is_placed(self, line: PageLine) -> bool:
        return bool(line.polygon) or (self.is_line and len(self.lines) == 1)

    def retyped(self, line: PageLine, text: str) -> PageLine:
        """Return the line with the text that a file now gives it. Text that has only been put back is not checked."""
        if text and checksum(text) in self.taken_out:
            return replace(line, text=text, state="read" if text == line.reading else "draft")
        return line.typed(text)

    def with_lines(self, lines: Iterable[PageLine]) -> "Page":
        """Return the page with these lines. One without an id gets a new one."""
        lines = list(lines)
        taken = {line.id for line in (*self.lines, *lines)}
        free = (name for number in count(len(self.lines) + 1) if (name := f"l{number}") not in taken)
        return replace(self, lines=tuple(line if line.id else replace(line, id=next(free)) for line in lines))


def checksum(text: str) -> int:
    return crc32(text.encode())


def mean_sureness(lines: Sequence[PageLine]) -> float:
    """Return the mean confidence of the lines, by their length. A checked line counts as sure."""
    lengths = [max(len(line.text), 1) for line in lines]
    return sum(line.sureness * length for line, length in zip(lines, lengths, strict=True)) / sum(lengths)
