"""Score models on patches of the blind mix from held-out pictures, to choose between training runs.

    python -m benchmarks.held_out PICTURES MODEL [MODEL ...] [--patches 300]

A figure is the mean gain in dB over noisy patches of 128 × 128, each capped at 20 so that the flat ones
cannot carry it. `told` gives the same patches their noise,
and `lookalikes` also adds the textures and lattices that look like it.
"""

from pathlib import Path

import numpy as np
import torch
from cyclopts import App

from anynoise.models import Model, load_model
from anynoise.training.draws import Draws
from anynoise.training.objectives import patch_psnr
from anynoise.training.pictures import Pictures, find_pictures, hold_out
from anynoise.training.recipe import Data
from anynoise.training.synthesis.blind import SCALES, blind_pairs
from anynoise.training.synthesis.telling import tell, with_lookalikes

app = App(help=__doc__)


def gain(model: Model, noisy: torch.Tensor, target: torch.Tensor, told: np.ndarray | None = None) -> float:
    tiles = noisy.expand(-1, model.info.channels, -1, -1).contiguous().numpy()
    threads, starts = torch.get_num_threads(), range(0, len(tiles), 4)
    parts = [
        model.find_noise(tiles[n : n + 4], threads, None if told is None else told[n : n + 4]) for n in starts
    ]
    noise = torch.from_numpy(np.concatenate(parts))
    result = noisy - (noise.mean(1, keepdim=True) if noisy.shape[1] == 1 else noise)
    before = patch_psnr(noisy, target)
    return float((patch_psnr(result, target) - before)[before < 60].clamp_max(20).mean())


@app.default
def main(pictures: Path, /, *models: str, patches: int = 300) -> None:
    cpu = torch.device("cpu")
    held = Pictures(hold_out(find_pictures(pictures), Data.validation_share)[1], cpu, SCALES)
    for kind, channels in (("grey", 1), ("colour", 3)):
        draws, every = Draws([7], cpu), torch.ones(patches, 1, 1, 1, dtype=torch.bool)
        pairs = blind_pairs(held, patches, 128, channels, channels == 1, draws)
        told, lookalikes = tell(*pairs, every, draws).numpy(), with_lookalikes(*pairs, every, draws)
        for name in models:
            if (model := load_model(name)).info.channels >= channels:
                line = f"{kind:7}{Path(name).stem:20} blind {gain(model, *pairs):.2f}"
                if model.info.told:
                    line += f"  told {gain(model, *pairs, told):.2f}"
                    line += f"  lookalikes {gain(model, *lookalikes, told):.2f}"
                print(line, flush=True)


if __name__ == "__main__":
    app()
