"""PAGE and ALTO files as the input of `read`: their lines are read where they lie."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from recognizer.formats.choices import DataChoices, current_choices
from recognizer.formats.image_lookup import ImageFinder, absolute
from recognizer.formats.writers.pictures import stored_as, to_stored
from recognizer.formats.xml import alto, fitting, pagexml
from recognizer.formats.xml.outlines import Outline
from recognizer.formats.xml.parsed_page import ParsedPage
from recognizer.formats.xml.parsing import parse_xml
from recognizer.images.loading import Scan
from recognizer.layout.geometry import region_named
from recognizer.transcripts.positions import moved
from recognizer.transcripts.stored_page import GivenXml, LineState, Page, PageLine, ScanLink, checksum
from synthgen.common.errors import UserError

XML_FORMATS = {"page": pagexml, "alto": alto}
ROOTS = {module.ROOT: name for name, module in XML_FORMATS.items()}


@dataclass(frozen=True)
class GivenLines:
    """A page's XML file and its image. The file is parsed on request, so a long list of them takes no memory."""

    file: Path
    format: str
    image: Path
    typed: int  # how many of its lines have a person's text,
    machine_read: int  # a model's,
    empty: int  # or none
    is_doubted: bool = False  # some of its text may be a model's
    is_result: bool = False  # it is no input, and its scan is read instead
    choices: DataChoices = field(default_factory=current_choices)  # a worker process knows nothing of them

    @classmethod
    def open(cls, file: Path, images: ImageFinder) -> "GivenLines":
        root = parse_xml(file, str(file))
        parsed = given_outlines(file, str(file))
        if (image := images.of_page(absolute(file), parsed.image_name)) is None:
            raise UserError(
                f"{file} names the image {parsed.image_name!r}, which is not in {file.parent} or its parent. "
                "Move it there."
            )
        kinds = Counter(_state(line) == "read" if line.text else None for line in parsed.lines)
        is_doubted = any(line.is_machine for line in parsed.lines)
        return cls(absolute(file), ROOTS[root.tag], image, kinds[False], kinds[True], kinds[None], is_doubted)

    def page(self, link: ScanLink) -> Page:
        """Return the page with the file's lines and text, in the pixels of its upright image."""
        content = self.file.read_bytes()
        parsed = given_outlines(content, str(self.file))
        if not parsed.lines:
            raise UserError(f"{self.file} has no lines. Read {self.image.name} itself, and they will be found.")
        placed = {line.id: line for line in parsed.lines if line.polygon is not None or line.baseline is not None}
        with self.choices.applied():
            fitted = fitting.fit(self.file, self.image, parsed.size, list(placed.values())) if placed else None
        if fitted is None or not fitted.lines:
            raise UserError(
                f"The coordinates in {self.file} do not fit {self.image.name} "
                f"({fitting.sizes(parsed.size, self.image)}). Export the page again with its own image, read the image "
                "alone, or pass --trust-coordinates."
            )
        size, to_fitted = fitted.size, np.eye(3)
        if fitted.ignores_exif:
            stored, orientation = stored_as(Scan(self.image))
            size = Scan(self.image).load().shape[::-1]
            to_fitted[:2] = np.reshape(to_stored(size, stored, orientation), (2, 3))
        own, scaled = (
            np.sum([line.axis for line in lines], axis=(0, 1)) + 1e-6
            for lines in ([placed[line.id] for line in fitted.lines], fitted.lines)
        )
        to_xml = (np.diag([*own / scaled, 1]) @ to_fitted)[:2].ravel().tolist()
        to_page, outlines = np.linalg.inv(to_fitted)[:2].ravel().tolist(), {line.id: line for line in fitted.lines}
        lines = [
            page_line(outlines[line.id], to_page, size) if line.id in outlines else page_line(line, None, size)
            for line in sorted(parsed.lines, key=lambda line: line.order)
            if line.id in outlines or line.text
        ]
        typed = tuple(checksum(line.text) for line in lines if not line.is_machines)
        return Page(link, size, tuple(lines), given=GivenXml(self.format, content, tuple(to_xml)), given_texts=typed)


def given_outlines(file: Path | bytes, name: str) -> ParsedPage:
    """Parse PAGE or ALTO. The lines are in the order of the file, and each has an id of its own."""
    root = parse_xml(file, name)
    if root.tag not in ROOTS:
        raise UserError(f"{name} is neither PAGE nor ALTO. Export the page in one of these formats.")
    try:
        parsed = XML_FORMATS[ROOTS[root.tag]].parse(root)
    except UserError as error:
        raise UserError(f"{name} cannot be read: {error}.") from error
    uses = Counter(line.id for line in parsed.lines)
    lines = [
        line if line.id and uses[line.id] == 1 else replace(line, id=f"unnamed_{number}")
        for number, line in enumerate(parsed.lines, 1)
    ]
    return replace(parsed, lines=lines)


def _state(outline: Outline) -> LineState:
    if outline.may_be_typed:
        return "draft"  # neither learnt from nor replaced
    return "checked" if outline.text and not outline.is_machine else "read"


def page_line(outline: Outline, to_page: Sequence[float] | None, size: tuple[int, int]) -> PageLine:
    """Return the line as a collection keeps it. Without the affine transform `to_page`, it has no place."""
    state = _state(outline)
    region = region_named(outline.region) or "main"
    line = PageLine(outline.id, outline.text, state, 0, (), (), (), outline.block, region, outline.row, outline.column)
    if to_page is None or outline.polygon is None:
        return line
    polygon, baseline = (
        tuple((min(x, size[0] - 1), min(y, size[1] - 1)) for x, y in moved(points, to_page))
        for points in (outline.polygon, outline.foot)
    )
    return replace(line, polygon=polygon, baseline=baseline)
