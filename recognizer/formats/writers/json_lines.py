"""One JSON object for the pages of one file."""

import json
from collections.abc import Sequence

from recognizer.decoding import Word
from recognizer.formats.writers import Leaf
from recognizer.transcripts.positions import placed_words
from recognizer.transcripts.stored_page import Page, PageLine, mean_sureness

DIGITS = 4  # of a confidence


def write(leaves: Sequence[Leaf]) -> str:
    pages = [leaf.page for leaf in leaves]
    lines = [line for page in pages for line in page.lines if line.text or page.is_line]
    languages = {page.language for page in pages if page.lines}
    fields = {
        "source": leaves[0].image,
        "text": "\n".join(page.text for page in pages if page.lines),
        "confidence": round(mean_sureness(lines) if lines else min(page.confidence for page in pages), DIGITS),
        "language": languages.pop() if len(languages) == 1 else None,
        "pages": [{"page": page.scan.number, "size": page.size, "language": page.language} for page in pages],
        "lines": [_line(page, line) for page in pages for line in page.lines if line.text or page.is_line],
    }
    return json.dumps(fields, ensure_ascii=False)


def _line(page: Page, line: PageLine) -> dict[str, object]:
    fields = {
        "text": line.text,
        "confidence": round(line.sureness, DIGITS),
        "checked": line.is_done,
        "words": list(map(_word, placed_words(page, line))),
        "page": page.scan.number,
        "region": line.region,
    }
    if line.row is not None:
        fields |= {"row": line.row, "column": line.column}
    if line.polygon:
        fields |= {"page_size": page.size, "block": line.block, "polygon": line.polygon, "baseline": line.baseline}
    return fields


def _word(word: Word) -> dict[str, object]:
    return {"text": word.text, "confidence": round(word.confidence, DIGITS), "box": word.box}
