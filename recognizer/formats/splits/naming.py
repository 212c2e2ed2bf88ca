"""What the name of a folder or a table says about splits."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from recognizer.formats.choices import NO_SPLIT, current_choices
from synthgen.common.errors import UserError

DOUBTFUL = "doubtful"  # the meaning of a name such as "Test Valley letters"
HELD_OUT = ("valid", "test")
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "tr"], "train"),
    **dict.fromkeys(["valid", "validation", "validate", "val", "dev", "va"], "valid"),
    **dict.fromkeys(["test", "tests", "testing", "te", "eval", "evaluation", "holdout", "heldout"], "test"),
}
_EVALUATION = {"eval", "evaluation"}  # beside a test set, these are for validation
_SHORT = 2  # letters; "Richmond VA" and "Te Puke" are places
_HUB_SHARD = re.compile(r"-\d{5}-of-\d{5}.*")
_FILLER = re.compile(
    r"(set|data|dataset|split|list|id|line|page|word|image|img|file|text|label|transcription|sample)s?"
    r"|gt|ground|truth|metadata|manifest|of|\d+"
)


class ChoiceNeeded(UserError):
    """The data is ambiguous. Unlike a damaged file, this is never passed over."""


def meaning(name: str, siblings: Collection[str] = (), is_folder: bool = False) -> str | None:
    """Return the split that a folder's name or a table's stem gives, or DOUBTFUL, or None."""
    chosen: Mapping[str, str] = current_choices().split_names
    if split := next((split for key, split in chosen.items() if _is_called(name, key)), None):
        return None if split == NO_SPLIT else split
    words = _words(name)
    if not any(word in SPLIT_NAMES for word in words):
        return None
    others = map(_words, siblings)
    telling = [word for word in words if not _FILLER.fullmatch(word)]
    if len(telling) == 1 and len(telling[0]) > _SHORT:
        word: str | None = telling[0]
    else:
        word = _differing_word(words, map(_words, siblings))
    if word is None:
        is_lone = len(words) == 1 and not is_folder  # va.txt, or VA.csv
        is_doubtful = any(SPLIT_NAMES.get(word) in HELD_OUT and (len(word) > _SHORT or is_lone) for word in words)
        return DOUBTFUL if is_doubtful else None
    return "valid" if word in _EVALUATION and any("test" in other for other in others) else SPLIT_NAMES[word]


def doubt_about(name: str) -> ChoiceNeeded:
    return ChoiceNeeded(
        f"The name {name!r} may or may not mean lines that are held out. Say which, with "
        f'--split-name "{name}=test", "{name}=valid" or "{name}=none".'
    )


def _is_called(name: str, key: str) -> bool:
    return name.casefold() in (key.rstrip("/\\").casefold(), Path(key).stem.casefold())


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _HUB_SHARD.sub("", name)).lower()
    spaced = re.sub(r"(held|hold)[\W_]*out", r"\1out", spaced)
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(set|data|split)", r" \1", spaced))


def _differing_word(words: list[str], siblings: Iterable[list[str]]) -> str | None:
    """Beside letters_train, the name letters_val is clear."""
    for other in siblings:
        if len(other) == len(words):
            pairs = [pair for pair in zip(words, other, strict=True) if pair[0] != pair[1]]
            if len(pairs) == 1 and all(word in SPLIT_NAMES for word in pairs[0]):
                return pairs[0][0]
    return None
