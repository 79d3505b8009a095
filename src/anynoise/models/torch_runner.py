"""Run a PyTorch network as a model: a file of weights, or the caller's own module."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from anynoise.errors import ModelError
from anynoise.models.describing import describe
from anynoise.models.headers import stored_info
from anynoise.models.info import ModelInfo
from anynoise.models.noise_finder import NoiseFinder
from anynoise.models.published import recognise
from anynoise.models.rebuilding import rebuild
from anynoise.models.weights import read_weights
from anynoise.nn.registry import Architecture


class TorchModel:
    def __init__(self, network: nn.Module, info: ModelInfo) -> None:
        self.network, self.info = network, info

    def find_noise(self, tiles: np.ndarray, threads: int, told: np.ndarray | None = None) -> np.ndarray:
        like = next((weight for weight in self.network.parameters() if weight.is_floating_point()), None)
        image = torch.from_numpy(tiles) if like is None else torch.from_numpy(tiles).to(like)
        with torch.no_grad(), _evaluating(self.network, threads):
            noise: Tensor = NoiseFinder(self.network, self.info)(
                image, None if told is None else torch.tensor(told, device=image.device)
            )
        return noise.float().cpu().contiguous().numpy()


def from_file(path: Path) -> TorchModel:
    info, weights = stored_info(path), read_weights(path)
    if info is not None:
        return TorchModel(rebuild(info.architecture, weights, path), info)
    if (found := recognise(weights)) is None:
        raise ModelError(
            f"{path}: these are not the weights of IDF or DnCNN, nor written by anynoise. "
            "Load them into your network, and pass that to anynoise.denoise(model=...)."
        )
    architecture, weights = found
    if architecture.channels not in (1, 3):
        raise ModelError(f"{path}: this network takes {architecture.channels} channels, not grey or RGB.")
    network = rebuild(vars(architecture), weights, path)
    return TorchModel(network, describe(network, architecture, name=path.stem))


def from_module(module: nn.Module) -> TorchModel:
    """A module may state its `channels`; otherwise its first convolution does, or it gets grey planes."""
    stated = [
        getattr(module, "channels", None),
        *(getattr(part, "in_channels", None) for part in module.modules()),
    ]
    channels = next((count for count in stated if isinstance(count, int)), 1)
    name = type(module).__name__
    if channels not in (1, 3):
        raise ModelError(f"{name} seems to take {channels} channels; set its attribute `channels` to 1 or 3.")
    return TorchModel(module, describe(module, Architecture(name, channels), name=name))


@contextmanager
def _evaluating(network: nn.Module, threads: int) -> Iterator[None]:
    training, before = [part for part in network.modules() if part.training], torch.get_num_threads()
    network.eval()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
        for part in training:
            part.training = True
