"""Scan, Attend and Read (Bluche, Louradour and Messina, 2016): a paragraph reader with no line segmentation.

For each character, an MDLSTM over the features, the last attention map and the state gives a new map. The features
under that map update the state, and an MLP turns both into the character.
"""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Batch, Images
from recognizer.decoding.autoregressive import END, Steps
from recognizer.decoding.config import SearchConfig
from recognizer.models.attention import IGNORED, AttentionRecognizer
from recognizer.models.base import Loss, Recognizer
from recognizer.models.ctc import FRAME_WIDTH, narrowest_line
from recognizer.models.mdlstm import DIRECTIONS, GATES, MDLSTM, Sizes, inside
from recognizer.models.mdlstm_ctc import MdlstmCtc, MdlstmCtcConfig, MdlstmEncoderConfig, weight_matrices
from recognizer.paragraphs import prepare_paragraph
from recognizer.preparation import InkImage, PreparationConfig
from synthgen.settings import Settings
from synthgen.types import GreyImage

GAIN = 4.0  # on the map that goes into the attention layer and the scores that come out, so that both matter early
SHARPNESS = 2.5  # power to which a map is raised before it is used
FAINTEST = -25.0  # logarithm of attention; less would only make subnormal numbers, on which CPUs are very slow
PLACES_PER_CHARACTER = 2  # at the least; writing takes about four
REREAD = 2.0  # attention that a place has had in all, where a single reading leaves at most 1
LOST = 0.7  # share of the attention that lies away from its character
IMPOSSIBLE = -1e4


class MdlstmAttentionConfig(Settings):
    architecture: Literal["mdlstm-attention"] = "mdlstm-attention"
    encoder: MdlstmEncoderConfig = MdlstmEncoderConfig()
    keys: PositiveInt = Field(default=15, description="channels to which the features shrink for the attention layer")
    attention_units: PositiveInt = Field(default=16, description="for each direction")
    state_units: PositiveInt = 128
    decoder_units: PositiveInt = 128
    conditioned: bool = Field(default=False, description="feed the previous character to the state")
    truncation: PositiveInt = Field(default=30, description="characters through which gradients flow back")
    ctc_weight: float = Field(default=1.0, ge=0, description="of a CTC loss along each line whose place is known")
    guide_weight: float = Field(default=1.0, ge=0, description="of a loss that draws attention to where CTC reads")
    max_pixels: PositiveInt = Field(default=1_000_000, description="of a prepared image; about 35 full lines")


class Memory(NamedTuple):
    features: Tensor  # (batch, places, features)
    keys: Tensor  # (batch, rows, columns, keys)
    padding: Tensor  # (batch, places): 0 within an image, and far below any score outside it


class State(NamedTuple):
    attention: Tensor  # (batch, places)
    hidden: Tensor
    cell: Tensor


def narrowest_paragraph(text: str, frame_width: int = FRAME_WIDTH) -> int:
    return max(narrowest_line(line, frame_width) for line in text.split("\n"))


