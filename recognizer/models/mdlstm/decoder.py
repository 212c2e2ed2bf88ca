"""The decoder of Scan, Attend and Read: the attention layer, the state LSTM and the MLP that gives each character."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from recognizer.decoding.autoregressive import END
from recognizer.limits import Width
from recognizer.models.attention import DecoderSteps
from recognizer.models.mdlstm.layer import DIRECTIONS, GATES, MDLSTM, Sizes
from recognizer.models.mdlstm.line_network import MdlstmEncoderConfig
from synthgen.settings import Settings

GAIN = 4.0  # on the map that goes into the attention layer and the scores that come out, so that both matter early
SHARPNESS = 2.5  # power to which a map is raised before it is used
FAINTEST = -25.0  # logarithm of attention; less would only make subnormal numbers, on which CPUs are very slow
REREAD = 2.0  # attention that a place has had in all, where a single reading leaves at most 1
LOST = 0.7  # share of the attention that lies away from its character
IMPOSSIBLE = -1e4

Characters = Annotated[int, Field(ge=1, le=100_000)]


class MdlstmAttentionConfig(Settings):
    architecture: Literal["mdlstm-attention"] = "mdlstm-attention"
    encoder: MdlstmEncoderConfig = MdlstmEncoderConfig()
    keys: Width = Field(default=14, description="Channels to which the features are reduced for the attention layer.")
    attention_units: Width = Field(
        default=16, description="Units of the attention MDLSTM, for each scanning direction."
    )
    state_units: Width = Field(default=128, description="Units of the state LSTM.")
    decoder_units: Width = Field(default=128, description="Hidden units of the MLP that gives each character.")
    coverage: bool = Field(default=True, description="Show the attention layer the sum of all its earlier maps too.")
    conditioned: bool = Field(default=False, description="Feed the previous character to the state LSTM.")
    truncation: Characters = Field(default=30, description="Number of characters through which gradients flow back.")
    ctc_weight: float = Field(
        default=1.0,
        ge=0,
        le=100,
        description="Weight of an auxiliary CTC loss along each line whose position is known.",
    )
    guide_weight: float = Field(
        default=1.0,
        ge=0,
        le=100,
        description="Weight of a loss that draws attention to where CTC finds each character.",
    )
    practice: Characters = Field(
        default=16, description="Characters of a guided passage that attention must find itself. It is shown the rest."
    )
    photo_height: int | None = Field(
        default=None,
        ge=16,
        le=1024,
        description="Read photographs: scale each to this height, and do not look for ink.",
    )
    max_pixels: int = Field(
        default=1_000_000,
        ge=1,
        le=10**8,
        description="Largest prepared image, in pixels. A million hold about 35 lines.",
    )


class Memory(NamedTuple):
    features: Tensor  # (batch, places, features)
    keys: Tensor  # (batch, rows, columns, keys)
    padding: Tensor  # (batch, places): 0 within an image, and far below any score outside it


class AttentionState(NamedTuple):
    attention: Tensor  # (batch, places)
    coverage: Tensor  # the sum of all maps so far
    hidden: Tensor
    cell: Tensor


class AttentionTargets(NamedTuple):
    """Some successive steps of training."""

    tokens: Tensor  # (batch, steps)
    is_sought: Tensor  # (batch, steps): attention has to find this character, and is not led to it
    due: Tensor  # (batch, steps, places): where attention belongs; zeros if that is unknown
    off_target: Tensor  # (batch, steps, places): ones where it does not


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

    def begin(self, memory: Memory) -> AttentionState:
        zeros = memory.features.new_zeros(len(memory.features), self.state.hidden_size)
        nowhere = torch.zeros_like(memory.padding)
        return AttentionState(nowhere, nowhere, zeros, zeros)

    def look(self, keys: Tensor, padding: Tensor, sizes: Sizes, state: AttentionState) -> Tensor:
        """Return the next attention map, (batch, places), as logarithms."""
        # The last map alone has to be carried along a whole line to tell the next line from the one after it.
        maps = [state.attention, state.coverage.clamp(max=1)][: 1 + self.sees_coverage]
        looked = GAIN * torch.stack(maps, 2).unflatten(1, keys.shape[1:3])
        # The state is the same all over an image, so it enters as a bias and costs nothing for each place.
        context = self.context(state.hidden).unflatten(1, (DIRECTIONS, -1)).transpose(0, 1)
        scans = self.attend.scan(torch.cat([keys, looked], 3), sizes, context)
        scores = torch.bmm(scans.flatten(1, 3), self.score).sum(0).view_as(padding)
        return torch.add(padding, scores, alpha=GAIN).log_softmax(1)

    def advance(
        self, memory: Memory, attention: Tensor, state: AttentionState, tokens: Tensor
    ) -> tuple[AttentionState, Tensor]:
        """Read what lies under the attention, and return the new state and what `logits` needs."""
        summary = torch.bmm(attention[:, None], memory.features)[:, 0]
        seen = torch.cat([summary, self.embedding(tokens)], 1) if self.embedding else summary
        hidden, cell = self.state(seen, (state.hidden, state.cell))
        return AttentionState(attention, state.coverage + attention.detach(), hidden, cell), torch.cat(
            [hidden, summary], 1
        )

    def follow(
        self, memory: Memory, sizes: Sizes, state: AttentionState, targets: AttentionTargets
    ) -> tuple[AttentionState, Tensor, Tensor]:
        """Return the last state, each step's logits, and the cross-entropy of attention against what is due."""
        outputs, misses = [], memory.padding.new_zeros(())
        for step, tokens in enumerate(targets.tokens.unbind(1)):
            due = targets.due[:, step]
            attention = F.normalize(due**SHARPNESS, p=1)
            is_sought = targets.is_sought[:, step]
            # A CPU scans only the passages that seek. A GPU scans all at once, and must not be asked which.
            rows = is_sought.nonzero()[:, 0] if is_sought.is_cpu else torch.arange(len(due), device=due.device)
            if len(rows):
                given = memory.keys, memory.padding, due, targets.off_target[:, step], attention, is_sought[:, None]
                keys, padding, due, off_target, led, seeks = (tensor.index_select(0, rows) for tensor in given)
                own = AttentionState(*(tensor.index_select(0, rows) for tensor in state))
                logarithms = self.look(keys, padding, sizes.index_select(0, rows), own)
                misses = misses - (seeks * due * logarithms).sum()
                found = _weights(logarithms)
                # Attention that is lost is put back, or none of the steps after it could teach anything.
                is_lost = (found.detach() * off_target).sum(1, keepdim=True) > LOST
                attention = attention.index_copy(0, rows, led.where(is_lost | ~seeks, found))
            state, output = self.advance(memory, attention, state, tokens)
            outputs.append(output)
        return state, self.logits(torch.stack(outputs, 1)), misses

    def logits(self, outputs: Tensor) -> Tensor:
        return self.output(self.hidden(outputs).tanh())


