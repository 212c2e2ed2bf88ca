"""Self-contained HTML reports: images and charts are inside the one file."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from rapidfuzz.distance import Levenshtein

from recognizer.evaluation.charts import Chart, Series, line_chart
from recognizer.evaluation.differences import align, confusions
from recognizer.evaluation.layout_faults import review
from recognizer.evaluation.score_tables import STAND_IN_NOTICE, fewshot_curves, fewshot_table, score_table
from recognizer.evaluation.scoring import Evaluation
from recognizer.records import Record
from synthgen.common.files import atomic_write
from synthgen.common.types import GreyImage
from synthgen.shards import encode_jpeg

TEMPLATES = Path(__file__).parent / "templates"
WORST_LINES = 50
CONFUSIONS = 20
MOST_PICTURED = 200  # pages, at about 0.15 MB each
IMAGE_WIDTH = 900  # pixels; wider images are shrunk, to keep the file small


def write_evaluation_report(path: Path, evaluation: Evaluation, data: str, model: str) -> None:
    """Show the score, the commonest confusions, the lines with most errors, the layout's faults and each page."""
    whole = {position: review(evaluation, position) for position in evaluation.pages}
    pairs: list[tuple[Record, str]] = []
    for position, pair in enumerate(zip(evaluation.records, evaluation.readings, strict=True)):
        pairs += whole[position].pairs if position in whole else [pair]
    lines = [(Levenshtein.distance(line.text, reading), line, reading) for line, reading in pairs]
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
        layouts=sorted(whole.values(), key=lambda page: -len(page.faults))[:MOST_PICTURED],
        unpictured=max(len(whole) - MOST_PICTURED, 0),
    )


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
