"""All the letter forms that a generator can write, in arrays for the pen's kernels."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from synthgen.common.code import code_digest
from synthgen.common.files import atomic_write, cache_dir, digest
from synthgen.common.types import Floats, Ints
from synthgen.drawing.forms import FORM, Form, pack
from synthgen.drawing.letters import letters_source, parse_letters
from synthgen.fonts.library import Font

SUPERSCRIPT = "\x0e"  # in a text, raises the letters from here to the end of the word
RAISE, SPACE = 0, 1  # the codes of that mark and of a space, which sort before every character
SMALL, DOTTED, CAPITAL, DIGIT, PUNCTUATION, MARK_ABOVE, MARK_BELOW = range(7)

_OWN_GLYPH = "ďľĽťģ"  # their accents are not written where the decomposition says
# Latin, Greek, Cyrillic and punctuation: scripts whose letters stand side by side and keep their shape.
_PEN_BLOCKS = ((0x21, 0x2AF), (0x370, 0x482), (0x48A, 0x52F), (0x1E00, 0x1FFF), (0x2010, 0x20CF))
# Before the endings that writers raise: those of ordinals, and of abbreviations such as Mr, Mme, Ste and No.
_RAISED_ENDING = re.compile(
    r"(?<=\d)(?=(st|nd|rd|th|er|re|e|ème|te|ten|o|a|bis)\b)|(?<=\b[MDS])(?=(rs?|me|lle|te?)\b)|(?<=\b[Nn])(?=o\.? \d)"
)


class Atlas(NamedTuple):
    forms: NDArray[np.void]  # rows of FORM; the built-in ones come first, sorted by character
    samples: Floats  # (samples, 3)
    built_in: Ints  # (codes, 3): the bounds of each character's plain built-in forms, then of those for a context
    traced: Ints  # (codes, fonts): each font's form of each character, or -1
    kinds: Ints  # (codes,)
    characters: Ints  # (codes,)


class Repertoire:
    """An atlas for some fonts and characters, and the spelling of text in its codes."""

    def __init__(self, fonts: Sequence[Font], characters: Iterable[str], built_in_letters: bool) -> None:
        recipe = code_digest(__name__)
        source = letters_source()
        own, own_samples = _cached(digest(recipe, source), lambda: _built_in(source))
        is_mark = np.array([unicodedata.combining(chr(code)) > 0 for code in own["character"]])
        marks = {chr(code) for code in own["character"][is_mark]}
        own = own if built_in_letters else own[is_mark]

        spellings = {character: _spell(character, marks) for character in characters if suits_pen(character)}
        bases = {spelling[0] for spelling in spellings.values()}
        packs = [(own, own_samples), *(_traced(font, sorted(bases & font.characters), recipe) for font in fonts)]
        forms, samples = _concatenate(packs)

        known = np.union1d(forms["character"], [ord(" "), ord(SUPERSCRIPT)])
        codes = {chr(character): code for code, character in enumerate(known)}
        traced = np.full((len(known), len(fonts)), -1, np.int32)
        font_of_form = np.repeat(np.arange(len(fonts)), [len(table) for table, _ in packs[1:]])
        traced[known.searchsorted(forms["character"][len(own) :]), font_of_form] = np.arange(len(own), len(forms))
        built_in = (2 * own["character"] + own["needs_context"]).searchsorted(2 * known[:, None] + np.arange(3))
        kinds = np.array([_kind(character) for character in codes], np.int32)
        self.atlas = Atlas(forms, samples, built_in.astype(np.int32), traced, kinds, known.astype(np.int32))

        self._codes = {
            ord(character): "".join(chr(codes[part]) for part in spelling)
            for character, spelling in spellings.items()
            if spelling[0] in codes
        }
        self.characters = frozenset(map(chr, self._codes)) | {" "}
        self._codes |= {ord(" "): chr(SPACE), ord(SUPERSCRIPT): chr(RAISE)}

    def encode(self, text: str) -> Ints:
        """Spell text made of `characters`. An accented letter becomes its base, then its marks."""
        return np.frombuffer(text.translate(self._codes).encode("utf-32-le"), "<i4")


def with_superscripts(text: str) -> str:
    return _RAISED_ENDING.sub(SUPERSCRIPT, text)


def suits_pen(character: str) -> bool:
    return any(first <= ord(character) <= last for first, last in _PEN_BLOCKS)


def _spell(character: str, marks: set[str]) -> str:
    parts = unicodedata.normalize("NFD", character)
    return parts if character not in _OWN_GLYPH and parts[0].isalpha() and marks.issuperset(parts[1:]) else character


def _kind(character: str) -> int:
    if placement := unicodedata.combining(character):
        return MARK_ABOVE if placement == 230 else MARK_BELOW
    if character in "ijіјu":  # Kurrent puts a hook over u
        return DOTTED
    if character.isalpha():
        return CAPITAL if character.isupper() else SMALL
    return DIGIT if character.isdigit() else PUNCTUATION


def _built_in(source: str) -> list[Form]:
    return sorted(parse_letters(source), key=lambda form: (form.character, form.needs_context))


def _traced(font: Font, characters: list[str], recipe: str) -> tuple[NDArray[np.void], Floats]:
    def trace() -> list[Form]:
        from synthgen.drawing.tracing import trace_font  # slow to import, and needed on first use only

        return trace_font(font, characters)

    return _cached(digest(recipe, font.digest, characters), trace)


def _cached(name: str, make: Callable[[], list[Form]]) -> tuple[NDArray[np.void], Floats]:
    path = cache_dir("forms") / f"{name}.safetensors"
    if not path.exists():
        table, samples = pack(make())
        with atomic_write(path) as temporary:
            temporary.write_bytes(safetensors.numpy.save({"forms": table.view(np.uint8), "samples": samples}))
    arrays = safetensors.numpy.load(path.read_bytes())
    return arrays["forms"].view(FORM), arrays["samples"]


def _concatenate(packs: list[tuple[NDArray[np.void], Floats]]) -> tuple[NDArray[np.void], Floats]:
    forms = np.concatenate([table for table, _ in packs], dtype=FORM)
    starts = np.cumsum([0] + [len(samples) for _, samples in packs[:-1]])
    for field in ("start", "body_end", "end"):
        forms[field] += np.repeat(starts, [len(table) for table, _ in packs])
    return forms, np.concatenate([samples for _, samples in packs])
