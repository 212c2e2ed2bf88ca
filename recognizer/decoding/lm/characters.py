"""Reading with fewer characters than the network knows, and telling a lone digit from a letter."""

import unicodedata
from dataclasses import replace

import numpy as np

from recognizer.decoding import Hypothesis
from recognizer.decoding.greedy import BLANK, LogProbs
from recognizer.decoding.lm.ngram import DIGITS, plain_form
from synthgen.common.errors import UserError

LOOKALIKES = ("0OoD°", "1Il|i/", "2Zz", "5Ss", "6bG", "8B", "9gq", ".,", "-—_")
GUESS_ODDS = 0.5  # of another letter or digit in place of one that is not allowed, so that its confidence is low
LONE_DIGITS = dict.fromkeys("Oo", "0") | dict.fromkeys("Il|", "1")
LONE_DIGIT_ODDS = 0.002  # on a line of its own, the digit is read if the network gives it this share of the letter's
_TINY = 1e-30


class Restriction:
    """Moves the probability of every other character to the allowed ones. The space is always allowed."""

    def __init__(self, symbols: str, characters: str) -> None:
        allowed = set(unicodedata.normalize("NFC", characters)) - {" "}
        if not allowed:
            raise UserError("--characters is empty. Give the characters that may be read, such as 0123456789.")
        if unknown := sorted(allowed - set(symbols)):
            raise UserError(
                f"--characters holds {' '.join(unknown)}, which this model cannot read. "
                "Leave that out, or fine-tune the model on lines that show it."
            )
        #: The symbols of the frames that it returns.
        self.symbols = "".join(symbol for symbol in symbols if symbol in allowed or symbol == " ")
        self._is_guess = np.array([False, *map(str.isalnum, self.symbols)])
        # The last column collects the letters and digits that resemble nothing allowed. Such marks become blanks.
        self._moves = np.zeros((1 + len(symbols), 2 + len(self.symbols)), np.float32)
        self._moves[BLANK, BLANK] = 1
        for row, symbol in enumerate(symbols, BLANK + 1):
            alike = next((group for group in LOOKALIKES if symbol in group), "")
            plain = "" if symbol in DIGITS else plain_form(symbol)
            stand_in = next((c for c in symbol + symbol.swapcase() + plain + alike if c in self.symbols), None)
            self._moves[row, self.symbols.index(stand_in) + 1 if stand_in else -1 if symbol.isalnum() else BLANK] = 1

    def __call__(self, log_probs: LogProbs) -> LogProbs:
        moved = np.exp(log_probs) @ self._moves + _TINY
        frames, guesses = moved[:, :-1], moved[:, :-1] * self._is_guess
        frames += GUESS_ODDS * moved[:, -1:] * guesses / (guesses.sum(axis=1, keepdims=True) + _TINY)
        return np.log(frames)


def as_lone_digit(reading: Hypothesis, log_probs: LogProbs, symbols: str) -> Hypothesis:
    """By itself a ring or a stroke is nearly always a figure in a table, though words begin with O and I."""
    letter = reading.text.removesuffix(".")
    if letter not in LONE_DIGITS or LONE_DIGITS[letter] not in symbols:
        return reading
    as_letter, as_digit = (log_probs[:, symbols.index(c) + 1].max() for c in (letter, LONE_DIGITS[letter]))
    if as_digit < as_letter + np.log(LONE_DIGIT_ODDS):
        return reading
    text = reading.text.replace(letter, LONE_DIGITS[letter])
    return replace(reading, text=text, words=tuple(replace(word, text=text) for word in reading.words))
