"""Everything that decides what a generator draws."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from synthgen.drawing.paper import PaperRanges
from synthgen.drawing.writer import WriterRanges
from synthgen.settings import Settings, Share
from synthgen.text.mix import TextConfig


def _as_names(value: Any) -> Any:
    """Take one path for a list of one, and a Path for its name."""
    values = () if value is None else value if isinstance(value, list | tuple) else [value]
    return [os.fspath(name) if isinstance(name, os.PathLike) else name for name in values]


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]
LineCount = Annotated[int, Field(ge=1, le=100)]


class GeneratorConfig(Settings):
    corpus: Names = Field(
        (), description="Files, folders or nltk:NAME to take text from. None means the built-in text."
    )
    fonts: Names = Field((), description="Font files, folders or bundled:NAME. None means all the bundled fonts.")
    exclude_fonts: Names = Field((), description="Names of fonts to leave out. They may hold wildcards.")
    height: int = Field(64, ge=16, le=512, description="The height of a line, in pixels.")
    seed: int = Field(0, ge=0, lt=2**63, description="Another seed gives other samples.")
    unit: Literal["line", "word", "paragraph", "page"] = Field("line", description="What each picture holds.")
    keep_lines: bool = Field(False, description="Use each line of the corpus as it is, in order.")
    paragraph_lines: tuple[LineCount, LineCount] = Field(
        (2, 6), description="The fewest and most lines in a paragraph."
    )
    page_lines: tuple[LineCount, LineCount] = Field((12, 28), description="The fewest and most lines on a page.")
    pen: Share = Field(
        0.9, description="The share of samples written by the simulated pen. The rest keep a font's own shapes."
    )
    typed: Share = Field(0.0, description="The share of samples that are typewritten or printed.")
    old_letters: Share = Field(0.1, description="The share of samples in a fast, joined hand on thin paper.")
    text: TextConfig = TextConfig()
    writer: WriterRanges = WriterRanges()
    paper: PaperRanges = PaperRanges()

    def without_paths(self) -> dict[str, Any]:
        """Return the settings that stay the same when the corpus or the fonts are moved."""
        return self.model_dump(exclude={"corpus", "fonts", "exclude_fonts"})

    @field_validator("text", "writer", "paper", mode="before")
    @classmethod
    def _may_be_empty(cls, section: Any) -> Any:
        return {} if section is None else section  # as when all its lines are commented out

    @model_validator(mode="after")
    def _counts_are_ordered(self) -> Self:
        for name in ("paragraph_lines", "page_lines"):
            fewest, most = getattr(self, name)
            if fewest > most:
                raise ValueError(f"{name} is [fewest, most], so it cannot be [{fewest}, {most}]")
        return self
