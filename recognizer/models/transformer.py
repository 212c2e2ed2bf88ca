"""The transformer of Kang et al., "Pay Attention to What You Read" (2020). The defaults are the paper's size."""

import math
from contextlib import nullcontext
from itertools import zip_longest
from typing import Literal, NamedTuple, Self, cast

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from recognizer.alphabet import Alphabet
from recognizer.limits import Depth, OptionalDepth, Width
from recognizer.models.encoder_decoder import CHARACTER_WIDTH, START_SHARPNESS, EncoderDecoder, EncoderDecoderConfig
from recognizer.models.quick_layers import Dropout

LONGEST_WAVE = 10_000  # positions for each radian of the temporal encoding's slowest sinusoid
# All but cuDNN's, which compiles anew for every length of line and text.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
LARGEST_SHIFT = 500  # positions
CACHE_GROWTH = 16  # characters at a time, because growing copies the whole cache
# For the monotonic start:
START_WAVES = (1.0, 0.05)  # radians for each character, of the fastest and the slowest sinusoid that a head compares
START_PACES = (-0.4, 0.4)  # of the slowest and the fastest head, in octaves from the usual width of a character
START_CONTENT = 0.5  # size of the frames and embeddings, which must not drown the temporal encoding


class TransformerConfig(EncoderDecoderConfig):
    architecture: Literal["transformer"] = "transformer"
    heads: Width = Field(default=8, description="Number of heads in each attention layer.")
    hidden: int = Field(default=1024, ge=1, le=16_384, description="Hidden units of each block's feed-forward layer.")
    encoder_blocks: OptionalDepth = Field(default=4, description="Number of self-attention blocks over the image.")
    decoder_blocks: Depth = Field(default=4, description="Number of blocks in the decoder.")
    visual_temporal_encoding: bool = Field(
        default=True, description="Add the sinusoidal position encoding to the image."
    )
    text_temporal_encoding: bool = Field(default=True, description="Add the sinusoidal position encoding to the text.")
    visual_self_attention: bool = Field(default=True, description="Give the encoder's blocks self-attention.")
    language_self_attention: bool = Field(default=True, description="Give the decoder's blocks masked self-attention.")

    @model_validator(mode="after")
    def _heads_share_the_features(self) -> Self:
        if self.features % self.heads:
            raise ValueError(f"features ({self.features}) must be a multiple of heads ({self.heads})")
        return self


class Cache(NamedTuple):
    keys_values: Tensor  # of the characters so far, with room to spare
    position: Tensor  # (1,): where those of the present character go
    is_filled: Tensor  # (1, room): true up to there


