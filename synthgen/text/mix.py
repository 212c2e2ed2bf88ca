"""The settings that decide what is written."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from synthgen.settings import Settings, Share
from synthgen.text.conventions import as_mix


class TextConfig(Settings):
    language: Annotated[str, BeforeValidator(as_mix)] = Field(
        default="", description="The language to write, such as `fr`, or several with weights, such as `en:3,fr:1`."
    )
    mean_length: int = Field(default=46, ge=1, le=500, description="The mean length of a full line, in characters.")
    length_spread: Share = Field(
        default=0.27, description="The standard deviation of a line's length, as a share of the mean."
    )
    short_lines: Share = Field(default=0.07, description="The share of lines with only a letter, a word or two.")
    sentence_starts: Share = Field(default=0.15, description="The share of lines that begin where a sentence does.")
    invented: Share = Field(
        default=1.0, description="Scales every share of invented text. 0 leaves the corpus's words as they are."
    )
    cells: Share = Field(
        default=0.0, description="The share of lines that are table cells: a figure, date, ditto mark, code or word."
    )
    everyday: Share = Field(
        default=0.4, description="The share of built-in English lines that come from a grammar of letters and talk."
    )
    capitals: Share = Field(default=0.02, description="The share of lines written in capitals.")
    title_case: Share = Field(default=0.03, description="The share of lines in which every word begins with a capital.")
    numbers: Share = Field(
        default=0.04, description="The share of lines that gain a number, such as `12.5` or `No. 41`."
    )
    dates: Share = Field(default=0.02, description="The share of lines that gain a date.")
    money: Share = Field(default=0.01, description="The share of lines that gain a sum of money.")
    names: Share = Field(default=0.06, description="The share of lines that gain a name, with initials or a title.")
    abbreviations: Share = Field(default=0.04, description="The share of lines that gain an abbreviation.")
    punctuation: Share = Field(
        default=0.15, description="The share of lines that gain quotes, brackets, dashes or other marks."
    )
    ampersands: Share = Field(
        default=0.12, description="The share of lines in which the word for `and` is written `&`."
    )
    hyphenation: Share = Field(default=0.03, description="The share of lines that end in a word broken by a hyphen.")
    vocabulary: Share = Field(
        default=0.08, description="The share of lines whose words are drawn evenly from the corpus's distinct words."
    )
    rare_characters: Share = Field(
        default=0.06, description="The share of lines that gain characters which are rare in the corpus."
    )