class Decoder(nn.Module):
    def __init__(self, config: MdlstmAttentionConfig, tokens: int) -> None:
        super().__init__()
        features, units, state = config.encoder.features, config.attention_units, config.state_units
        self.attend = MDLSTM(config.keys + 1, units)
        self.context = nn.Linear(state, DIRECTIONS * GATES * units, bias=False)
        self.score = nn.Parameter(torch.randn(DIRECTIONS, units, 1) * (DIRECTIONS * units) ** -0.5)
        self.embedding = nn.Embedding(tokens, features) if config.conditioned else None
        self.state = nn.LSTMCell(features * (1 + config.conditioned), state)
        self.hidden = nn.Linear(state + features, config.decoder_units)
        self.output = nn.Linear(config.decoder_units, tokens)

    def begin(self, memory: Memory) -> State:
        zeros = memory.features.new_zeros(len(memory.features), self.state.hidden_size)
        return State(torch.zeros_like(memory.padding), zeros, zeros)

    def look(self, memory: Memory, sizes: Sizes, state: State) -> Tensor:
        """Return the next attention map, (batch, places), as logarithms."""
        looked = GAIN * state.attention.view(*memory.keys.shape[:3], 1)
        # The state is the same all over an image, so it enters as a bias and costs nothing for each place.
        context = self.context(state.hidden).unflatten(1, (DIRECTIONS, -1)).transpose(0, 1)
        scans = self.attend.scan(torch.cat([memory.keys, looked], 3), sizes, context)
        scores = torch.bmm(scans.flatten(1, 3), self.score).sum(0).view_as(memory.padding)
        return torch.add(memory.padding, scores, alpha=GAIN).log_softmax(1)

    def advance(self, memory: Memory, attention: Tensor, state: State, tokens: Tensor) -> tuple[State, Tensor]:
        """Read what lies under the attention, and return the new state and what `logits` needs."""
        summary = torch.bmm(attention[:, None], memory.features)[:, 0]
        seen = torch.cat([summary, self.embedding(tokens)], 1) if self.embedding else summary
        hidden, cell = self.state(seen, (state.hidden, state.cell))
        return State(attention, hidden, cell), torch.cat([hidden, summary], 1)

    def follow(
        self,
        memory: Memory,
        sizes: Sizes,
        state: State,
        tokens: Tensor,
        lengths: np.ndarray,
        guidance: tuple[Tensor, Tensor] | None = None,
    ) -> tuple[State, Tensor, Tensor]:
        """Take a step for each column of tokens. Return the last state, and each step's logits and `look`."""
        outputs, maps = [], []
        for step, column in enumerate(tokens.unbind(1)):
            maps.append(self.look(memory, sizes * (step < lengths)[:, None], state))
            attention = _weights(maps[-1])
            if guidance:
                # Attention that is lost is put back, or none of the steps after it could teach anything.
                due, astray = (tensor[:, step] for tensor in guidance)
                attention = due.where((attention.detach() * astray).sum(1, keepdim=True) > LOST, attention)
            state, output = self.advance(memory, attention, state, column)
            outputs.append(output)
        return state, self.logits(torch.stack(outputs, 1)), torch.stack(maps, 1)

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
        from recognizer.models.mdlstm_guide import Guide, guide_along_lines  # compiled code; reading does without

        config = self.config
        features, sizes = self.lines.encoder(batch.images)
        guide: Guide | None = None
        if config.ctc_weight or config.guide_weight:
            guide = guide_along_lines(self.lines, features, sizes, batch, self.line_height)
        memory = self.remember(features, sizes)
        tokens, targets = self.tokens(batch.texts)
        lengths = np.array([len(text) + 1 for text in batch.texts])
        total = config.ctc_weight * guide.ctc_loss if guide else features.new_zeros((), dtype=torch.float32)
        state = self.decoder.begin(memory)
        sources = [memory.features, memory.keys, *self.decoder.parameters()]
        with torch.autocast(self.device.type, enabled=False):
            for start in range(0, tokens.shape[1], config.truncation):
                window = slice(start, start + config.truncation)
                guidance = guide.maps(window) if guide and config.guide_weight else None
                state, logits, maps = self.decoder.follow(
                    memory, sizes, state, tokens[:, window], lengths - start, guidance
                )
                part = F.cross_entropy(logits.mT, targets[:, window], ignore_index=IGNORED, reduction="sum")
                if guidance:
                    part = part - config.guide_weight * (guidance[0] * maps).sum()
                total = total + _without_graph(part, sources)
                state = State(*(tensor.detach() for tensor in state))
        return Loss(total, int(lengths.sum()))

    def start(self, images: Images, search: SearchConfig | None = None) -> Steps:
        features, sizes = self.lines.encoder(images)
        return DecoderSteps(self.decoder, self.remember(features, sizes), sizes)

    def limits(self, images: Images) -> list[int]:
        rows, columns = (-(-np.array([images.heights, images.widths]).T // self.config.encoder.cell)).T
        return np.maximum(rows * columns // PLACES_PER_CHARACTER, columns).tolist()

    def attention(self, images: Images, text: str) -> Tensor:
        features, sizes = self.lines.encoder(images)
        memory, (tokens, _) = self.remember(features, sizes), self.tokens([text])
        *_, maps = self.decoder.follow(memory, sizes, self.decoder.begin(memory), tokens, np.array([len(text) + 1]))
        maps = _weights(maps[0, : len(text)]).unflatten(1, features.shape[1:3])
        # The last row of places may reach below the image, so each row of pixels gets its own.
        return maps.repeat_interleave(self.config.encoder.cell[0], 1)[:, : images.pixels.shape[2]]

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
        self.state = [*decoder.begin(memory), torch.zeros_like(memory.padding)]

    def step(self, tokens: Tensor) -> Tensor:
        copies = len(self.state[0]) // len(tokens)
        *memory, sizes = (tensor.repeat_interleave(copies, 0) if copies > 1 else tensor for tensor in self.memory)
        *earlier, coverage = self.state
        attention = _weights(self.decoder.look(Memory(*memory), sizes.numpy(), State(*earlier)))
        state, outputs = self.decoder.advance(Memory(*memory), attention, State(*earlier), tokens.flatten())
        self.state = [*state, coverage + attention]
        log_probs = self.decoder.logits(outputs).log_softmax(1)
        # Attention that keeps coming back to one place is in a loop, and will write nothing new.
        log_probs[(coverage * attention).sum(1) > REREAD, END + 1 :] = IMPOSSIBLE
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
    gradients = torch.autograd.grad(loss, sources)
    linear = torch.stack([(source * gradient).sum() for source, gradient in zip(sources, gradients, strict=True)]).sum()
    return loss.detach() + (linear - linear.detach())
