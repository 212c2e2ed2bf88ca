"""A small CTC network: 2-D convolutions find strokes, then 1-D blocks mix them along the line."""

from typing import Literal, Self, TypeVar

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from recognizer.alphabet import Alphabet
from recognizer.data.batch import Images
from recognizer.limits import OptionalDepth, Reach, Width
from recognizer.models.ctc import FRAME_WIDTH, CtcRecognizer, frames_on_device
from recognizer.models.quick_layers import Depthwise, Dropout, Linear
from synthgen.settings import Settings

Network = TypeVar("Network", bound=nn.Module)

STRIDES = ((2, 2), (2, 2), (2, 1))  # of the three stages; their widths multiply to the width of a frame


class CompactEncoderConfig(Settings):
    channels: tuple[Width, Width, Width] = Field(
        default=(16, 48, 96), description="Channels in each of the three convolutional stages."
    )
    depths: tuple[OptionalDepth, OptionalDepth, OptionalDepth] = Field(
        default=(0, 1, 0), description="Residual layers in each of the three convolutional stages."
    )
    features: Width = Field(default=160, description="Features of each frame, which is four pixels of a line's width.")
    mixers: OptionalDepth = Field(
        default=3, description="Blocks that mix frames along the line, after the convolutions."
    )
    reach: Reach = Field(default=3, description="Frames that each mixing block sees on either side.")
    expansion: int = Field(
        default=2, ge=1, le=16, description="Width of a mixing block's hidden layer, as a multiple of `features`."
    )
    summary: int = Field(
        default=0, ge=0, le=4096, description="Features in each mixing block's summary of the whole line. 0 has none."
    )
    dropout: float = Field(default=0.0, ge=0, lt=1, description="Dropout rate on each mixing block's output.")


class CompactConfig(CompactEncoderConfig):
    architecture: Literal["compact"] = Field(default="compact", description="Selects the compact CTC network.")


