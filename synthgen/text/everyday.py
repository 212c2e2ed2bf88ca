"""Invents the everyday English of letters, diaries and talk, which the built-in corpus of speeches lacks."""

import re
from collections.abc import Sequence
from random import Random

from synthgen.text.conventions import read_table

_RULE = re.compile(r"\{(\^?)([^}]+)\}")


def everyday_text(length: int, names: Sequence[str], random: Random) -> str:
    """Return at least `length` characters of sentences, from a random word of the first one on."""
    rules = read_table("everyday.txt")

    def expand(match: re.Match[str]) -> str:
        text = random.choice(names if match[2] == "name" else rules[match[2]])
        if "{" in text:
            text = _RULE.sub(expand, text)
        return text[0].upper() + text[1:] if match[1] else text

    text = _RULE.sub(expand, "{^sentence}")
    text = text[text.rfind(" ", 0, random.randrange(len(text))) + 1 :]
    while len(text) < length:
        text += _RULE.sub(expand, " {^sentence}")
    return text
