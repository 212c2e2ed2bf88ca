"""The text of `synthgen fonts`."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

from synthgen.fonts.library import Font

SHOWN_PER_FONT = 12
SHOWN_UNDRAWABLE = 50


def font_report(fonts: Sequence[Font], characters: Mapping[str, int]) -> str:
    """Tabulate each font's licence and coverage of a corpus, given as character counts; then what no font draws."""
    counts = Counter({character: count for character, count in characters.items() if not character.isspace()})
    ranked = [character for character, _ in counts.most_common()]
    rows = [("Font", "Style", "Licence", "Characters", "Of corpus", "Commonest it lacks")]
    for font in fonts:
        lacking = [character for character in ranked if character not in font.characters]
        share = _percent(counts.total() - sum(counts[character] for character in lacking), counts.total())
        shown = " ".join(map(_printable, lacking[:SHOWN_PER_FONT])) + " ..." * (len(lacking) > SHOWN_PER_FONT)
        rows.append((font.name, font.style, font.licence, str(len(font.characters)), share, shown))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<<>><", widths, strict=True)).rstrip()
        for row in rows
    ]
    drawable = frozenset().union(*(font.characters for font in fonts))
    return "\n".join([*table, "", *_undrawable([c for c in ranked if c not in drawable], counts)])


def _undrawable(characters: Sequence[str], counts: Mapping[str, int]) -> list[str]:
    if not characters:
        return ["These fonts draw every character of the corpus."]
    lines = ["No font draws these characters, so text that holds them is skipped. Add a font with --fonts."]
    for character in characters[:SHOWN_UNDRAWABLE]:
        name = unicodedata.name(character, "")
        lines.append(f"{counts[character]:>10,} x U+{ord(character):04X} {name} {_printable(character)}")
    if rest := characters[SHOWN_UNDRAWABLE:]:
        lines.append(f"... and {len(rest):,} more.")
    return lines


def _percent(part: int, whole: int) -> str:
    """Round down, so that 100% means that nothing is missing."""
    return f"{part * 10_000 // whole / 100 if whole else 100:.2f}%"


def _printable(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]
