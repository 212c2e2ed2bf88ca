"""Font files as HarfBuzz opens them, and the disk cache of what was measured in them."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import uharfbuzz as hb

from synthgen.common.errors import UserError
from synthgen.common.files import cache_dir, digest, write_json

SURVEY_VERSION = 2  # raise it when font_survey would give other answers for the same file
MOST_FONT_BYTES = 500_000_000
OPEN_FACES = 512
REGULAR_WEIGHT = 400


@dataclass(frozen=True, eq=False)  # hashed by identity: every drawn glyph looks its face up
class Face:
    """One set of glyphs in a font file. Lengths are in font units, and `baseline` is where the letters really sit."""

    file: Path
    index: int
    name: str
    digest: str
    licence: str
    characters: frozenset[str]
    x_height: float
    baseline: float


def read_faces(path: Path) -> list[Face]:
    """Return every face of a font file. It is surveyed once; after that the cache answers."""
    if not path.is_file() or path.stat().st_size > MOST_FONT_BYTES:
        raise UserError(f"{path} is not a font file within the limit of {MOST_FONT_BYTES:,} bytes. Leave it out.")
    data = path.read_bytes()
    content = digest(data)
    record = cache_dir("fonts") / f"{content}-{SURVEY_VERSION}.json"
    # HarfBuzz reads no web fonts, so the cache holds an unpacked copy of each.
    file = record.with_suffix(".sfnt") if data.startswith((b"wOFF", b"wOF2")) else path.resolve()
    if not (record.exists() and file.exists()):
        from synthgen.fonts.survey import survey_file

        write_json(record, survey_file(path, file))
    return [
        Face(
            file=file,
            index=index,
            name=survey["name"] or path.stem,
            digest=digest(content, index),
            licence=survey["licence"],
            characters=frozenset(survey["characters"]),
            x_height=survey["x_height"],
            baseline=survey["baseline"],
        )
        for index, survey in enumerate(json.loads(record.read_text(encoding="utf-8")))
    ]


def open_font(file: Path, index: int) -> hb.Font:
    font = hb.Font(hb.Face(hb.Blob.from_file_path(file), index))
    font.set_variations({"wght": REGULAR_WEIGHT})  # the default of a variable font is often its thinnest
    return font


@lru_cache(maxsize=OPEN_FACES)
def harfbuzz_font(face: Face) -> hb.Font:
    return open_font(face.file, face.index)
