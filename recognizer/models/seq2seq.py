"""The recurrent baseline of Kang et al. (2020): a bidirectional GRU, location-aware attention and a GRU decoder."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from recognizer.alphabet import Alphabet
from recognizer.limits import Depth, Reach, Width
from recognizer.models.encoder_decoder import CHARACTER_WIDTH, START_SHARPNESS, EncoderDecoder, EncoderDecoderConfig
from recognizer.runtime.devices import run_recurrent


class Seq2SeqConfig(EncoderDecoderConfig):
    architecture: Literal["seq2seq"] = "seq2seq"
    features: Width = Field(
        default=512, description="Size of the vector for each frame and character, and of each GRU."
    )
    encoder_layers: Depth = Field(default=2, description="Number of bidirectional GRU layers in the encoder.")
    decoder_layers: Depth = Field(default=2, description="Number of GRU layers in the decoder.")
    attention_units: Width = Field(default=256, description="Size of the additive attention's hidden layer.")
    reach: Reach = Field(
        default=10, description="Frames on each side within which attention sees its previous weights."
    )


class BidirectionalGru(nn.Module):
    """Each line is reversed within its own length. That keeps padding out, and trains faster on a CPU than packing."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.rightward = nn.GRU(features, features, batch_first=True)
        self.leftward = nn.GRU(features, features, batch_first=True)
        self.merge = nn.Linear(2 * features, features)

    def forward(self, frames: Tensor, inside: Tensor) -> Tensor:
        length = frames.shape[1]
        mirror = (inside.sum(1, keepdim=True) - 1 - torch.arange(length, device=frames.device)) % length
        mirror = mirror[..., None].expand_as(frames)
        leftward = run_recurrent(self.leftward, frames.gather(1, mirror)).gather(1, mirror)
        return self.merge(torch.cat([run_recurrent(self.rightward, frames), leftward], 2))


class Seq2Seq(EncoderDecoder):
    config: Seq2SeqConfig

    def __init__(self, config: Seq2SeqConfig, height: int, alphabet: Alphabet) -> None:
        size, units = config.features, config.attention_units
        super().__init__(config, height, alphabet, 2 * size)
        self.encoder = nn.ModuleList(BidirectionalGru(size) for _ in range(config.encoder_layers))
        self.encoder_norm = nn.LayerNorm(size)
        self.key = nn.Linear(size, units)
        self.query = nn.Linear(size, units, bias=False)
        self.location = nn.Linear(2 * config.reach + 1, units, bias=False)
        self.energy = nn.Linear(units, 1, bias=False)
        self.decoder = nn.ModuleList(
            nn.GRUCell(size if layer else 2 * size, size) for layer in range(config.decoder_layers)
        )
        if config.monotonic_start:
            self._start_moving_right(CHARACTER_WIDTH * height / self.cnn.frame_width)

    @torch.no_grad()
    def _start_moving_right(self, pace: float) -> None:
        """Initialise attention to prefer the frames that lie about `pace` to the right of where it last looked."""
        offsets = torch.arange(-self.config.reach, self.config.reach + 1)
        behind = 2 * torch.exp(-(((offsets + pace) / pace) ** 2))
        self.energy.weight.copy_(self.energy.weight.sign() * START_SHARPNESS / self.energy.in_features)
        self.location.weight += self.energy.weight.T.sign() * behind  # strong enough that the peak lasts

    def encode(self, frames: Tensor, inside: Tensor) -> Tensor:
        for layer in self.encoder:
            frames = frames + self.dropout(layer(frames, inside))
        return self.encoder_norm(frames)

    def memorise(self, frames: Tensor) -> list[Tensor]:
        return [self.key(frames), frames]

    def follow(self, tokens: Tensor, memory: list[Tensor], prior: Tensor, looks: list[Tensor] | None = None) -> Tensor:
        state: list[Tensor] = []
        outputs, weights = [], []
        priors = prior.expand(-1, tokens.shape[1], -1).split(1, 1)
        for characters, step_prior in zip(self.dropout(self.embedding(tokens)).unbind(1), priors, strict=True):
            output, state = self._step(characters, memory, step_prior, state)
            outputs.append(output)
            weights.append(state[0])
        if looks is not None:
            looks.append(torch.stack(weights, 1))
        return self.dropout(torch.stack(outputs, 1))

    def advance(
        self, tokens: Tensor, position: Tensor, memory: list[Tensor], prior: Tensor, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        outputs, state = self._step(self.embedding(tokens.flatten()), memory, prior, state)
        return outputs.unflatten(0, tokens.shape), state

    def _step(
        self, characters: Tensor, memory: list[Tensor], prior: Tensor, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The state of a reading is its attention weights, the summary that they gave, and each layer's units."""
        keys, frames = memory
        lines, length, _ = frames.shape
        if not state:
            at_left_end = F.pad(characters.new_ones(lines, 1), (0, length - 1))
            state = [at_left_end, *[torch.zeros_like(characters)] * (1 + len(self.decoder))]
        weights, summary, *before = state
        units, after = torch.cat([characters, summary], 1), []
        for cell, previous in zip(self.decoder, before, strict=True):
            units = cell(units, previous)
            after.append(units)
        reach = self.config.reach
        nearby = F.pad(weights, (reach, reach)).unfold(1, 2 * reach + 1, 1)
        wanted = (self.location(nearby) + self.query(units)[:, None]).unflatten(0, (lines, -1))
        weights = (self.energy((wanted + keys[:, None]).tanh_()).squeeze(3) + prior).softmax(2)
        summary = (weights @ frames).flatten(0, 1)
        return torch.cat([units, summary], 1), [weights.flatten(0, 1), summary, *after]
