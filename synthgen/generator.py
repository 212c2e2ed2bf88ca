"""The generator: sample `index` is a pure function of the config and the index."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from synthgen.common.bidi import reads_leftward
from synthgen.common.code import code_digest
from synthgen.common.errors import UserError
from synthgen.common.files import digest
from synthgen.common.types import Floats, GreyImage
from synthgen.config import GeneratorConfig
from synthgen.corpus import load_corpus
from synthgen.drawing.atlas import Repertoire, suits_pen, with_superscripts
from synthgen.drawing.canvas import MOST_PIXELS, Arrangement, lay_out, with_baseline
from synthgen.drawing.chance import fork, uniform
from synthgen.drawing.distort import distort
from synthgen.drawing.ink import draw_marks, fill_outlines, outline_path, pen_marks, subdivide
from synthgen.drawing.movement import follow
from synthgen.drawing.paper import Paper, scan
from synthgen.drawing.pen import aim_line
from synthgen.drawing.stray_ink import add_neighbours, rule_marks, stray_marks
from synthgen.drawing.traits import TraitSampler
from synthgen.drawing.writer import Writer, as_kurrent, as_machine
from synthgen.fonts.library import Font, load_fonts
from synthgen.fonts.shaping import shape
from synthgen.settings import load_settings
from synthgen.text.sampling import TextSampler

_SMOOTH_X_HEIGHT = 24  # pixels; above it, the corners between path samples would show
_CHARACTER_AREA = 1 / 3  # of a typical one with the paper around it, in squares of the line height
_MOST_AHEAD = {"word": 64, "line": 64}  # samples whose paths are written together
# Independent branches of a sample's key.
_AGE, _WRITER, _PAPER, _METHOD, _HAND, _FONT, _LAYOUT = range(7)
_PRESSURE, _RULES, _NEIGHBOURS, _SCAN, _STRAY, _FIRST_LINE = range(7, 13)
_TYPE, _SUPERSCRIPTS = -1, -2
_MACHINE_STYLES = ("typewriter", "typeset")


@dataclass(frozen=True)
class Sample:
    """A picture and its label, whose lines are joined by newlines."""

    image: GreyImage = field(repr=False)
    text: str
    writer: Writer = field(repr=False)
    font: str | None  # None where the pen wrote it
    _layout: Arrangement = field(repr=False)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """How it was drawn, and the geometry of its lines and words."""
        method = {"method": "font", "font": self.font} if self.font else {"method": "pen"}
        lines = self._layout.geometry(self.text.split("\n"))
        return {**method, "x_height": round(self._layout.x_height, 1), "lines": lines}


class _Plan(NamedTuple):
    """All that is chosen for a sample before the writing starts."""

    text: str
    words: list[int]  # in each line
    writer: Writer
    paper: Paper
    fonts: list[Font]  # none where the pen writes it
    key: int


class Generator:
    """An endless sequence of handwriting samples.

    `config` is a GeneratorConfig, a mapping or a YAML file, and keywords change its settings:
    `Generator(corpus="book.txt", height=64, seed=7)[12].image`.
    """

    def __init__(self, config: GeneratorConfig | Mapping[str, Any] | str | Path | None = None, **settings: Any) -> None:
        base = dict(config) if isinstance(config, GeneratorConfig) else config or {}
        self.config = load_settings(GeneratorConfig, base, settings)
        corpus = load_corpus(self.config.corpus)
        fonts = load_fonts(self.config.fonts, self.config.exclude_fonts, corpus.characters)
        self._machine_fonts = [font for font in fonts if font.style in _MACHINE_STYLES] or fonts
        self._fonts = [font for font in fonts if font.style not in _MACHINE_STYLES] or fonts
        drawable = frozenset(" ").union(*(font.characters for font in self._fonts))
        self._text = TextSampler(corpus, self.config.text, drawable, self.config.keep_lines, self.config.seed)
        self._check_size()
        self._writers = {old: TraitSampler(Writer, self.config.writer, old) for old in (False, True)}
        self._papers = {old: TraitSampler(Paper, self.config.paper, old) for old in (False, True)}
        self._repertoire = None
        if self.config.pen:
            # The letters of a secretary hand can only be read among their own kind.
            mixable = [font for font in self._fonts if font.style not in ("secretary", *_MACHINE_STYLES)]
            # Whoever names fonts wants those letters and no others.
            self._repertoire = Repertoire(mixable, self.alphabet, built_in_letters=not self.config.fonts)
        settings, digests = self.config.without_paths(), [font.digest for font in fonts]
        self.fingerprint = digest(settings, self._text.digest, digests, bool(self.config.fonts), _drawing_code())
        self._written = range(-2, -1)
        self._ahead: dict[int, tuple[_Plan, Arrangement]] = {}

    def __reduce__(self) -> tuple[type["Generator"], tuple[GeneratorConfig]]:
        return type(self), (self.config,)

    @property
    def skipped(self) -> Counter[str]:
        """How often each character that no font can draw occurs in the corpus."""
        return self._text.skipped

    @property
    def alphabet(self) -> str:
        """Every character that a label can contain."""
        return "".join(sorted(self._text.alphabet))

    def language(self, index: int) -> str | None:
        """Return the code of a sample's language, or None if that of its corpus is not known."""
        return self._text.language(operator.index(index))

    def text(self, index: int) -> str:
        """Return a sample's label without drawing it."""
        return "\n".join(self._start(operator.index(index))[0])

    def __getitem__(self, index: int) -> Sample:
        written = self._ahead.pop(index, None)
        plan, layout = written or self._write_ahead(operator.index(index))
        image = scan(self._ink(plan, layout), plan.paper, layout.x_height, fork(plan.key, _SCAN))
        return Sample(image, plan.text, plan.writer, plan.fonts[0].name if plan.fonts else None, layout)

    def _write_ahead(self, index: int) -> tuple[_Plan, Arrangement]:
        """Write the paths of a sample and, for a caller who goes in order, of the next ones too.

        Each step is much quicker for several samples in a row, because its code stays in the processor's caches.
        """
        count = 2 * len(self._written) if index == self._written.stop else 1
        self._written = indices = range(index, index + min(count, _MOST_AHEAD.get(self.config.unit, 1)))
        plans = list(map(self._plan, indices))
        first, *others = zip(plans, map(self._lay_out, plans), strict=True)
        self._ahead = dict(zip(indices[1:], others, strict=True))
        return first

    def _plan(self, index: int) -> _Plan:
        lines, rng = self._start(index)
        key = rng.bit_generator.random_raw() >> 1
        old = uniform(key, _AGE) < self.config.old_letters
        writer, paper = self._writers[old](fork(key, _WRITER)), self._papers[old](fork(key, _PAPER))
        if writer.kurrent:
            is_german = self.language(index) in ("de", None)
            writer = as_kurrent(self._writers[True](fork(key, _WRITER))) if is_german else writer._replace(kurrent=0.0)
        is_typed = uniform(key, _TYPE) < self.config.typed
        fonts = self._fonts_for(lines, key, is_typed)
        if fonts and (fonts[0].style in _MACHINE_STYLES or (is_typed and fonts[0] in self._machine_fonts)):
            writer = as_machine(writer)
        text, words = "\n".join(lines), [line.count(" ") + 1 for line in lines]
        if "ı" in text:  # there, an i without its dot is another letter
            writer = writer._replace(forgetting=0.0)
        if paper.specks and not all(map(suits_pen, filter(str.isalpha, text))):
            paper = paper._replace(specks=0.0)  # in Arabic, Hebrew or Devanagari, one more dot changes the text
        return _Plan(text, words, writer, paper, fonts, key)

    def _lay_out(self, plan: _Plan) -> Arrangement:
        text, words, writer, paper, fonts, key = plan
        paths = []
        for row, line in enumerate(text.split("\n")):
            line_key = fork(key, _FIRST_LINE + row)
            path = with_baseline(self._write(line, fonts, writer, fork(key, _HAND), line_key), words[row])
            distort(path, writer, fork(line_key, -1))
            paths.append(path)
        right_aligned = len(paths) > 1 and reads_leftward(text)
        return lay_out(
            paths, self.config.unit, self.config.height, writer, paper.slack, right_aligned, fork(key, _LAYOUT)
        )

    def _check_size(self) -> None:
        config = self.config
        lines = {"paragraph": config.paragraph_lines[1], "page": config.page_lines[1]}.get(config.unit, 1)
        if lines * self._text.full_length * _CHARACTER_AREA * config.height**2 > MOST_PIXELS:
            raise UserError(
                f"A {config.unit} of {lines * self._text.full_length:,} characters at height {config.height} is over "
                f"the limit of {MOST_PIXELS:,} pixels. Lower --height, or use fewer or shorter lines."
            )

    def _start(self, index: int) -> tuple[Sequence[str], np.random.Generator]:
        if index < 0:
            raise IndexError("A generator has no last sample, so an index cannot be negative.")
        config = self.config
        rng = np.random.default_rng([config.seed, index])
        if config.unit == "line":
            return [self._text.line(index, rng)], rng
        if config.unit == "word":
            return [self._text.word(index, rng)], rng
        fewest, most = config.page_lines if config.unit == "page" else config.paragraph_lines
        # Kept lines are found by index alone, so blocks of varying size would skip some and repeat others.
        count = (fewest + most) // 2 if config.keep_lines else int(rng.integers(fewest, most + 1))
        return self._text.lines(index, count, rng), rng

    def _fonts_for(self, lines: Sequence[str], key: int, is_typed: bool) -> list[Font]:
        """Return the fonts that draw the text, the one that covers most of it first, or none if the pen writes it."""
        needed = set().union(*lines) - {" "}
        if is_typed:
            able = [font for font in self._machine_fonts if needed <= font.characters]
            if able:
                return [able[int(uniform(key, _FONT) * len(able))]]
        if self._repertoire and uniform(key, _METHOD) < self.config.pen and needed <= self._repertoire.characters:
            return []
        first = int(uniform(key, _FONT) * len(self._fonts))
        fonts = self._fonts[first:] + self._fonts[:first]
        if not needed <= fonts[0].characters:
            fonts.sort(key=lambda font: len(needed - font.characters))
        return fonts

    def _write(self, line: str, fonts: Sequence[Font], writer: Writer, hand: int, key: int) -> Floats:
        if fonts or self._repertoire is None:
            outlines = shape(line, fonts)
            return outline_path(outlines.points, outlines.starts, outlines.words)
        if uniform(key, _SUPERSCRIPTS) < writer.superscripts:
            line = with_superscripts(line)
        return follow(aim_line(self._repertoire.encode(line), self._repertoire.atlas, writer, hand, key), writer)

    def _ink(self, plan: _Plan, layout: Arrangement) -> Floats:
        _, words, writer, paper, fonts, key = plan
        canvas, x_height = np.zeros((layout.height, layout.width), np.float32), layout.x_height
        whole = np.concatenate(layout.paths) if len(words) > 1 else layout.paths[0]
        if fonts:
            fill_outlines(canvas, whole)
        else:
            marks = pen_marks(whole, writer, x_height, fork(key, _PRESSURE))
            for _ in range(int(x_height / _SMOOTH_X_HEIGHT).bit_length()):
                marks = subdivide(marks)
            draw_marks(canvas, marks)
        baselines = [path[-2 * count :, 1] for path, count in zip(layout.paths, words, strict=True)]
        if paper.neighbours and self.config.unit in ("line", "word"):
            add_neighbours(canvas, baselines[0], paper.neighbours, x_height, fork(key, _NEIGHBOURS))
        if paper.underlining or paper.striking or paper.specks:
            for row, (path, count) in enumerate(zip(layout.paths, words, strict=True)):
                stray = stray_marks(path, count, writer, paper, x_height, fork(fork(key, _STRAY), row))
                draw_marks(canvas, stray)
        if paper.ruling:
            rows, spacing = [float(baseline.mean()) for baseline in baselines], writer.line_spacing * x_height
            draw_marks(canvas, rule_marks(rows, canvas.shape, paper, x_height, spacing, fork(key, _RULES)))
        return canvas


def _drawing_code() -> str:
    """Another release draws other pictures, which must not be mixed into an unfinished run."""
    tables = sorted(Path(__file__).parent.rglob("*.txt"))
    return digest(code_digest(__name__), *(path.read_text("utf-8") for path in tables))
