"""Time and PSNR on one 12-megapixel RGB image, beside Open Image Denoise and non-local means.

    pip install ".[benchmarks]" && python benchmarks/speed.py

The image is a mosaic of scikit-image's photographs with Gaussian noise of deviation 25, in 8 bits.
The peers that need the noise's level are told it.
"""

import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import pyoidn
from skimage import data
from skimage.metrics import peak_signal_noise_ratio
from skimage.restoration import denoise_nl_means

import anynoise
from anynoise.models.cores import usable_cores
from anynoise.noise import add_noise

SIGMA = 25


def mosaic(height: int, width: int) -> np.ndarray:
    row = np.hstack(
        [photo[:300] for photo in (data.astronaut(), data.chelsea(), data.coffee(), data.rocket())]
    )
    return np.pad(row, [(0, height - row.shape[0]), (0, width - row.shape[1]), (0, 0)], "symmetric")


def open_image_denoise(image: np.ndarray) -> np.ndarray:
    return 255 * pyoidn.denoise(image / np.float32(255), quality="high")


def opencv_means(image: np.ndarray) -> np.ndarray:
    # Its strength applies in Lab, where the noise's deviation is about half.
    return cv2.fastNlMeansDenoisingColored(image[..., ::-1], None, SIGMA / 2, SIGMA / 2)[..., ::-1]


def scikit_means(image: np.ndarray) -> np.ndarray:
    return denoise_nl_means(image.astype(np.float32), 5, 6, 0.6 * SIGMA, sigma=SIGMA, channel_axis=-1)


RIVALS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "anynoise `default`": anynoise.denoise,
    "Open Image Denoise, high": open_image_denoise,
    "anynoise `fast`": partial(anynoise.denoise, model="fast"),
    "OpenCV non-local means": opencv_means,
    "scikit-image non-local means": scikit_means,
}


def main() -> None:
    clean = mosaic(3000, 4000)
    noisy = np.rint(255 * add_noise(clean / np.float32(255), "gaussian", SIGMA, saved=True)).astype(np.uint8)
    print(f"{usable_cores()} cores; the input has {peak_signal_noise_ratio(clean, noisy):.2f} dB\n")
    print("| Denoiser | Seconds | PSNR, dB |\n|---|---|---|")
    for name, run in RIVALS.items():
        run(noisy[:128, :128].copy())  # Loading a model is not timed.
        start = time.perf_counter()
        result = run(noisy)
        seconds = time.perf_counter() - start
        psnr = peak_signal_noise_ratio(clean.astype(float), result.clip(0, 255).astype(float), data_range=255)
        print(f"| {name} | {seconds:.1f} | {psnr:.2f} |", flush=True)


if __name__ == "__main__":
    main()
