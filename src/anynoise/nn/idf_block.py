"""One pass of IDF: predict a kernel for each pixel and apply it, to a whole batch or tile by tile.

The attribute names are the keys of the published weights.
"""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from anynoise.nn.padding import pad_reflect

EPSILON = 1e-4
CHANNELS = 3
CONVOLUTIONS = 3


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
        features = self.feature_extractor(_channels_last(image / _rms(image)))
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
        # Zero rows fill up the outputs to a multiple of 16, for which convolutions are faster.
        predictor = functional.pad(self.kernel_predictor.weight, (0, 0, 0, 0, 0, 0, 0, -taps % 16))
        of_features, of_correlation = predictor[:, : self.width] * gains, predictor[:, self.width :]
        total, centre = image.new_empty(2, height, width)
        squares = []

        for (rows, seen_rows, own_rows), (columns, seen_columns, own_columns) in product(
            _spans(height, tile), _spans(width, tile)
        ):
            own = (..., own_rows, own_columns)
            features = self.feature_extractor(_channels_last(scaled[..., seen_rows, seen_columns]))
            pixels = padded[:, seen_rows.start :, seen_columns.start :]
            pixels = pixels[:, : features.shape[2] + 2 * reach, : features.shape[3] + 2 * reach]
            standard = self._shifted(_standardize(pixels[None])[0], dilation)
            correlation = torch.stack([(shifted * standard[taps // 2]).sum(0) for shifted in standard])

            logits = functional.conv2d(features, of_features, padding=1)
            logits += functional.conv2d(_channels_last(correlation[None]), of_correlation, padding=1)
            weights = logits[0, :taps][own].contiguous().abs_().pow_(self.power)
            total[rows, columns], centre[rows, columns] = weights.sum(0), weights[taps // 2]
            for weight, neighbour in zip(weights, self._shifted(pixels, dilation), strict=True):
                out[:, rows, columns].addcmul_(neighbour[own], weight)

            by_feature = features.square_()[0][own].permute(1, 2, 0).sum((0, 1))
            squares.append(by_feature @ gains.flatten().square() + correlation[own].square().sum())

        rms = (torch.stack(squares).sum() / ((self.width + taps) * height * width)).sqrt() + EPSILON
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


def _channels_last(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)


def _spans(length: int, tile: int) -> Iterator[tuple[slice, slice, slice]]:
    """Along one axis: each tile, the window that it depends on, and the tile's place in that window."""
    for start in range(0, length, tile):
        stop, first = min(start + tile, length), max(start - CONVOLUTIONS, 0)
        yield (
            slice(start, stop),
            slice(first, min(stop + CONVOLUTIONS, length)),
            slice(start - first, stop - first),
        )
