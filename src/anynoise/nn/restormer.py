"""Restormer (Zamir et al., 2022): a U-Net of transformer blocks that attend between channels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from anynoise.nn.padding import pad_to_multiple


class Restormer(nn.Module):
    """One level for each entry of `blocks` and `heads`, the width doubling at each.

    The defaults are the published size. Every output pixel depends on the whole image, so tiles of it
    can only be blended.
    """

    def __init__(
        self,
        channels: int = 3,
        width: int = 48,
        blocks: Sequence[int] = (4, 6, 6, 8),
        heads: Sequence[int] = (1, 2, 4, 8),
        refinement: int = 4,
    ) -> None:
        super().__init__()
        if len(blocks) != len(heads) or len(blocks) < 2:
            raise ValueError("blocks and heads must each have one entry a level, for at least two levels")
        widths = [width << level for level in range(len(blocks))]
        if width % 2 or any(features % count for features, count in zip(widths, heads, strict=True)):
            raise ValueError(f"width ({width}) must be even, and each level's a multiple of its heads")
        self.head = _convolution(channels, width, 3)
        self.encoders = nn.ModuleList(map(_stage, widths, heads, blocks))
        self.downs = nn.ModuleList(
            nn.Sequential(_convolution(w, w // 2, 3), nn.PixelUnshuffle(2)) for w in widths[:-1]
        )
        self.ups = nn.ModuleList(
            nn.Sequential(_convolution(w, 2 * w, 3), nn.PixelShuffle(2)) for w in widths[1:]
        )
        # The top level keeps the doubled width that its skip connection brings.
        self.merges = nn.ModuleList([nn.Identity(), *(_convolution(2 * w, w, 1) for w in widths[1:-1])])
        self.decoders = nn.ModuleList(map(_stage, [2 * width, *widths[1:-1]], heads, blocks))
        self.refinement = _stage(2 * width, heads[0], refinement)
        self.tail = _convolution(2 * width, channels, 3)
        self.alignment, self.bytes_per_pixel = 2 ** len(self.downs), 160 * width

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[-2:]
        features = self.head(pad_to_multiple(image, self.alignment))
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=False):
            skips.append(encoder(features))
            features = down(skips[-1])
        features = self.encoders[-1](features)
        for level in reversed(range(len(skips))):
            joined = torch.cat([self.ups[level](features), skips.pop()], dim=1)
            features = self.decoders[level](self.merges[level](joined))
        return image + self.tail(self.refinement(features))[..., :height, :width]


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        hidden = int(2.66 * width)
        self.attention_gain = nn.Parameter(torch.ones(width))
        self.qkv = _expand_and_mix(width, 3 * width)
        self.temperature = nn.Parameter(torch.ones(heads))
        self.attention_out = _convolution(width, width, 1)
        self.feed_gain = nn.Parameter(torch.ones(width))
        self.feed_in = _expand_and_mix(width, 2 * hidden)
        self.feed_out = _convolution(hidden, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        features = features + self._attend(_uncentred_norm(features, self.attention_gain))
        gate, value = self.feed_in(_uncentred_norm(features, self.feed_gain)).chunk(2, dim=1)
        return features + self.feed_out(functional.gelu(gate) * value)

    def _attend(self, features: Tensor) -> Tensor:
        qkv = self.qkv(features).flatten(2).unflatten(1, (3, len(self.temperature), -1))
        query, key, value = qkv.unbind(1)  # batch, head, channel, pixel
        likeness = functional.normalize(query, dim=-1) @ functional.normalize(key, dim=-1).transpose(-1, -2)
        mixed = (likeness * self.temperature[:, None, None]).softmax(-1) @ value
        return self.attention_out(mixed.reshape(features.shape))


def _uncentred_norm(features: Tensor, gain: Tensor) -> Tensor:
    variance = (features - features.mean(1, keepdim=True)).square().mean(1, keepdim=True)
    return features * torch.rsqrt(variance + 1e-5) * gain[:, None, None]


def _stage(width: int, heads: int, blocks: int) -> nn.Sequential:
    return nn.Sequential(*(_Block(width, heads) for _ in range(blocks)))


def _expand_and_mix(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(_convolution(inputs, outputs, 1), _convolution(outputs, outputs, 3, groups=outputs))


def _convolution(inputs: int, outputs: int, size: int, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False)
