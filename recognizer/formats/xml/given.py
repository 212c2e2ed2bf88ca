"""PAGE and ALTO files as the input of `read`: their lines are read where they lie."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from recognizer.formats.image_lookup import ImageFinder, absolute
from recognizer.formats.xml import alto, ground_truth, pagexml, writing
from recognizer.formats.xml.parsing import parse_xml
from recognizer.layout.geometry import Line
from recognizer.results import PageReading, SegmentedScan, TextLine
from synthgen.common.errors import UserError

XML_FORMATS = {"page": pagexml, "alto": alto}


@dataclass(frozen=True)
class GivenLines:
    """A page's XML file and its image. The file is parsed on request, so a long list of them takes no memory."""

    file: Path
    format: str
    image: Path
    is_mostly_empty: bool

    @classmethod
    def open(cls, file: Path, images: ImageFinder) -> "GivenLines":
        root = parse_xml(file, str(file))
        format = next((name for name, module in XML_FORMATS.items() if root.tag == module.ROOT), None)
        if format is None:
            raise UserError(f"{file} is neither PAGE nor ALTO. Export the page in one of these formats.")
        try:
            layout = XML_FORMATS[format].parse(root)
        except UserError as error:
            raise UserError(f"{file} cannot be read: {error}.") from error
        if (image := ground_truth.find_image(images, absolute(file), layout.image_name)) is None:
            raise UserError(
                f"{file} names the image {layout.image_name!r}, which is not in {file.parent} or its parent. "
                "Move it there."
            )
        return cls(file, format, image, 2 * sum(not line.text for line in layout.lines) > len(layout.lines))

    def cut(self) -> tuple[SegmentedScan, "GivenPage"]:
        layout = XML_FORMATS[self.format].parse(parse_xml(self.file, str(self.file)))
        if not layout.lines:
            raise UserError(f"{self.file} has no lines. Read {self.image.name} itself, and they will be found.")
        numbered = [replace(line, id=str(number)) for number, line in enumerate(layout.lines)]
        placed = [line for line in numbered if line.polygon is not None or line.baseline is not None]
        placed.sort(key=lambda line: line.block)
        fitted = ground_truth.fit(self.file, self.image, layout.size, placed) if placed else None
        if fitted is None:
            raise UserError(
                f"The coordinates in {self.file} do not fit {self.image.name}. Export the page again with its own "
                "image, or read the image alone."
            )
        corner = np.subtract(fitted.size, 1)
        places = [
            Line(np.asarray(line.polygon).clip(0, corner), line.foot.clip(0, corner), line.block)
            for line in fitted.lines
        ]
        cutting = SegmentedScan(fitted.size, fitted.cut(), places)
        return cutting, GivenPage(self, {int(line.id): line.text for line in fitted.lines})


@dataclass(frozen=True)
class GivenPage:
    lines: GivenLines
    texts: dict[int, str]  # of the lines that were cut, by their place in the file

    def with_own_text(self, reading: PageReading) -> PageReading:
        """A line that has text keeps it."""
        lines = [
            replace(line, text=text, confidence=1.0, words=(), is_given=True) if text else line
            for line, text in zip(reading.lines, self.texts.values(), strict=True)
        ]
        return replace(reading, lines=tuple(lines))

    def filled(self, reading: PageReading) -> str:
        read: dict[int, TextLine] = dict(zip(self.texts, reading.lines, strict=True))
        new = {number: line for number, line in read.items() if not line.is_given}
        return writing.filled(self.lines.file, new, XML_FORMATS[self.lines.format].fill_line)