class Convolution(nn.Module):
    """A convolution and its batch norm, which are folded into one for reading."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.convolution = convolution
        self.norm: nn.Module = nn.BatchNorm2d(convolution.out_channels)

    def forward(self, maps: Tensor, inside: Tensor | None = None) -> Tensor:
        if inside is not None:
            # Beyond a line's end the convolution must see zeros, as it would if the line were alone.
            maps = maps * inside.to(maps.dtype).repeat_interleave(maps.shape[3] // inside.shape[3], dim=3)
        convolution, norm = self.convolution, self.norm
        if self.training and not norm.training and convolution.groups == 1:
            assert isinstance(norm, nn.BatchNorm2d) and norm.running_mean is not None and norm.running_var is not None
            # A frozen norm only scales and shifts, which is far less work on the weights than on the maps.
            gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight, bias = convolution.weight * gain.view(-1, 1, 1, 1), norm.bias - gain * norm.running_mean
            return F.conv2d(maps, weight, bias, convolution.stride, convolution.padding)
        return norm(convolution(maps))

    def fold(self) -> None:
        if isinstance(self.norm, nn.BatchNorm2d):
            self.convolution, self.norm = fuse_conv_bn_eval(self.convolution, self.norm), nn.Identity()


class Shrink(Convolution):
    def __init__(self, inputs: int, outputs: int, stride: tuple[int, int]) -> None:
        super().__init__(nn.Conv2d(inputs, outputs, 4 if inputs == 1 else 3, stride, padding=1, bias=False))

    def forward(self, maps: Tensor, inside: Tensor | None = None) -> Tensor:
        return super().forward(maps, inside).relu_()


class Residual(Convolution):
    def __init__(self, channels: int) -> None:
        super().__init__(nn.Conv2d(channels, channels, 3, padding=1, bias=False))

    def forward(self, maps: Tensor, inside: Tensor | None = None) -> Tensor:
        return maps + super().forward(maps, inside).relu_()


class LineSummary(nn.Module):
    """Scales and shifts each feature by what the whole line is like, so that a letter is read in view of its hand."""

    def __init__(self, features: int, size: int) -> None:
        super().__init__()
        self.summarise, self.steer = nn.Linear(features, size), nn.Linear(size, 2 * features)
        for weight in self.steer.parameters():  # so that it can join a trained network without changing it
            nn.init.zeros_(weight)

    def forward(self, frames: Tensor, inside: Tensor | None) -> Tensor:
        if inside is None:
            mean = frames.mean(1, keepdim=True)
        else:
            weights = inside[:, 0].to(frames.dtype)
            mean = weights @ frames / weights.sum(2, keepdim=True)
        scale, shift = self.steer(self.summarise(mean).relu()).chunk(2, dim=2)
        return torch.addcmul(shift, frames, 1 + scale.tanh())


class Mixer(nn.Module):
    """Each feature looks along the line, then an MLP combines the features of each frame."""

    def __init__(self, config: CompactEncoderConfig) -> None:
        super().__init__()
        size = config.features
        self.along = Convolution(Depthwise(size, config.reach))
        self.summary = LineSummary(size, config.summary) if config.summary else None
        self.expand = Linear(size, config.expansion * size)
        self.project = Linear(config.expansion * size, size)
        self.dropout = Dropout(config.dropout)

    def forward(self, frames: Tensor, inside: Tensor | None) -> Tensor:
        context = _as_frames(self.along(_as_maps(frames), inside))
        if self.summary:
            context = self.summary(context, inside)
        return frames + self.dropout(self.project(self.expand(context).relu()))


class CompactEncoder(nn.Module):
    """The compact model without its output layer. The small attention models start with it too."""

    frame_width = FRAME_WIDTH

    def __init__(self, config: CompactEncoderConfig, height: int) -> None:
        super().__init__()
        self.features = config.features
        self.encoder = nn.ModuleList()
        inputs = 1
        for channels, depth, stride in zip(config.channels, config.depths, STRIDES, strict=True):
            self.encoder.extend([Shrink(inputs, channels, stride), *(Residual(channels) for _ in range(depth))])
            inputs, height = channels, height // 2
        self.collapse = Linear(inputs * height, config.features, bias=False)
        self.collapse_norm = nn.BatchNorm2d(config.features)
        self.mixers = nn.ModuleList(Mixer(config) for _ in range(config.mixers))
        self.output_norm = nn.LayerNorm(config.features)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Images) -> Tensor:
        # Training batches hold lines of nearly one width, so their padding passes for a margin and needs no mask.
        # A traced graph reads one line at a time, with no padding.
        inside = None if self.training or torch.jit.is_tracing() else inside_lines(images)
        maps = images.pixels
        for layer in self.encoder:
            maps = layer(maps, inside)
        frames = self.collapse(maps.permute(0, 3, 2, 1).flatten(2))  # (batch, frames, features)
        frames = _as_frames(self.collapse_norm(_as_maps(frames)))
        for mixer in self.mixers:
            frames = mixer(frames, inside)
        return self.output_norm(frames)


class Compact(CompactEncoder, CtcRecognizer):
    is_traceable = True

    def __init__(self, config: CompactConfig, height: int, alphabet: Alphabet) -> None:
        super().__init__(config, height)
        self.alphabet = alphabet
        self.output = Linear(config.features, 1 + len(alphabet.symbols))

    def forward(self, images: Images) -> Tensor:
        return self.output(super().forward(images))

    def hidden_matrices(self) -> list[nn.Parameter]:
        matrices = [weight for weight in self.parameters() if weight.ndim > 1 and weight.shape[1] > 1]
        return [weight for weight in matrices if weight is not self.output.weight]

    def optional_weights(self) -> set[str]:
        return {name for name in self.state_dict() if ".summary." in name}

    def for_reading(self) -> Self:
        return fold_norms(super().for_reading())


def fold_norms(network: Network) -> Network:
    for module in list(network.modules()):
        if isinstance(module, Convolution):
            module.fold()
    return network


def inside_lines(images: Images, frame_width: int = FRAME_WIDTH) -> Tensor:
    """Return (batch, 1, 1, frames): True within each line and False in its padding."""
    pixels = images.pixels
    ends = frames_on_device(images, frame_width)
    return torch.arange(pixels.shape[3] // frame_width, device=pixels.device) < ends.view(-1, 1, 1, 1)


def _as_maps(frames: Tensor) -> Tensor:
    """View (batch, frames, features) as channels-last maps of height 1, for which the fast kernels are written."""
    return frames[:, None].permute(0, 3, 1, 2)


def _as_frames(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).squeeze(1)
