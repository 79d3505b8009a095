"""SwinIR (Liang et al., 2021): attention within shifted windows of 8×8 pixels."""

import torch
from torch import Tensor, nn

from anynoise.nn.padding import pad_to_multiple

WINDOW = 8
SHIFT = WINDOW // 2
RGB_MEAN = (0.4488, 0.4371, 0.4040)


class SwinIR(nn.Module):
    """`groups` residual groups of `blocks` transformer blocks.

    The defaults are the WNE paper's size. SwinIR's own paper has ``width=180, groups=6``.
    `drop_path` is the last block's chance of skipping a branch in training; the first block's is 0.
    """

    mean: Tensor

    def __init__(
        self,
        channels: int = 1,
        width: int = 60,
        groups: int = 4,
        blocks: int = 6,
        heads: int = 6,
        drop_path: float = 0.1,
    ) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"width ({width}) must be a multiple of heads ({heads})")
        chances = torch.linspace(0, drop_path, groups * blocks, device="cpu").view(groups, blocks).tolist()
        self.head = nn.Conv2d(channels, width, 3, padding=1)
        self.head_norm = nn.LayerNorm(width)
        self.groups = nn.Sequential(*(_Group(width, heads, row) for row in chances))
        self.body_norm = nn.LayerNorm(width)
        self.body = nn.Conv2d(width, width, 3, padding=1)
        self.tail = nn.Conv2d(width, channels, 3, padding=1)
        mean = torch.tensor(RGB_MEAN if channels == 3 else (0.0,))
        self.register_buffer("mean", mean.view(1, -1, 1, 1), persistent=False)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.trunc_normal_(layer.weight, std=0.02)
                nn.init.zeros_(layer.bias)
        # A block widens the reach by half a window; a group's first block and its convolution by a whole one.
        self.reach = groups * (SHIFT * blocks + WINDOW) + WINDOW
        self.alignment, self.bytes_per_pixel = WINDOW, 64 * width + 1024 * heads

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[-2:]
        shallow = self.head(pad_to_multiple(image, WINDOW) - self.mean)
        tokens = self.body_norm(self.groups(self.head_norm(shallow.permute(0, 2, 3, 1))))
        return image + self.tail(self.body(tokens.permute(0, 3, 1, 2)) + shallow)[..., :height, :width]


class _Group(nn.Module):
    def __init__(self, width: int, heads: int, drop_chances: list[float]) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            *(_Block(width, heads, index % 2 == 1, chance) for index, chance in enumerate(drop_chances))
        )
        self.mix = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.mix(self.blocks(tokens).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class _Block(nn.Module):
    """Works on tokens of shape (batch, height, width, features)."""

    def __init__(self, width: int, heads: int, shifted: bool, drop_chance: float) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = _WindowAttention(width, heads, shifted)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.drop_chance = drop_chance

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self._dropped(self.attention(self.attention_norm(tokens)))
        return tokens + self._dropped(self.mlp(self.mlp_norm(tokens)))

    def _dropped(self, branch: Tensor) -> Tensor:
        if not self.training or self.drop_chance == 0:
            return branch
        kept = 1 - self.drop_chance
        return branch * (branch.new_empty(branch.shape[0], 1, 1, 1).bernoulli_(kept) / kept)


class _WindowAttention(nn.Module):
    offset_index: Tensor

    def __init__(self, width: int, heads: int, shifted: bool) -> None:
        super().__init__()
        self.heads, self.shifted = heads, shifted
        self.qkv = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)
        span = 2 * WINDOW - 1
        self.offset_bias = nn.Parameter(nn.init.trunc_normal_(torch.empty(span**2, heads), std=0.02))
        place = (span * torch.arange(WINDOW)[:, None] + torch.arange(WINDOW)).flatten()
        index = place[:, None] - place + span**2 // 2
        self.register_buffer("offset_index", index.flatten(), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        batch, height, width, features = tokens.shape
        if self.shifted:
            tokens = tokens.roll((-SHIFT, -SHIFT), dims=(1, 2))
        qkv = self.qkv(_to_windows(tokens)).unflatten(-1, (3, self.heads, -1))
        query, key, value = qkv.permute(3, 0, 1, 4, 2, 5).unbind(0)  # batch, window, head, pixel, feature
        bias = self.offset_bias.index_select(0, self.offset_index).T.reshape(-1, WINDOW**2, WINDOW**2)
        if self.shifted:
            bias = bias + _seam_penalty(height, width, tokens.device)
        logits = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)
        mixed = (logits + bias.to(logits.dtype)).softmax(-1, dtype=logits.dtype) @ value
        windows = self.project(mixed.transpose(2, 3).flatten(-2))
        grid = windows.view(batch, height // WINDOW, width // WINDOW, WINDOW, WINDOW, features)
        tokens = grid.transpose(2, 3).reshape(batch, height, width, features)
        return tokens.roll((SHIFT, SHIFT), dims=(1, 2)) if self.shifted else tokens


def _to_windows(tokens: Tensor) -> Tensor:
    batch, height, width, features = tokens.shape
    grid = tokens.reshape(batch, height // WINDOW, WINDOW, width // WINDOW, WINDOW, features)
    return grid.transpose(2, 3).reshape(batch, -1, WINDOW**2, features)


def _seam_penalty(height: int, width: int, device: torch.device) -> Tensor:
    """−100 between pixels from opposite edges, which only the roll made neighbours."""
    wrapped_rows = torch.arange(height, device=device) >= height - SHIFT
    wrapped_columns = torch.arange(width, device=device) >= width - SHIFT
    region = _to_windows((2 * wrapped_rows[:, None] + wrapped_columns)[None, :, :, None])[0]
    return (region != region.transpose(1, 2))[:, None] * -100.0
