"""Scan, Attend and Read (Bluche, Louradour and Messina, 2016): a paragraph reader with no line segmentation.

For each character, an MDLSTM over the features, the attention so far and the state gives a new map. The features
under that map update the state, and an MLP turns both into the character.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, Extent, Images, padded_width
from recognizer.decoding.autoregressive import Steps
from recognizer.decoding.search_config import SearchConfig
from recognizer.models.attention import IGNORED, AttentionRecognizer, inputs_and_targets
from recognizer.models.base import CHARACTERS_PER_HEIGHT, Recognizer
from recognizer.models.ctc import FRAME_WIDTH, narrowest_line
from recognizer.models.mdlstm.decoder import (
    IMPOSSIBLE,
    AttentionState,
    AttentionTargets,
    Decoder,
    MdlstmAttentionConfig,
    Memory,
    ParagraphSteps,
)
from recognizer.models.mdlstm.guide import guide_along_lines, known_lines, sought, text_columns
from recognizer.models.mdlstm.layer import Sizes, inside
from recognizer.models.mdlstm.line_network import MdlstmCtc, MdlstmCtcConfig, weight_matrices
from recognizer.preparation.line import InkImage, PreparationConfig
from recognizer.preparation.paragraph import prepare_paragraph, prepare_photo
from synthgen.common.types import GreyImage

__all__ = ["MdlstmAttention", "MdlstmAttentionConfig"]

PLACES_PER_CHARACTER = 2  # at the least; writing takes about four
# The shapes for CUDA graphs: the most lines, and the width in line heights. Every step of a shape is paid for.
GRAPH_PASSAGES = ((1, 12), (1, 36), (2, 36), (3, 40), (5, 40), (7, 40), (10, 44), (14, 48))
USUAL_LINE = 50  # characters


def narrowest_paragraph(text: str, frame_width: int = FRAME_WIDTH) -> int:
    return max(narrowest_line(line, frame_width) for line in text.split("\n"))


class MdlstmAttention(AttentionRecognizer):
    reads_paragraphs = True
    min_width = staticmethod(narrowest_paragraph)

    def __init__(self, config: MdlstmAttentionConfig, height: int, alphabet: Alphabet) -> None:
        super().__init__()
        self.config, self.alphabet, self.line_height = config, alphabet, height
        # Not a method, which would take the whole network along to the processes that load lines.
        self.min_width = partial(narrowest_paragraph, frame_width=config.encoder.cell[1])
        self.lines = MdlstmCtc(MdlstmCtcConfig(encoder=config.encoder), height, alphabet)
        self.norm = nn.LayerNorm(config.encoder.features) if config.encoder.normalise else nn.Identity()
        self.keys = nn.Linear(config.encoder.features, config.keys)
        self.decoder = Decoder(config, 1 + len(alphabet.symbols))

    def prepare(self, image: GreyImage, config: PreparationConfig) -> InkImage:
        if self.config.photo_height:
            return prepare_photo(image, self.config.photo_height, self.config.max_pixels)
        return prepare_paragraph(image, config, self.config.max_pixels)

    def remember(self, features: Tensor, sizes: Sizes) -> Memory:
        is_inside = inside(sizes, features.shape[1], features.shape[2])
        features = self.norm(features.float()) * is_inside[..., None]
        padding = torch.where(is_inside, 0.0, IMPOSSIBLE).flatten(1)
        return Memory(features.flatten(1, 2), self.keys(features).float(), padding)

    def extents(self, height: int) -> list[Extent]:
        unit, extents = self.line_height, []
        for lines, width in GRAPH_PASSAGES:
            line_length = width * CHARACTERS_PER_HEIGHT // 2
            room = (lines + 2) * unit, padded_width(width * unit)
            extents.append(Extent(*room, line_length + USUAL_LINE * (lines - 1), lines, line_length))
        return extents

    def labels(self, batch: Batch, extent: Extent) -> Sequence[NDArray[Any]]:
        middles, seen, steps = known_lines(batch, extent, self.alphabet, not self.config.photo_height)
        if not self.config.guide_weight:
            steps[..., 0] = -1
        is_sought = sought(batch.texts, steps[:, 0, 0] >= 0, self.config.practice, extent.length)
        spans = text_columns(batch, self.lines.frame_width)
        return self.alphabet.padded(batch.texts, extent.length), is_sought, middles, seen, steps, spans

    def total_loss(self, images: Images, *labels: Tensor) -> Tensor:
        config, (texts, is_sought, *lines) = self.config, labels
        features, sizes = self.lines.encoder(images)
        guide = guide_along_lines(self.lines, features, sizes, self.line_height, *lines)
        memory = self.remember(features, sizes)
        tokens, targets = inputs_and_targets(texts)
        total = config.ctc_weight * guide.ctc_loss
        state = self.decoder.begin(memory)
        sources = [memory.features, memory.keys, *self.decoder.parameters()]
        with torch.autocast(self.device.type, enabled=False):
            for start in range(0, tokens.shape[1], config.truncation):
                window = slice(start, start + config.truncation)
                guidance = AttentionTargets(tokens[:, window], is_sought[:, window], *guide.maps(window))
                state, logits, misses = self.decoder.follow(memory, sizes, state, guidance)
                part = F.cross_entropy(logits.mT, targets[:, window], ignore_index=IGNORED, reduction="sum")
                part = part + config.guide_weight * misses
                total = total + _without_graph(part, sources)
                state = AttentionState(*(tensor.detach() for tensor in state))
        return total

    def start(self, images: Images, search: SearchConfig | None = None) -> Steps:
        features, sizes = self.lines.encoder(images)
        return ParagraphSteps(self.decoder, self.remember(features, sizes), sizes).fastest()

    def limits(self, images: Images) -> list[int]:
        rows, columns = (-(-np.array([images.heights, images.widths]).T // self.config.encoder.cell)).T
        return np.maximum(rows * columns // PLACES_PER_CHARACTER, columns).tolist()

    def attention(self, images: Images, text: str) -> Tensor:
        features, sizes = self.lines.encoder(images)
        steps, maps = ParagraphSteps(self.decoder, self.remember(features, sizes), sizes), []
        for token in self.tokens([text])[0][0, :-1]:
            steps.step(token.view(1, 1))
            maps.append(AttentionState(*steps.state).attention.view(features.shape[1:3]))
        # The last row of places may reach below the image, so each row of pixels gets its own.
        return torch.stack(maps).repeat_interleave(self.config.encoder.cell[0], 1)[:, : images.pixels.shape[2]]

    def hidden_matrices(self) -> list[nn.Parameter]:
        decoder = self.decoder
        inner = self.lines.encoder, self.keys, decoder.attend, decoder.context, decoder.state, decoder.hidden
        return weight_matrices(*inner)

    def inherit(self, parent: Recognizer) -> None:
        """Take all the weights of a paragraph reader, or the encoder of a line reader."""
        if isinstance(parent, MdlstmCtc):
            self.lines.inherit(parent)
        else:
            super().inherit(parent)


def _without_graph(loss: Tensor, sources: Sequence[Tensor]) -> Tensor:
    """Return the loss with the same gradients, but worked out now, so that its steps need not stay in memory."""
    if not loss.requires_grad:
        return loss
    gradients = torch.autograd.grad(loss, sources, materialize_grads=True)
    linear = torch.stack([(source * gradient).sum() for source, gradient in zip(sources, gradients, strict=True)]).sum()
    return loss.detach() + (linear - linear.detach())
