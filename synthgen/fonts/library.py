"""Loads the bundled fonts and users' own."""

import json
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

import synthgen_fonts

from synthgen.common.errors import UserError
from synthgen.common.files import digest, find_files
from synthgen.fonts.faces import Face, read_faces

FONT_SUFFIXES = (".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2")
BUNDLED_PREFIX = "bundled:"
ALL_BUNDLED = f"{BUNDLED_PREFIX}*"
LATIN, OTHER_SCRIPTS = "Latin", ("Arabic", "Hebrew")  # of the bundled fonts
RAREST_SCRIPT = 0.01  # share of a corpus's letters; a stray quotation must not change the fonts that draw all the rest
BUNDLED_FOLDER = Path(synthgen_fonts.__file__).parent

Style = Literal["print", "cursive", "formal", "secretary", "typewriter", "typeset", "unknown"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Font:
    """One hand. `characters` are those that it really draws."""

    name: str
    digest: str
    licence: str = field(compare=False)
    style: Style = field(compare=False)
    characters: frozenset[str] = field(compare=False, repr=False)
    faces: tuple[Face, ...] = field(compare=False, repr=False)  # several where a family comes split by alphabet


def load_fonts(
    paths: Sequence[str | Path] = (), exclude: Sequence[str] = (), characters: Mapping[str, int] | None = None
) -> list[Font]:
    """Load font files, folders and `bundled:NAME` families; with no paths, `bundled:*`.

    Names, there and in `exclude`, ignore case and may hold wildcards. `bundled:*` gives the families for the scripts of
    `characters`, which counts those of a corpus.
    """
    scripts = _scripts_to_draw(characters or {})
    found = [font for path in paths or [ALL_BUNDLED] for font in _load(path, scripts)]
    for pattern in exclude:
        if not any(_matches(font.name, pattern) for font in found):
            raise UserError(
                f"No font is named {pattern!r}, so it cannot be excluded. `synthgen fonts` lists the names."
            )
    kept = {font.digest: font for font in found if not any(_matches(font.name, pattern) for pattern in exclude)}
    if not kept:
        raise UserError(f"Excluding {', '.join(exclude)} leaves no font. Exclude fewer, or add others with --fonts.")
    return list(kept.values())


def _matches(name: str, pattern: str) -> bool:
    name, pattern = name.casefold(), pattern.removeprefix(BUNDLED_PREFIX).casefold()
    return name == pattern or fnmatchcase(name, pattern)


def _scripts_to_draw(characters: Mapping[str, int]) -> set[str]:
    """A text mostly in another script takes even its Latin words from that script's fonts."""
    letters = Counter[str]()
    for character, count in characters.items():
        letters[unicodedata.name(character, "").partition(" ")[0].title()] += count * character.isalpha()
    others = {script for script in OTHER_SCRIPTS if letters[script] > RAREST_SCRIPT * letters.total()}
    return others if 2 * sum(letters[script] for script in others) > letters.total() else others | {LATIN}


def _load(source: str | Path, scripts: set[str]) -> list[Font]:
    if str(source).startswith(BUNDLED_PREFIX):
        manifest = json.loads((BUNDLED_FOLDER / "manifest.json").read_text(encoding="utf-8"))
        if source == ALL_BUNDLED:
            manifest = {name: entry for name, entry in manifest.items() if entry.get("script", LATIN) in scripts}
        fonts = [_bundled_font(name, entry) for name, entry in manifest.items() if _matches(name, str(source))]
        if not fonts:
            raise UserError(f"{source} is not among the bundled fonts. `synthgen fonts` lists their names.")
        return fonts
    fonts = [font for file in find_files([source], FONT_SUFFIXES) for font in _file_fonts(file)]
    if not fonts:
        raise UserError(f"{source} holds no usable font. Give outline fonts, as {', '.join(FONT_SUFFIXES)} files.")
    return fonts


def _file_fonts(file: Path) -> Iterator[Font]:
    for face in read_faces(file):
        if any(character.isalnum() for character in face.characters):
            yield Font(face.name, face.digest, face.licence, "unknown", face.characters, (face,))
        else:
            log.warning("Left out %s (%s): it draws no letter or digit.", file, face.name)


def _bundled_font(name: str, entry: Mapping[str, Any]) -> Font:
    main, *extensions = (read_faces(BUNDLED_FOLDER / name / file)[0] for file in entry["files"])
    faces = [main, *(_extend(main, extension) for extension in extensions)]
    if misdrawn := entry.get("misdrawn"):  # a pattern for characters whose glyph shows something else
        faces = [replace(face, characters=frozenset(re.sub(misdrawn, "", "".join(face.characters)))) for face in faces]
    return Font(
        name=name,
        digest=digest(misdrawn, *(face.digest for face in faces)),
        licence=entry["licence"],
        style=entry["style"],
        characters=frozenset().union(*(face.characters for face in faces)),
        faces=tuple(faces),
    )


def _extend(main: Face, extension: Face) -> Face:
    """A further file lacks the letters by which size and case are judged, so it follows the main file."""
    characters = extension.characters
    if "a" not in main.characters:
        characters = frozenset(character for character in characters if not character.islower())
    return replace(extension, characters=characters, x_height=main.x_height, baseline=main.baseline)
