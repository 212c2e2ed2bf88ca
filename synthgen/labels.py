"""What a label may contain."""

import re
import string
import unicodedata
from functools import cache

_ACCENTED_LOWER = "àáâãäåæāăąçćċčďđðèéêëēėęěğġģħìíîïīįķĺļľłñńņňòóôõöøőœŕřśşšșţťțþùúûüūůűųýÿźżž"
# ß has no capital in handwriting; Turkish ı and İ pair with the ASCII I and i.
_UNPAIRED = "ßıİ"
_MARKS = "£€§°«»„¿¡—"

LATIN_ALPHABET = "".join(
    sorted(
        " "
        + string.ascii_letters
        + string.digits
        + string.punctuation
        + _ACCENTED_LOWER
        + _ACCENTED_LOWER.upper()
        + _UNPAIRED
        + _MARKS
    )
)

JOINERS = "\u200c\u200d"  # invisible themselves, but they change the shapes of their neighbours

# Letters and marks by category, which nevertheless draw nothing: fillers and variation selectors.
_BLANKS = re.compile("[\u034f\u115f\u1160\u2800\u3164\uffa0\ufffc\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_SHAPED_SCRIPT = "[\u0590-\u109f\u1780-\u18af\ua8e0-\ua8ff\ufb1d-\ufdff\ufe70-\ufefc]"
_IDLE_JOINERS = re.compile(f"(?<!{_SHAPED_SCRIPT})[{JOINERS}]+(?!{_SHAPED_SCRIPT})")
_UNUSUAL = re.compile("[^ -~]")


def clean_label(text: str) -> str:
    """Return the text in NFC, with single spaces between words and no invisible character."""
    text = " ".join(text.split())
    if text.isascii() and text.isprintable():
        return text
    invisible = "".join(filter(_is_invisible, set(_UNUSUAL.findall(text))))
    if invisible:
        text = re.sub(f"[{re.escape(invisible)}]", "", text)
    if any(joiner in text for joiner in JOINERS):
        text = _IDLE_JOINERS.sub("", text)
    return " ".join(unicodedata.normalize("NFC", text).split())


@cache
def _is_invisible(character: str) -> bool:
    if character in JOINERS:
        return False
    # Private-use characters stay: editions of medieval texts use them, with a font to match.
    return unicodedata.category(character) in {"Cc", "Cf", "Cs"} or _BLANKS.match(character) is not None