class ParagraphSteps(DecoderSteps):
    def __init__(self, decoder: Decoder, memory: Memory, sizes: Sizes) -> None:
        self.decoder = decoder
        self.memory = [*memory, sizes]
        self.state = list(decoder.begin(memory))

    def advance(self, tokens: Tensor, *state: Tensor) -> Sequence[Tensor]:
        copies = len(state[0]) // len(tokens)
        *parts, sizes = (tensor.repeat_interleave(copies, 0) if copies > 1 else tensor for tensor in self.memory)
        memory, earlier = Memory(*parts), AttentionState(*state)
        attention = _weights(self.decoder.look(memory.keys, memory.padding, sizes, earlier))
        later, outputs = self.decoder.advance(memory, attention, earlier, tokens.flatten())
        log_probs = self.decoder.logits(outputs).log_softmax(1)
        # Attention that keeps coming back to one place is in a loop, and will write nothing new.
        log_probs[:, END + 1 :].masked_fill_((earlier.coverage * attention).sum(1, keepdim=True) > REREAD, IMPOSSIBLE)
        return log_probs.unflatten(0, (len(tokens), -1)).expand(*tokens.shape, -1).clone(), *later

    def keep(self, lines: Tensor | None, rows: Tensor) -> None:
        if self.decoder.embedding:
            super().keep(lines, rows)
        elif lines is not None:  # a decoder that never sees its readings has one state for all those of a line
            super().keep(lines, lines)


def _weights(logarithms: Tensor) -> Tensor:
    """Guidance teaches a map to show its doubt, but a blend of two places reads as neither and blurs the next map."""
    return (SHARPNESS * logarithms).log_softmax(-1).clamp(min=FAINTEST).exp()
