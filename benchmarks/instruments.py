"""Score the bundled models on real captures from instruments, beside the best Gaussian blur.

    python -m benchmarks.instruments FOLDER

FOLDER has a subfolder for each instrument, with TIFF files of the same names in noisy/ and clean/.
"""

from pathlib import Path

import numpy as np
import tifffile
from cyclopts import App
from scipy.ndimage import gaussian_filter

import anynoise

app = App(help=__doc__)
MODELS = ("default", "fast")


def gains(noisy: np.ndarray, clean: np.ndarray) -> list[float]:
    """In dB, for the blur that the reference chooses, and then for each model."""
    blurred = min(np.mean((gaussian_filter(noisy, sigma) - clean) ** 2) for sigma in np.geomspace(0.3, 8, 30))
    denoised = [np.mean((anynoise.denoise(noisy, model=model) - clean) ** 2) for model in MODELS]
    return [10 * np.log10(np.mean((noisy - clean) ** 2) / error) for error in (blurred, *denoised)]


@app.default
def main(folder: Path) -> None:
    print(f"| Captures | Images | Best blur | {' | '.join(f'`{model}`' for model in MODELS)} |")
    for instrument in sorted(folder.iterdir()):
        rows = [
            gains(
                *(
                    tifffile.imread(instrument / part / path.name).astype(np.float32)
                    for part in ("noisy", "clean")
                )
            )
            for path in sorted((instrument / "noisy").iterdir())
        ]
        print(
            f"| {instrument.name} | {len(rows)} | {' | '.join(f'{gain:.2f}' for gain in np.mean(rows, 0))} |"
        )


if __name__ == "__main__":
    app()
