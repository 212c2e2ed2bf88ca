"""What the transformer and its recurrent rival share: the CNN, the losses, and the optional help from CTC."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from pydantic import Field, model_validator
from torch import Tensor, nn

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, Extent, Images
from recognizer.decoding import Hypothesis
from recognizer.decoding.autoregressive import END, Blend, Steps
from recognizer.decoding.greedy import BLANK
from recognizer.decoding.reading_order import logical_reading, writes_leftward
from recognizer.decoding.search import Search
from recognizer.decoding.search_config import SearchConfig
from recognizer.limits import Width
from recognizer.models.attention import IGNORED, AttentionRecognizer, DecoderSteps, inputs_and_targets
from recognizer.models.compact import CompactEncoder, CompactEncoderConfig, fold_norms, inside_lines
from recognizer.models.ctc import frame_counts, frames_on_device, narrowest_line
from recognizer.models.ctc_lattice import ctc_loss
from recognizer.models.quick_layers import Dropout
from recognizer.models.resnet import ResNet, ResNetConfig
from synthgen.common.bidi import reads_leftward, to_visual, visual_order
from synthgen.common.errors import UserError
from synthgen.settings import Settings

JOINT_SEARCH = SearchConfig(beam=8, ctc_weight=0.6, weight=0.5, bonus=1.5)
CHARACTER_WIDTH = 0.33  # line heights, roughly
START_SHARPNESS = 6.0  # nats by which untrained attention prefers the frame where it expects a character
MISCOUNT = 0.2  # deviation of each character's count in training, so that the decoder learns to survive CTC's slips
STRONGEST_GUIDANCE = 20.0  # nats; more would only make subnormal numbers, on which CPUs are very slow


class EncoderDecoderConfig(Settings):
    cnn: CompactEncoderConfig | None = Field(
        default=None, description="Sizes of the compact model's CNN, which then takes the place of the ResNet."
    )
    resnet: ResNetConfig = ResNetConfig()
    features: Width = Field(
        default=1024, multiple_of=2, description="Size of the vector for each image frame and each character."
    )
    frame_norm: bool = Field(
        default=False, description="Put a batch norm after the linear layer that turns the CNN's columns into frames."
    )
    monotonic_start: bool = Field(
        default=False, description="Initialise the attention weights so that the untrained decoder looks left to right."
    )
    dropout: float = Field(default=0.1, ge=0, lt=1, description="Dropout rate in the encoder and the decoder.")
    label_smoothing: float = Field(
        default=0.4, ge=0, lt=1, description="Share of each target's probability that is spread over all characters."
    )
    typos: float = Field(
        default=0.0, ge=0, lt=1, description="Share of the decoder's input characters that are corrupted in training."
    )
    ctc_share: float = Field(
        default=0.0, ge=0, lt=1, description="Weight of an auxiliary CTC loss on the CNN. 0 builds no CTC output."
    )
    guidance: float = Field(
        default=0.0,
        ge=0,
        description="Width, in characters, of a prior that holds attention near CTC's count. 0 is off.",
    )

    @model_validator(mode="after")
    def _guidance_needs_ctc(self) -> Self:
        if self.guidance and not self.ctc_share:
            raise ValueError("guidance follows the CTC output, so set guidance=0 or a ctc_share above 0")
        return self


class EncoderDecoder(AttentionRecognizer):
    """A CNN gives frames, an encoder turns them into a memory, and a decoder reads the text from that."""

    min_width = staticmethod(narrowest_line)

    def __init__(self, config: EncoderDecoderConfig, height: int, alphabet: Alphabet, decoder_outputs: int) -> None:
        super().__init__()
        self.config, self.alphabet = config, alphabet
        tokens = 1 + len(alphabet.symbols)
        self.cnn = CompactEncoder(config.cnn, height) if config.cnn else ResNet(config.resnet, height)
        # Not a method, which would take the whole network along to the processes that load lines.
        self.min_width = partial(narrowest_line, frame_width=self.cnn.frame_width)
        self.ctc = nn.Linear(self.cnn.features, tokens) if config.ctc_share else None
        self.project = nn.Linear(self.cnn.features, config.features)
        # Without it, Adam soon fills every frame with one constant vector, which a layer norm would not remove.
        self.frame_norm = nn.BatchNorm1d(config.features) if config.frame_norm else None
        self.embedding = nn.Embedding(tokens, config.features)
        self.dropout = Dropout(config.dropout)
        self.output = nn.Linear(decoder_outputs, tokens)
        if self.ctc:
            self.default_search = JOINT_SEARCH

    @abstractmethod
    def encode(self, frames: Tensor, inside: Tensor) -> Tensor:
        """Give each of (batch, frames, features) its context. `inside` is False in the padding."""

    @abstractmethod
    def memorise(self, frames: Tensor) -> list[Tensor]:
        """Return the keys and values that every step of the decoder consults."""

    @abstractmethod
    def advance(
        self, tokens: Tensor, position: Tensor, memory: list[Tensor], prior: Tensor, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """Take one token for each of (lines, readings), and return their outputs and new state. It starts empty."""

    def with_room(self, state: list[Tensor], position: int, readings: int) -> list[Tensor]:
        """Return the decoder's state with room for this position. `advance` changes no shapes after its first step."""
        return state

    @abstractmethod
    def follow(self, tokens: Tensor, memory: list[Tensor], prior: Tensor, looks: list[Tensor] | None = None) -> Tensor:
        """Return the outputs for whole texts, (lines, length). `looks` gets each layer's (lines, length, frames)."""

    def forward(
        self, images: Images, tokens: Tensor, looks: list[Tensor] | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Return the logits of the token after each of `tokens`, and CTC's log-probabilities."""
        (inside, counts, frames), ctc = self.see(images)
        prior = self.prior(inside, counts, torch.arange(tokens.shape[1], device=tokens.device))
        return self.output(self.follow(tokens, self.memorise(frames), prior, looks)), ctc

    def see(self, images: Images) -> tuple[tuple[Tensor, Tensor, Tensor], Tensor | None]:
        """Return the frames' mask, their counts of characters and their features; and CTC's log-probabilities."""
        frames = self.cnn(images)
        inside = inside_lines(images, self.cnn.frame_width).flatten(1)
        ctc = self.ctc(frames).float().log_softmax(-1) if self.ctc else None
        counts = torch.zeros_like(inside) if ctc is None else self._count(ctc.detach())
        frames = self.project(frames)
        if self.frame_norm:
            frames = self.frame_norm(frames.flatten(0, 1)).view_as(frames)
        return (inside, counts, self.encode(frames, inside)), ctc

    def prior(self, inside: Tensor, counts: Tensor, positions: Tensor) -> Tensor:
        """Return what is added to the attention's logits: (lines, positions or 1, frames)."""
        cost = torch.where(inside, 0.0, math.inf)[:, None]
        if self.config.guidance:
            distance = (counts[:, None] - (positions[:, None] + 0.5)) / self.config.guidance
            cost = cost + (distance.square() / 2).clamp(max=STRONGEST_GUIDANCE)
        return -cost

    def _count(self, ctc: Tensor) -> Tensor:
        """Return the expected number of characters that CTC writes before the middle of each frame."""
        inked = ctc[..., BLANK + 1 :].exp()
        written = inked.sum(2) - F.pad((inked[:, 1:] * inked[:, :-1]).sum(2), (1, 0))
        if self.training:
            written = written * (1 + MISCOUNT * torch.randn_like(written))
        return written.cumsum(1) - written / 2

    def as_written(self, text: str) -> str:
        """Return the text in the decoder's order. One that CTC helps has to go from left to right, as CTC does."""
        return to_visual(text) if self.ctc else text

    def labels(self, batch: Batch, extent: Extent) -> Sequence[NDArray[Any]]:
        return [self.alphabet.padded(list(map(self.as_written, batch.texts)), max(extent.length, 1))]

    def total_loss(self, images: Images, *labels: Tensor) -> Tensor:
        config = self.config
        tokens, targets = inputs_and_targets(*labels)
        if self.training and config.typos:
            others = tokens.gather(1, torch.randint_like(tokens, tokens.shape[1]))
            is_typo = (torch.rand(tokens.shape, device=self.device) < config.typos) & (tokens != END) & (others != END)
            tokens = torch.where(is_typo, others, tokens)
        logits, ctc = self(images, tokens)
        total = F.cross_entropy(
            logits.float().flatten(0, 1),
            targets.flatten(),
            ignore_index=IGNORED,
            reduction="sum",
            label_smoothing=config.label_smoothing,
        )
        if ctc is not None:
            total = total.lerp(ctc_loss(ctc, frames_on_device(images, self.cnn.frame_width), *labels), config.ctc_share)
        return total

    def decode(self, images: Images, search: Search | None) -> list[Hypothesis]:
        readings = super().decode(images, search)
        if not (self.ctc and writes_leftward(self.alphabet.symbols)):
            return readings
        if search:  # the language model would meet right-to-left words backwards
            pairs = zip(super().decode(images, None), readings, strict=True)
            readings = [greedy if reads_leftward(greedy.text) else searched for greedy, searched in pairs]
        return list(map(logical_reading, readings))

    def start(self, images: Images, search: SearchConfig | None = None) -> Steps:
        (inside, counts, frames), ctc = self.see(images)
        decoder = LineDecoderSteps(self, [inside, counts, *self.memorise(frames)]).fastest()
        if not (search and search.ctc_weight):
            return decoder
        if ctc is None:
            raise UserError("This model was trained without CTC, so it has none to decode with. Set ctc_weight to 0.")
        from recognizer.decoding.autoregressive_scores import CtcSteps  # compiled code; greedy reading does without

        return Blend((1 - search.ctc_weight, decoder), (search.ctc_weight, CtcSteps(ctc, self.limits(images))))

    def limits(self, images: Images) -> list[int]:
        return frame_counts(images, self.cnn.frame_width)

    def attention(self, images: Images, text: str) -> Tensor:
        looks: list[Tensor] = []
        self(images, self.tokens([self.as_written(text)])[0], looks)
        maps = torch.stack(looks).mean(0)[0, : len(text), None]
        return maps[np.argsort([source for source, _ in visual_order(text)]).tolist()] if self.ctc else maps

    def hidden_matrices(self) -> list[nn.Parameter]:
        outer = {layer.weight for layer in (self.embedding, self.output, self.ctc) if layer}
        matrices = [weight for weight in self.parameters() if weight.ndim > 1 and min(weight.shape[:2]) > 1]
        return [weight for weight in matrices if weight not in outer]

    def for_reading(self) -> Self:
        return fold_norms(super().for_reading())


class LineDecoderSteps(DecoderSteps):
    """The first of the state is the position, with a copy for each reading."""

    def __init__(self, network: EncoderDecoder, memory: list[Tensor]) -> None:
        self.network, self.memory, self._steps = network, memory, 0
        self.state = [memory[0].new_zeros(len(memory[0]), dtype=torch.long)]

    def make_room(self) -> None:
        positions, *state = self.state
        self.state = [positions, *self.network.with_room(state, self._steps, len(positions))]
        self._steps += 1

    def advance(self, tokens: Tensor, *state: Tensor) -> Sequence[Tensor]:
        network, (inside, counts, *memory), (positions, *before) = self.network, self.memory, state
        prior = network.prior(inside, counts, positions[:1])
        outputs, after = network.advance(tokens, positions[:1], memory, prior, before)
        # Smoothing caps the probability of a sure character. Left in, that would count against every long reading.
        log_probs = network.output(outputs).log_softmax(-1) - math.log1p(-network.config.label_smoothing)
        return log_probs, positions + 1, *after
