"""Diffusion MRI: `across="T"` beside DIPY's MP-PCA and Patch2Self.

    python benchmarks/diffusion.py [DATA]

DATA holds stacks/spine_dwi.nii.gz and its .bval. Needs the `benchmarks` extra.
"""

import time
from collections.abc import Callable
from pathlib import Path

import nibabel
import numpy as np
from cyclopts import App
from dipy.denoise.localpca import mppca
from dipy.denoise.patch2self import patch2self
from scipy.ndimage import gaussian_filter

import anynoise

app = App(help=__doc__)


def ways(b_values: np.ndarray, tz: bool) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    """Each takes and gives (volumes, Z, Y, X)."""

    def ours(**settings: object) -> Callable[[np.ndarray], np.ndarray]:
        return lambda series: anynoise.denoise(series, axes="TZYX", threads=1, **settings)

    return {
        "As it came": lambda series: series,
        "MP-PCA": lambda series: mppca(series.T, patch_radius=2).T,
        "Patch2Self": lambda series: patch2self(series.T.copy(), b_values).T,
        "`--across T`": ours(across="T"),
        **({"`--across TZ`": ours(across="TZ")} if tz else {}),
        "`--across T --rician`": ours(across="T", rician=True),
    }


def phantom(
    shape: tuple[int, ...], gradients: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Winding fibres in isotropic tissue, at b = 1000: the series, and where the fibres are."""

    def field(size: float) -> np.ndarray:
        blurred = gaussian_filter(rng.normal(size=shape), size, mode="wrap")
        return (blurred - blurred.mean()) / blurred.std()

    turn, tilt, white = 1.2 * field(5), 0.5 * field(5), field(2.5) > 0
    fibres = np.stack([np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)])
    along, weighted = np.tensordot(gradients, fibres, 1), gradients.any(1)[:, None, None, None]
    return np.exp(0.1 * field(3) - weighted * np.where(white, 0.35 + 1.2 * along**2, 0.8)), white


def tensors(signals: np.ndarray, gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's fractional anisotropy and main direction, by least squares."""
    design = np.c_[-np.einsum("gi,gj->gij", gradients, gradients).reshape(-1, 9), np.ones(len(gradients))]
    fitted = (np.linalg.pinv(design) @ np.log(signals.clip(1e-3)))[:9].T.reshape(-1, 3, 3)
    values, vectors = np.linalg.eigh(fitted)
    return np.sqrt(4.5 * values.var(1) / (values**2).sum(1)), vectors[..., -1]


def contrast(before: np.ndarray, after: np.ndarray) -> float:
    """What is kept of the leading contrast between the volumes, in the brightest 3% of the voxels."""
    bright = before.mean(0) > np.quantile(before.mean(0), 0.97)
    before, after = (series[:, bright] - series[:, bright].mean(0) for series in (before, after))
    leading = np.linalg.svd(before, full_matrices=False)[0][:, 0]
    return float(np.linalg.norm(leading @ after) / np.linalg.norm(leading @ before))


@app.default
def main(
    data: Path | None = None,
    *,
    side: int = 96,
    slices: int = 8,
    directions: int = 30,
    seed: int = 0,
    peers: bool = True,
    tz: bool = False,
) -> None:
    """Times are processor time. Set OMP_NUM_THREADS=1. Without `peers`, DIPY skips the spinal cord.

    `tz` adds `--across TZ`, which takes about ten times as long.
    """
    rng = np.random.default_rng(seed)
    gradients = rng.normal(size=(directions, 3))
    gradients = np.vstack([np.zeros((2, 3)), gradients / np.linalg.norm(gradients, axis=1, keepdims=True)])
    truth, white = phantom((slices, side, side), gradients, rng)
    anisotropy, direction = tensors(truth[:, white], gradients)
    anynoise.denoise(truth[0, 0])  # loads the model
    print("| SNR | Way | Anisotropy, RMS error | Direction, mean error | Seconds |\n|---|---|---|---|---|")
    for snr in (10, 20):
        noisy = np.abs(truth + rng.normal(0, 1 / snr, (*truth.shape, 2)) @ [1, 1j]).astype(np.float32)
        for name, way in ways(1000.0 * gradients.any(1), tz).items():
            start = time.process_time()
            result = way(noisy)
            seconds = time.process_time() - start
            found, pointing = tensors(result[:, white], gradients)
            angle = np.degrees(np.arccos(np.abs((pointing * direction).sum(1)).clip(0, 1))).mean()
            error = np.sqrt(np.mean((found - anisotropy) ** 2))
            print(f"| {snr} | {name} | {error:.4f} | {angle:.2f}° | {seconds:.1f} |", flush=True)

    if data is None:
        return
    series = nibabel.load(data / "stacks" / "spine_dwi.nii.gz").get_fdata(dtype=np.float32).T
    b_values = np.loadtxt(data / "stacks" / "spine_dwi.bval")
    print("\n| Spinal cord | Leading contrast kept |\n|---|---|")
    for name, way in list(ways(b_values, tz).items())[1 if peers else 3 : -1]:
        print(f"| {name} | {contrast(series[b_values > 50], way(series)[b_values > 50]):.1%} |", flush=True)


if __name__ == "__main__":
    app()
