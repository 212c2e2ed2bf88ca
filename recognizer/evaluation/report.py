"""Self-contained HTML reports: images and charts are inside the one file."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from rapidfuzz.distance import Levenshtein

from recognizer.evaluation.charts import Chart, Series, line_chart
from recognizer.evaluation.differences import align, confusions, share_out
from recognizer.evaluation.metrics import run_on
from recognizer.evaluation.score_tables import STAND_IN_NOTICE, fewshot_curves, fewshot_table, score_table
from recognizer.evaluation.scoring import Evaluation
from recognizer.images.loading import Scan
from recognizer.layout.cutting import cut
from recognizer.records import Record
from recognizer.results import TextLine
from synthgen.common.files import atomic_write, digest
from synthgen.common.types import GreyImage
from synthgen.shards import encode_jpeg

TEMPLATES = Path(__file__).parent / "templates"
WORST_LINES = 50
CONFUSIONS = 20
IMAGE_WIDTH = 900  # pixels; wider images are shrunk, to keep the file small


def write_evaluation_report(path: Path, evaluation: Evaluation, data: str, model: str) -> None:
    """Show the score, the commonest confusions, the lines with most errors and each page's score."""
    lines = [(Levenshtein.distance(line.text, reading), line, reading) for line, reading in _line_by_line(evaluation)]
    lines.sort(key=lambda line: -line[0])
    mistakes = confusions((line.text for _, line, _ in lines), (reading for _, _, reading in lines))
    write_html(
        path,
        TEMPLATES / "evaluation.html",
        data=data,
        scores=score_table([(model, evaluation.summary())]),
        worst=[line for line in lines[:WORST_LINES] if line[0]],
        confusions=mistakes.most_common(CONFUSIONS),
        pages=sorted(evaluation.page_scores().items(), key=lambda page: -page[1].cer),
    )


@dataclass(frozen=True)
class _FoundLine:
    scan: Scan
    line: TextLine

    def cut(self) -> GreyImage:
        page = self.scan.load()
        return cut(page, np.array(self.line.polygon), np.array(self.line.baseline)) if self.line.polygon else page

    @property
    def digest(self) -> str:
        return digest(self.cut().tobytes())


def _line_by_line(evaluation: Evaluation) -> Iterator[tuple[Record, str]]:
    """Pair labels and readings. The text of a page is shared out among the lines that were found on it."""
    for position, (record, reading) in enumerate(zip(evaluation.records, evaluation.readings, strict=True)):
        if position not in evaluation.pages:
            yield record, reading
            continue
        pages = zip(record.scans(), evaluation.pages[position].pages, strict=True)
        found = [_FoundLine(scan, line) for scan, page in pages for line in page.lines]
        found = found or [_FoundLine(record.scans()[0], TextLine("", 0))]
        labels = share_out(run_on(record.text), [place.line.text for place in found])
        for number, (place, label) in enumerate(zip(found, labels, strict=True), 1):
            yield Record(f"{record.id}/{number}", label, place), place.line.text


def write_fewshot_report(path: Path, study: Mapping[str, Any]) -> None:
    write_html(path, TEMPLATES / "fewshot.html", scores=fewshot_table(study), curve=fewshot_chart(study))


def fewshot_chart(study: Mapping[str, Any]) -> Chart:
    series = [
        Series(
            f"{arm}, {decoding}",
            [(lines, result["cer"]) for lines, result in curve.items()],
            colour=int(arm == "scratch"),
            dashed=decoding == "greedy",
        )
        for (arm, decoding), curve in fewshot_curves(study).items()
    ]
    return line_chart("CER % by number of labels", "labelled lines", series, even_steps=True)


def write_html(path: Path, template: Path, **context: Any) -> None:
    """Fill a template, which may extend page.html and use parts.html. Every value is escaped."""
    environment = Environment(
        loader=FileSystemLoader([template.parent, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(align=align, data_uri=_data_uri, STAND_IN_NOTICE=STAND_IN_NOTICE)
    with atomic_write(path) as temporary:
        temporary.write_text(environment.get_template(template.name).render(context), encoding="utf-8")


def _data_uri(image: GreyImage) -> str:
    height, width = image.shape
    if width > IMAGE_WIDTH:
        size = IMAGE_WIDTH, max(1, height * IMAGE_WIDTH // width)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(image.dtype)
    return "data:image/jpeg;base64," + base64.b64encode(encode_jpeg(image)).decode()
