"""Scan, Attend and Read (Bluche, Louradour and Messina, 2016): a paragraph reader with no line segmentation.

For each character, an MDLSTM over the features, the attention so far and the state gives a new map. The features
under that map update the state, and an MLP turns both into the character.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, Images
from recognizer.decoding.autoregressive import END, Steps
from recognizer.decoding.search_config import SearchConfig
from recognizer.limits import Width
from recognizer.models.attention import IGNORED, AttentionRecognizer
from recognizer.models.base import Loss, Recognizer
from recognizer.models.ctc import FRAME_WIDTH, narrowest_line
from recognizer.models.mdlstm.layer import DIRECTIONS, GATES, MDLSTM, Sizes, inside
from recognizer.models.mdlstm.line_network import MdlstmCtc, MdlstmCtcConfig, MdlstmEncoderConfig, weight_matrices
from recognizer.preparation.line import InkImage, PreparationConfig
from recognizer.preparation.paragraph import prepare_paragraph
from synthgen.common.types import GreyImage
from synthgen.settings import Settings

GAIN = 4.0  # on the map that goes into the attention layer and the scores that come out, so that both matter early
SHARPNESS = 2.5  # power to which a map is raised before it is used
FAINTEST = -25.0  # logarithm of attention; less would only make subnormal numbers, on which CPUs are very slow
PLACES_PER_CHARACTER = 2  # at the least; writing takes about four
REREAD = 2.0  # attention that a place has had in all, where a single reading leaves at most 1
LOST = 0.7  # share of the attention that lies away from its character
IMPOSSIBLE = -1e4

Characters = Annotated[int, Field(ge=1, le=100_000)]


class MdlstmAttentionConfig(Settings):
    architecture: Literal["mdlstm-attention"] = "mdlstm-attention"
    encoder: MdlstmEncoderConfig = MdlstmEncoderConfig()
    keys: Width = Field(default=14, description="channels to which the features shrink for the attention layer")
    attention_units: Width = Field(default=16, description="for each direction")
    state_units: Width = 128
    decoder_units: Width = 128
    coverage: bool = Field(default=True, description="show the attention layer the sum of its maps, beside the last")
    conditioned: bool = Field(default=False, description="feed the previous character to the state")
    truncation: Characters = Field(default=30, description="characters through which gradients flow back")
    ctc_weight: float = Field(
        default=1.0, ge=0, le=100, description="of a CTC loss along each line whose place is known"
    )
    guide_weight: float = Field(
        default=1.0, ge=0, le=100, description="of a loss that draws attention to where CTC reads"
    )
    practice: Characters = Field(default=16, description="characters of a guided passage that attention has to find")
    max_pixels: int = Field(default=1_000_000, ge=1, le=10**8, description="of a prepared image; about 35 full lines")


class Memory(NamedTuple):
    features: Tensor  # (batch, places, features)
    keys: Tensor  # (batch, rows, columns, keys)
    padding: Tensor  # (batch, places): 0 within an image, and far below any score outside it


class State(NamedTuple):
    attention: Tensor  # (batch, places)
    coverage: Tensor  # the sum of all maps so far
    hidden: Tensor
    cell: Tensor


class AttentionTargets(NamedTuple):
    """Some successive steps of training."""

    tokens: Tensor  # (batch, steps)
    is_sought: np.ndarray  # (batch, steps): attention has to find this character, and is not led to it
    due: Tensor  # (batch, steps, places): where attention belongs; zeros if that is unknown
    off_target: Tensor  # (batch, steps, places): ones where it does not


def narrowest_paragraph(text: str, frame_width: int = FRAME_WIDTH) -> int:
    return max(narrowest_line(line, frame_width) for line in text.split("\n"))


class Decoder(nn.Module):
    def __init__(self, config: MdlstmAttentionConfig, tokens: int) -> None:
        super().__init__()
        features, units, state = config.encoder.features, config.attention_units, config.state_units
        self.sees_coverage = config.coverage
        self.attend = MDLSTM(config.keys + 1 + config.coverage, units)
        self.context = nn.Linear(state, DIRECTIONS * GATES * units, bias=False)
        self.score = nn.Parameter(torch.randn(DIRECTIONS, units, 1) * (DIRECTIONS * units) ** -0.5)
        self.embedding = nn.Embedding(tokens, features) if config.conditioned else None
        self.state = nn.LSTMCell(features * (1 + config.conditioned), state)
        self.hidden = nn.Linear(state + features, config.decoder_units)
        self.output = nn.Linear(config.decoder_units, tokens)

    def begin(self, memory: Memory) -> State:
        zeros = memory.features.new_zeros(len(memory.features), self.state.hidden_size)
        nowhere = torch.zeros_like(memory.padding)
        return State(nowhere, nowhere, zeros, zeros)

    def look(self, keys: Tensor, padding: Tensor, sizes: Sizes, state: State) -> Tensor:
        """Return the next attention map, (batch, places), as logarithms."""
        # The last map alone has to be carried along a whole line to tell the next line from the one after it.
        maps = [state.attention, state.coverage.clamp(max=1)][: 1 + self.sees_coverage]
        looked = GAIN * torch.stack(maps, 2).unflatten(1, keys.shape[1:3])
        # The state is the same all over an image, so it enters as a bias and costs nothing for each place.
        context = self.context(state.hidden).unflatten(1, (DIRECTIONS, -1)).transpose(0, 1)
        scans = self.attend.scan(torch.cat([keys, looked], 3), sizes, context)
        scores = torch.bmm(scans.flatten(1, 3), self.score).sum(0).view_as(padding)
        return torch.add(padding, scores, alpha=GAIN).log_softmax(1)

    def advance(self, memory: Memory, attention: Tensor, state: State, tokens: Tensor) -> tuple[State, Tensor]:
        """Read what lies under the attention, and return the new state and what `logits` needs."""
        summary = torch.bmm(attention[:, None], memory.features)[:, 0]
        seen = torch.cat([summary, self.embedding(tokens)], 1) if self.embedding else summary
        hidden, cell = self.state(seen, (state.hidden, state.cell))
        return State(attention, state.coverage + attention.detach(), hidden, cell), torch.cat([hidden, summary], 1)

    def follow(
        self, memory: Memory, sizes: Sizes, state: State, targets: AttentionTargets
    ) -> tuple[State, Tensor, Tensor]:
        """Return the last state, each step's logits, and the cross-entropy of attention against what is due."""
        outputs, misses = [], memory.padding.new_zeros(())
        for step, tokens in enumerate(targets.tokens.unbind(1)):
            due = targets.due[:, step]
            attention = F.normalize(due**SHARPNESS, p=1)
            if len(seeking := np.flatnonzero(targets.is_sought[:, step])):
                rows = torch.from_numpy(seeking).to(due.device)
                given = memory.keys, memory.padding, due, targets.off_target[:, step], attention, *state
                keys, padding, due, off_target, led, *own = (tensor.index_select(0, rows) for tensor in given)
                logarithms = self.look(keys, padding, sizes[seeking], State(*own))
                misses = misses - (due * logarithms).sum()
                found = _weights(logarithms)
                # Attention that is lost is put back, or none of the steps after it could teach anything.
                is_lost = (found.detach() * off_target).sum(1, keepdim=True) > LOST
                attention = attention.index_copy(0, rows, led.where(is_lost, found))
            state, output = self.advance(memory, attention, state, tokens)
            outputs.append(output)
        return state, self.logits(torch.stack(outputs, 1)), misses

    def logits(self, outputs: Tensor) -> Tensor:
        return self.output(self.hidden(outputs).tanh())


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
        return prepare_paragraph(image, config, self.config.max_pixels)

    def remember(self, features: Tensor, sizes: Sizes) -> Memory:
        is_inside = inside(sizes, features.shape[1], features.shape[2], features.device)
        features = self.norm(features.float()) * is_inside[..., None]
        padding = torch.where(is_inside, 0.0, IMPOSSIBLE).flatten(1)
        return Memory(features.flatten(1, 2), self.keys(features).float(), padding)

    def loss(self, batch: Batch) -> Loss:
        from recognizer.models.mdlstm.guide import guide_along_lines, sought  # compiled code; reading does without

        config = self.config
        features, sizes = self.lines.encoder(batch.images)
        guide = guide_along_lines(self.lines, features, sizes, batch, self.line_height)
        if not config.guide_weight:
            guide = replace(guide, rows=np.zeros_like(guide.rows))
        memory = self.remember(features, sizes)
        tokens, targets = self.tokens(batch.texts)
        is_sought = sought(batch.texts, guide.rows.sum((1, 2)) > 0, config.practice)
        total = config.ctc_weight * guide.ctc_loss
        state = self.decoder.begin(memory)
        sources = [memory.features, memory.keys, *self.decoder.parameters()]
        with torch.autocast(self.device.type, enabled=False):
            for start in range(0, tokens.shape[1], config.truncation):
                window = slice(start, start + config.truncation)
                guidance = AttentionTargets(tokens[:, window], is_sought[:, window], *guide.maps(window, self.device))
                state, logits, misses = self.decoder.follow(memory, sizes, state, guidance)
                part = F.cross_entropy(logits.mT, targets[:, window], ignore_index=IGNORED, reduction="sum")
                part = part + config.guide_weight * misses
                total = total + _without_graph(part, sources)
                state = State(*(tensor.detach() for tensor in state))
        return Loss(total, sum(len(text) + 1 for text in batch.texts))

    def start(self, images: Images, search: SearchConfig | None = None) -> Steps:
        features, sizes = self.lines.encoder(images)
        return DecoderSteps(self.decoder, self.remember(features, sizes), sizes)

    def limits(self, images: Images) -> list[int]:
        rows, columns = (-(-np.array([images.heights, images.widths]).T // self.config.encoder.cell)).T
        return np.maximum(rows * columns // PLACES_PER_CHARACTER, columns).tolist()

    def attention(self, images: Images, text: str) -> Tensor:
        features, sizes = self.lines.encoder(images)
        steps, maps = DecoderSteps(self.decoder, self.remember(features, sizes), sizes), []
        for token in self.tokens([text])[0][0, :-1]:
            steps.step(token.view(1, 1))
            maps.append(State(*steps.state).attention.view(features.shape[1:3]))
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


class DecoderSteps(Steps):
    def __init__(self, decoder: Decoder, memory: Memory, sizes: Sizes) -> None:
        self.decoder = decoder
        self.memory = [*memory, torch.from_numpy(sizes)]
        self.state = list(decoder.begin(memory))

    def step(self, tokens: Tensor) -> Tensor:
        copies = len(self.state[0]) // len(tokens)
        *parts, sizes = (tensor.repeat_interleave(copies, 0) if copies > 1 else tensor for tensor in self.memory)
        memory, earlier = Memory(*parts), State(*self.state)
        attention = _weights(self.decoder.look(memory.keys, memory.padding, sizes.numpy(), earlier))
        state, outputs = self.decoder.advance(memory, attention, earlier, tokens.flatten())
        self.state = list(state)
        log_probs = self.decoder.logits(outputs).log_softmax(1)
        # Attention that keeps coming back to one place is in a loop, and will write nothing new.
        log_probs[(earlier.coverage * attention).sum(1) > REREAD, END + 1 :] = IMPOSSIBLE
        return log_probs.unflatten(0, (len(tokens), -1)).expand(*tokens.shape, -1).clone()

    def keep(self, lines: Tensor | None, rows: Tensor) -> None:
        if self.decoder.embedding:
            super().keep(lines, rows)
        elif lines is not None:  # a decoder that never sees its readings has one state for all those of a line
            super().keep(lines, lines)


def _weights(logarithms: Tensor) -> Tensor:
    """Guidance teaches a map to show its doubt, but a blend of two places reads as neither and blurs the next map."""
    return (SHARPNESS * logarithms).log_softmax(-1).clamp(min=FAINTEST).exp()


def _without_graph(loss: Tensor, sources: Sequence[Tensor]) -> Tensor:
    """Return the loss with the same gradients, but worked out now, so that its steps need not stay in memory."""
    if not loss.requires_grad:
        return loss
    gradients = torch.autograd.grad(loss, sources, materialize_grads=True)
    linear = torch.stack([(source * gradient).sum() for source, gradient in zip(sources, gradients, strict=True)]).sum()
    return loss.detach() + (linear - linear.detach())
