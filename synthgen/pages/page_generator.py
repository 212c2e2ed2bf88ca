"""An endless sequence of pages with regions. Page `index` is a pure function of the config and the index."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synthgen.common.code import code_digest
from synthgen.common.errors import UserError
from synthgen.common.files import digest
from synthgen.common.types import GreyImage
from synthgen.config import GeneratorConfig
from synthgen.drawing.paper import Paper, scan
from synthgen.drawing.traits import TraitSampler
from synthgen.pages.hands import Hands, word_generators
from synthgen.pages.register import register
from synthgen.pages.running_text import letter, spread
from synthgen.pages.sheet import Sheet
from synthgen.settings import load_settings

MIXED = "mixed"
KINDS = {"letter": letter, "spread": spread, "register": register}
SHARES = (0.45, 0.23, 0.32)  # of the kinds, in a mixed sequence
X_HEIGHTS_PER_LINE = 4  # the config's height spans this many
TALLEST_LINE = 256  # pixels; keeps a page within 100 megapixels


@dataclass(frozen=True)
class PageSample:
    """A page and its label, whose lines are in reading order."""

    image: GreyImage = field(repr=False)
    text: str
    metadata: dict[str, Any] = field(repr=False)


class PageGenerator:
    """Draw pages whose lines lie in regions.

    Args:
        layout: `letter`, `spread`, `register` or `mixed`.
        config: The generator's settings. Keywords change them, as for `Generator`.

    Each item has an `image`, a `text` and `metadata`. There, each of the `lines` has a `region` and a `block`, and in
    a table a `row` and a `column`.

    Example:
        page = PageGenerator("register", seed=3)[0]
    """

    def __init__(self, layout: str = MIXED, config: GeneratorConfig | None = None, **settings: Any) -> None:
        if layout not in (*KINDS, MIXED):
            raise UserError(f"There is no layout called {layout!r}. Choose from: {', '.join([*KINDS, MIXED])}.")
        self.layout = layout
        self.config = load_settings(GeneratorConfig, dict(config or {}), settings, {"unit": "page"})
        if self.config.keep_lines:
            raise UserError("A page with regions breaks its lines to fit them. Leave out --keep-lines or --layout.")
        if self.config.height > TALLEST_LINE:
            raise UserError(f"Pages with regions have a limit of {TALLEST_LINE} for --height. Lower it.")
        self._generators = word_generators(self.config)
        self._papers = TraitSampler(Paper, self.config.paper, False)
        parts = [generator.fingerprint for generator in self._generators.values()]
        self.fingerprint = digest(layout, self.config.without_paths(), parts, code_digest(__name__))

    def __reduce__(self) -> tuple[type["PageGenerator"], tuple[str, GeneratorConfig]]:
        return type(self), (self.layout, self.config)

    @property
    def skipped(self) -> Counter[str]:
        return self._generators["text"].skipped

    def sheet(self, index: int) -> Sheet:
        """Return a page's ink and lines, before it is put on paper."""
        rng = np.random.default_rng([self.config.seed, index])
        kind = str(rng.choice(list(KINDS), p=SHARES)) if self.layout == MIXED else self.layout
        for _ in range(10):
            sheet = KINDS[kind](Hands(self._generators, index), self.config.height / X_HEIGHTS_PER_LINE, rng)
            if sheet.lines:
                return sheet
        raise UserError("The corpus's words are too long to fit on a page with regions. Leave out --layout.")

    def __getitem__(self, index: int) -> PageSample:
        sheet = self.sheet(index)
        key, lines = int(sheet.rng.integers(2**62)), sheet.lines
        image = scan(sheet.ink * np.float32(1 / 255), self._papers(key), sheet.x_height, key + 1)
        metadata = {"method": "page", "x_height": sheet.x_height, "lines": lines}
        return PageSample(image, "\n".join(line["text"] for line in lines), metadata)
