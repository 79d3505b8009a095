"""Noise2Void (Krull, Buchholz and Jug, CVPR 2019) for grey images, sized for a short run on one core.

The published network is twice as wide, and hides 0.2% of the pixels, which takes many more steps. It also
has batch normalisation, which with batches as small as these did worse than a linear filter.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

STEPS, BATCH, PATCH, WIDTH, RATE = 3000, 4, 48, 16, 3e-3
HIDDEN_SHARE, RADIUS = 0.05, 5


def _pair_of_layers(before: int, within: int, after: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(before, within, 3, padding=1), nn.ReLU(), nn.Conv2d(within, after, 3, padding=1), nn.ReLU()
    )


class UNet(nn.Module):
    def __init__(self, width: int = WIDTH) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [_pair_of_layers(1, width, width), _pair_of_layers(width, 2 * width, 2 * width)]
        )
        self.bottom = _pair_of_layers(2 * width, 4 * width, 2 * width)
        self.up = nn.ModuleList(
            [_pair_of_layers(4 * width, 2 * width, width), _pair_of_layers(2 * width, width, width)]
        )
        self.last = nn.Conv2d(width, 1, 1)

    def forward(self, features: Tensor) -> Tensor:
        skipped = []
        for layers in self.down:
            skipped.append(layers(features))
            features = functional.max_pool2d(skipped[-1], 2)
        features = self.bottom(features)
        for layers in self.up:
            features = layers(torch.cat([functional.interpolate(features, scale_factor=2), skipped.pop()], 1))
        return self.last(features)


def hide(patches: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The patches with some pixels replaced by a random neighbour, and where those are."""
    hidden = rng.random(patches.shape) < HIDDEN_SHARE
    patch, *place = np.nonzero(hidden)
    near = np.clip(place + rng.integers(-RADIUS, RADIUS + 1, np.shape(place)), 0, patches.shape[1] - 1)
    shown = patches.copy()
    shown[hidden] = patches[patch, *near]
    return shown, hidden


def _patch(images: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    image = images[rng.integers(len(images))]
    top, left = rng.integers(np.array(image.shape) - PATCH + 1)
    return np.rot90(image[top : top + PATCH, left : left + PATCH], rng.integers(4))[:: rng.choice([-1, 1])]


def train_and_denoise(noisy: list[np.ndarray], steps: int = STEPS) -> list[np.ndarray]:
    """One network for all the images, whose sides are multiples of 4."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    images = [(y - y.mean()) / y.std() for y in noisy]
    network = UNet().to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        patches = np.stack([_patch(images, rng) for _ in range(BATCH)])
        shown, hidden = map(torch.from_numpy, hide(patches, rng))
        loss = functional.mse_loss(network(shown[:, None])[:, 0][hidden], torch.from_numpy(patches)[hidden])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        results = [network.eval()(torch.from_numpy(image)[None, None])[0, 0].numpy() for image in images]
    return [result * y.std() + y.mean() for result, y in zip(results, noisy, strict=True)]
