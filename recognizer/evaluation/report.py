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
from recognizer.evaluation.evaluate import Evaluation
from recognizer.evaluation.tables import STAND_IN_NOTICE, fewshot_table, score_table
from synthgen.files import atomic_write
from synthgen.shards import encode_jpeg
from synthgen.types import GreyImage

TEMPLATES = Path(__file__).parent / "templates"
WORST_LINES = 50
CONFUSIONS = 20
IMAGE_WIDTH = 900  # pixels; wider images are shrunk, to keep the file small


def write_evaluation_report(path: Path, evaluation: Evaluation, data: str, model: str) -> None:
    """Show the score, the commonest confusions, the lines with most errors and each page's score."""
    lines = [
        (Levenshtein.distance(record.text, reading), record, reading)
        for record, reading in zip(evaluation.records, evaluation.readings, strict=True)
    ]
    lines.sort(key=lambda line: -line[0])
    mistakes = confusions((record.text for record in evaluation.records), evaluation.readings)
    write_html(
        path,
        TEMPLATES / "evaluation.html",
        data=data,
        scores=score_table([(model, evaluation.summary())]),
        worst=[line for line in lines[:WORST_LINES] if line[0]],
        confusions=mistakes.most_common(CONFUSIONS),
        pages=sorted(evaluation.page_scores().items(), key=lambda page: -page[1].cer),
    )


def write_fewshot_report(path: Path, study: Mapping[str, Any]) -> None:
    write_html(path, TEMPLATES / "fewshot.html", scores=fewshot_table(study), curve=fewshot_chart(study))


def fewshot_chart(study: Mapping[str, Any]) -> Chart:
    series = [
        Series(
            f"{arm}, {label}",
            [(size["lines"], size[arm][decoding]["cer"]) for size in study["sizes"] if arm in size],
            colour,
            dashed=decoding == "greedy",
        )
        for colour, arm in enumerate(("pretrained", "scratch"))
        for decoding, label in (("default", "with LM"), ("greedy", "greedy"))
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
