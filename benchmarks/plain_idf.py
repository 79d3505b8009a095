"""IDF written the plain way, with `unfold`: the peer in the benchmark, and the oracle in the tests."""

import torch
from torch import Tensor
from torch.nn import functional

from anynoise.nn.idf import IDF


def plain_idf(network: IDF, image: Tensor) -> Tensor:
    """Every iteration of `network` on an RGB batch, sharing only its layers and constants."""
    block, size = network.block, network.block.kernel_size
    batch, channels, height, width = image.shape
    current, change = (image - network.mean) / network.scale, None
    for number in range(1, network.iterations + 1):
        dilation, mode = (2, "reflect") if number % 2 else (1, "constant")
        padded = functional.pad(current, [dilation * (size // 2)] * 4, mode=mode)
        neighbours = functional.unfold(padded, size, dilation=dilation).view(
            batch, channels, -1, height, width
        )

        centred = neighbours - neighbours.mean(1, keepdim=True)
        standard = centred / (neighbours.std(1, keepdim=True) + 1e-4)
        correlation = (standard * standard[:, :, size**2 // 2, None]).sum(1).detach()

        features = block.feature_extractor(rms(current))
        if change is not None:
            statistics = torch.cat([change.mean((2, 3), keepdim=True), change.std((2, 3), keepdim=True)], 1)
            features = features * block.gca.attention(rms(block.gca.conv(statistics)))

        weights = block.kernel_predictor(rms(torch.cat([features, correlation], 1))).abs() ** block.power
        kernels = weights / (weights.sum(1, keepdim=True) + 1e-4)
        filtered = (neighbours * kernels[:, None]).sum(2)
        current, change = filtered, current - filtered
    return current * network.scale + network.mean


def rms(values: Tensor) -> Tensor:
    return values / (values.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-4)