class Attention(nn.Module):
    """Multi-head attention. Keys and values are made apart, so that decoding can keep them."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.norm = nn.LayerNorm(config.features)
        self.query = nn.Linear(config.features, config.features)
        self.key_value = nn.Linear(config.features, 2 * config.features, bias=False)
        self.output = nn.Linear(config.features, config.features)
        self.dropout = Dropout(config.dropout)

    def keys_values(self, sources: Tensor) -> Tensor:
        """Return (batch, 2, heads, length, features of a head)."""
        return self.key_value(sources).unflatten(2, (2, self.heads, -1)).permute(0, 2, 3, 1, 4)

    def forward(self, inputs: Tensor, keys_values: Tensor, prior: Tensor, looks: list[Tensor] | None = None) -> Tensor:
        """Attend to another sequence."""
        queries, (keys, values) = self._queries(self.norm(inputs)), keys_values.unbind(1)
        if looks is not None:  # the fused kernel never forms the weights
            looks.append((queries @ keys.mT / keys.shape[3] ** 0.5 + prior[:, None]).softmax(3).mean(1))
        return inputs + self._merge(_attend(queries, keys, values, prior[:, None]))

    def within(self, inputs: Tensor, inside: Tensor | None = None, cache: Cache | None = None) -> Tensor:
        """Attend to the inputs that are `inside`, or else to those so far. With a cache there is one input."""
        normed = self.norm(inputs)
        keys_values, mask = self.keys_values(normed), None if inside is None else inside[:, None, None]
        if cache is not None:
            keys_values, mask = cache.keys_values.index_copy_(3, cache.position, keys_values), cache.is_filled
        keys, values = keys_values.unbind(1)
        return inputs + self._merge(_attend(self._queries(normed), keys, values, mask, is_causal=mask is None))

    @torch.no_grad()
    def start_diagonal(self, pace: float) -> None:
        """Initialise half of each head so that character n looks near frame `pace` * (n + 1). Training may undo that.

        The temporal encoding's frequencies form a geometric series. So a query that takes one sinusoid of the text, and
        a key that takes a slower one of the image, agree best where the positions are in the ratio of the two.
        """
        features = self.query.in_features
        size, per_octave = features // self.heads, features / 2 / math.log2(LONGEST_WAVE)
        waves = size // 4
        fastest, slowest = (-math.log2(wave) * per_octave for wave in START_WAVES)
        ranks = torch.linspace(fastest, slowest, waves).round().long()
        gain = math.sqrt(START_SHARPNESS * size**0.5 / max(waves, 1))
        for head, own_pace in enumerate((pace * torch.logspace(*START_PACES, self.heads, 2)).tolist()):
            slower = ranks + round(math.log2(own_pace) * per_octave)
            self.query.weight[head * size :][: 2 * waves] = gain * _picking_waves(ranks, features, ahead=1)
            self.key_value.weight[head * size :][: 2 * waves] = gain * _picking_waves(slower, features, ahead=0)

    def _queries(self, normed: Tensor) -> Tensor:
        return self.query(normed).unflatten(2, (self.heads, -1)).transpose(1, 2)

    def _merge(self, heads: Tensor) -> Tensor:
        return self.dropout(self.output(heads.transpose(1, 2).flatten(2)))


class FeedForward(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.features)
        self.expand = nn.Linear(config.features, config.hidden)
        self.project = nn.Linear(config.hidden, config.features)
        self.dropout = Dropout(config.dropout)

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + self.dropout(self.project(self.expand(self.norm(inputs)).relu()))


class EncoderBlock(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.visual = Attention(config) if config.visual_self_attention else None
        self.feed_forward = FeedForward(config)

    def forward(self, frames: Tensor, inside: Tensor) -> Tensor:
        return self.feed_forward(self.visual.within(frames, inside) if self.visual else frames)


class DecoderBlock(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.language = Attention(config) if config.language_self_attention else None
        self.mutual = Attention(config)
        self.feed_forward = FeedForward(config)

    def forward(
        self,
        characters: Tensor,
        keys_values: Tensor,
        prior: Tensor,
        cache: Cache | None = None,
        looks: list[Tensor] | None = None,
    ) -> Tensor:
        """Take and return (readings, length, features)."""
        if self.language:
            characters = self.language.within(characters, cache=cache)
        # A line's readings ask as one sequence of queries, so a beam needs no copies of the memory.
        queries = characters.view(len(keys_values), -1, characters.shape[2])
        return self.feed_forward(self.mutual(queries, keys_values, prior, looks)).view_as(characters)


class Transformer(EncoderDecoder):
    config: TransformerConfig

    def __init__(self, config: TransformerConfig, height: int, alphabet: Alphabet) -> None:
        super().__init__(config, height, alphabet, config.features)
        self.encoder = nn.ModuleList(EncoderBlock(config) for _ in range(config.encoder_blocks))
        self.encoder_norm = nn.LayerNorm(config.features)
        self.decoder = nn.ModuleList(DecoderBlock(config) for _ in range(config.decoder_blocks))
        self.decoder_norm = nn.LayerNorm(config.features)
        if config.monotonic_start:
            nn.init.normal_(self.embedding.weight, std=START_CONTENT)
            if self.frame_norm:
                nn.init.constant_(self.frame_norm.weight, START_CONTENT)
            for block in self.decoder:
                cast(DecoderBlock, block).mutual.start_diagonal(CHARACTER_WIDTH * height / self.cnn.frame_width)

    def encode(self, frames: Tensor, inside: Tensor) -> Tensor:
        frames = self.dropout(self._placed(frames) if self.config.visual_temporal_encoding else frames)
        for block in self.encoder:
            frames = block(frames, inside)
        return self.encoder_norm(frames)

    def memorise(self, frames: Tensor) -> list[Tensor]:
        return [cast(DecoderBlock, block).mutual.keys_values(frames).contiguous() for block in self.decoder]

    def follow(self, tokens: Tensor, memory: list[Tensor], prior: Tensor, looks: list[Tensor] | None = None) -> Tensor:
        characters = self._embed(tokens, 0)
        for block, keys_values in zip(self.decoder, memory, strict=True):
            characters = block(characters, keys_values, prior, looks=looks)
        return self.decoder_norm(characters)

    def with_room(self, state: list[Tensor], position: int, readings: int) -> list[Tensor]:
        """The state is each block's cache of keys and values."""
        config = self.config
        if not position and config.language_self_attention:
            shape = readings, 2, config.heads, 0, config.features // config.heads
            state = [self.output.weight.new_empty(shape) for _ in self.decoder]
        return state if position % CACHE_GROWTH else [F.pad(cache, (0, 0, 0, CACHE_GROWTH)) for cache in state]

    def advance(
        self, tokens: Tensor, position: Tensor, memory: list[Tensor], prior: Tensor, state: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        characters = self._embed(tokens.reshape(-1, 1), position)
        is_filled = torch.arange(state[0].shape[3] if state else 0, device=tokens.device)[None] <= position
        caches = [Cache(keys_values, position, is_filled) for keys_values in state]
        for block, keys_values, cache in zip_longest(self.decoder, memory, caches):
            characters = block(characters, keys_values, prior, cache)
        return self.decoder_norm(characters).view(*tokens.shape, -1), state

    def _embed(self, tokens: Tensor, first: Tensor | int) -> Tensor:
        characters = self.embedding(tokens)
        return self.dropout(self._placed(characters, first) if self.config.text_temporal_encoding else characters)

    def _placed(self, sequences: Tensor, first: Tensor | int = 0) -> Tensor:
        """Add the temporal encoding. It is computed, not stored, so no line is too long for it."""
        lines, length, features = sequences.shape
        positions = first + torch.arange(length, device=sequences.device)[None]
        if self.training and self.config.guidance:
            # Guided attention needs no absolute positions, and what never learns them can read far longer lines.
            positions = positions + torch.randint(-LARGEST_SHIFT, LARGEST_SHIFT, (lines, 1), device=sequences.device)
        angles = positions[..., None] * LONGEST_WAVE ** (
            torch.arange(0, features, 2, device=sequences.device) / -features
        )
        return sequences + torch.stack([angles.sin(), angles.cos()], 3).flatten(2)


def _picking_waves(ranks: Tensor, features: int, ahead: int) -> Tensor:
    """Return the matrix that takes these sines and cosines from a temporal encoding, as they are `ahead` places on."""
    ranks = ranks.clamp(0, features // 2 - 1)
    sines, cosines = torch.eye(features).view(-1, 2, features)[ranks].unbind(1)
    turn = ahead * LONGEST_WAVE ** (-2 * ranks[:, None] / features)
    return torch.cat([sines * turn.cos() + cosines * turn.sin(), cosines * turn.cos() - sines * turn.sin()])


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, is_causal: bool = False) -> Tensor:
    if queries.is_cpu and queries.dtype == torch.bfloat16:  # that kernel takes three times as long as in float32
        with torch.autocast("cpu", enabled=False):
            return _attend(queries.float(), keys.float(), values.float(), mask, is_causal)
    with sdpa_kernel(ATTENTION_KERNELS) if queries.is_cuda else nullcontext():
        return F.scaled_dot_product_attention(queries, keys, values, mask, is_causal=is_causal)
