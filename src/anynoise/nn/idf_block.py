"""One pass of IDF: predict a kernel for each pixel and apply it, to a whole batch or tile by tile.

The attribute names are the keys of the published weights.
"""

from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from anynoise.nn.padding import pad_reflect

EPSILON = 1e-4
CHANNELS = 3


class FilterBlock(nn.Module):
    def __init__(self, width: int, kernel_size: int, power: float) -> None:
        super().__init__()
        self.width, self.kernel_size, self.power = width, kernel_size, power
        taps = kernel_size**2
        self.feature_extractor = nn.Sequential(
            nn.Conv2d(CHANNELS, width, 3, padding=1, bias=False),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.ReLU(inplace=True),
        )
        self.gca = _GlobalStatistics(width)
        self.kernel_predictor = nn.Conv2d(width + taps, taps, 3, padding=1, bias=False)

    def forward(self, image: Tensor, change: Tensor | None, dilation: int) -> tuple[Tensor, Tensor]:
        """The filtered batch and its kernels. `change` is the last pass's input minus its output."""
        neighbours = self._unfold(image, dilation)
        with torch.no_grad():
            standard = _standardize(image.detach())
            correlation = (self._unfold(standard, dilation) * standard[:, :, None]).sum(1)
        features = self.feature_extractor((image / _rms(image)).contiguous(memory_format=torch.channels_last))
        if change is not None:
            features = features * self.gca(change).to(features.dtype)
        # Convolving the two parts apart, and dividing afterwards, saves two copies of the features.
        of_features, of_correlation = self.kernel_predictor.weight.split([self.width, self.kernel_size**2], 1)
        logits = functional.conv2d(correlation, of_correlation, padding=1).to(image.dtype)
        logits = logits + functional.conv2d(features, of_features, padding=1)
        weights = (logits / _rms(features, correlation)).abs() ** self.power
        kernels = weights / (weights.sum(1, keepdim=True) + EPSILON)
        return (neighbours * kernels[:, None]).sum(2), kernels

    @torch.no_grad()
    def in_tiles(
        self, images: Tensor, change: Tensor | None, dilation: int, tile: int
    ) -> tuple[Tensor, Tensor]:
        """What `forward` filters, and each image's mean centre weight, with only a tile's features alive."""
        if tile < 1:
            raise ValueError(f"tile must be at least 1, not {tile}")
        gains = images.new_ones(len(images), self.width, 1, 1) if change is None else self.gca(change)
        filtered = torch.zeros_like(images, memory_format=torch.contiguous_format)
        centre_weights = [
            self._filter_in_tiles(*parts, dilation, tile)
            for parts in zip(images, gains, filtered, strict=True)
        ]
        return filtered, torch.stack(centre_weights)

    def _filter_in_tiles(self, image: Tensor, gains: Tensor, out: Tensor, dilation: int, tile: int) -> Tensor:
        # The features' image-wide rms is known only after the last tile. It scales every weight alike, so
        # the sums are kept unscaled and it enters at the end, through the denominator's epsilon.
        height, width = image.shape[1:]
        taps, reach = self.kernel_size**2, dilation * (self.kernel_size // 2)
        padded = self._pad(image, dilation)
        scaled = (image / _rms(image[None])[0])[None]
        predictor = self.kernel_predictor.weight.clone()
        predictor[:, : self.width] *= gains
        # All nine taps of the predictor as one matrix product: a convolution with so few outputs is slow.
        of_features, of_correlation = predictor.permute(2, 3, 0, 1).flatten(0, 2).split([self.width, taps], 1)
        total, centre = image.new_empty(2, height, width)
        power_sum = image.new_zeros((), dtype=torch.float64 if image.device.type != "mps" else None)

        for top, left in product(range(0, height, tile), range(0, width, tile)):
            rows, columns = slice(top, min(top + tile, height)), slice(left, min(left + tile, width))
            near_rows, near_columns = _grown(rows, 1, height), _grown(columns, 1, width)
            far_rows, far_columns = _grown(rows, 3, height), _grown(columns, 3, width)
            window = scaled[..., far_rows, far_columns].contiguous(memory_format=torch.channels_last)
            features = self.feature_extractor(window)[0].permute(1, 2, 0)
            votes = (of_features @ features.flatten(0, 1).T).unflatten(1, features.shape[:2])
            votes = votes[:, _within(near_rows, far_rows), _within(near_columns, far_columns)]

            pixels = padded[:, near_rows.start :, near_columns.start :]
            pixels = pixels[:, : votes.shape[1] + 2 * reach, : votes.shape[2] + 2 * reach]
            standard = self._shifted(_standardize(pixels[None])[0], dilation)
            correlation = torch.stack([(shifted * standard[taps // 2]).sum(0) for shifted in standard])
            inner = (slice(None), _within(rows, near_rows), _within(columns, near_columns))
            votes = votes + (of_correlation @ correlation.flatten(1)).view(votes.shape)
            logits = _gather_votes(votes, inner[1], inner[2])

            own = features[_within(rows, far_rows), _within(columns, far_columns)]
            power_sum += (
                own.square().sum((0, 1)) @ gains.flatten().square() + correlation[inner].square().sum()
            )
            weights = logits.abs_().pow_(self.power)
            total[rows, columns], centre[rows, columns] = weights.sum(0), weights[taps // 2]
            for weight, neighbour in zip(weights, self._shifted(pixels, dilation), strict=True):
                out[:, rows, columns].addcmul_(neighbour[inner], weight)

        rms = (power_sum / ((self.width + taps) * height * width)).sqrt() + EPSILON
        total += EPSILON * rms**self.power
        out /= total
        return centre.div_(total).mean()

    def _pad(self, image: Tensor, dilation: int) -> Tensor:
        margins = 4 * (dilation * (self.kernel_size // 2),)
        return pad_reflect(image, *margins) if dilation > 1 else functional.pad(image, margins)

    def _unfold(self, images: Tensor, dilation: int) -> Tensor:
        """(batch, channel, neighbour, height, width). As one image of many channels it is one GPU launch."""
        padded = self._pad(images, dilation).flatten(0, 1)[None]
        patches = functional.unfold(padded, self.kernel_size, dilation=dilation)
        return patches.view(*images.shape[:2], -1, *images.shape[2:])

    def _shifted(self, padded: Tensor, dilation: int) -> list[Tensor]:
        """The neighbours as views, in row-major order."""
        span = dilation * (self.kernel_size - 1)
        height, width = padded.shape[1] - span, padded.shape[2] - span
        offsets = product(range(0, span + 1, dilation), repeat=2)
        return [padded[:, y : y + height, x : x + width] for y, x in offsets]


class _GlobalStatistics(nn.Module):
    """A gain for each feature, from the mean and deviation of what the last pass removed."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2 * CHANNELS, 2 * CHANNELS, 1, bias=False)
        self.attention = nn.Sequential(
            nn.Conv2d(2 * CHANNELS, width, 1, bias=False),
            nn.ReLU(),
            nn.Conv2d(width, width, 1, bias=False),
            nn.Sigmoid(),
        )

    def forward(self, change: Tensor) -> Tensor:
        mean = change.mean((2, 3), keepdim=True)
        freedom = max(change.shape[2] * change.shape[3] - 1, 1)
        deviation = _root((change - mean).square().sum((2, 3), keepdim=True) / freedom)
        mixed = self.conv(torch.cat([mean, deviation], dim=1))
        return self.attention(mixed / _rms(mixed))


def _rms(*parts: Tensor) -> Tensor:
    """Each image's root mean square over all the parts, as if concatenated, plus epsilon."""
    precise = torch.promote_types(parts[0].dtype, torch.float32)
    first, *others = (part.mul(part).sum((1, 2, 3), keepdim=True, dtype=precise) for part in parts)
    return _root(sum(others, first) / sum(part.shape[1:].numel() for part in parts)) + EPSILON


def _root(square: Tensor) -> Tensor:
    # The floor keeps the gradient finite on a constant image.
    return square.clamp_min(1e-24).sqrt()


def _standardize(images: Tensor) -> Tensor:
    centred = images - images.mean(1, keepdim=True)
    return centred / ((centred.square().sum(1, keepdim=True) / (CHANNELS - 1)).sqrt() + EPSILON)


def _gather_votes(votes: Tensor, rows: slice, columns: slice) -> Tensor:
    """Finish a zero-padded 3×3 convolution, given each tap's product at every pixel."""
    height, width = votes.shape[1:]
    by_tap = votes.unflatten(0, (3, 3, -1))
    logits = by_tap[1, 1, :, rows, columns].clone()
    for dy, dx in product((-1, 0, 1), repeat=2):
        if dy or dx:
            from_rows = slice(max(rows.start + dy, 0), min(rows.stop + dy, height))
            from_columns = slice(max(columns.start + dx, 0), min(columns.stop + dx, width))
            target = logits[:, _within(from_rows, rows, dy), _within(from_columns, columns, dx)]
            target += by_tap[1 + dy, 1 + dx, :, from_rows, from_columns]
    return logits


def _grown(span: slice, margin: int, length: int) -> slice:
    return slice(max(span.start - margin, 0), min(span.stop + margin, length))


def _within(span: slice, outer: slice, shift: int = 0) -> slice:
    """`span`, counted from the start of `outer` moved by `shift`."""
    return slice(span.start - outer.start - shift, span.stop - outer.start - shift)
