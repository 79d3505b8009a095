"""A simulated star field, and the flux and completeness of its stars in any version of it."""

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter

from benchmarks.results.trials import Images, Trial, with_noise_of_both_signs

PEAKS = (0.5, 1, 2, 3, 5, 10, 30, 300)  # in deviations of the sky
SKY, FWHM, SPACING = 1000, 3, 20
SIGMA = FWHM / 2.355
APERTURE, RING = 4.5, (6, 9)
FALSE_ALARMS = 0.01


class StarField:
    """One star in each cell of a grid, off its centre. The corners of the cells are empty sky."""

    def __init__(self, cells: int = 32) -> None:
        rng = np.random.default_rng(0)
        self.cells = cells
        self.peaks = rng.permutation(np.resize(PEAKS, cells**2))
        self.centres = SPACING / 2 + rng.uniform(-1.5, 1.5, (cells**2, 2))
        down, across = (np.arange(SPACING) - self.centres[:, axis, None] for axis in (0, 1))
        self.radii = np.hypot(down[:, :, None], across[:, None])
        self.stamps = self.peaks[:, None, None] * SKY**0.5 * np.exp(-0.5 * (self.radii / SIGMA) ** 2)
        stars = self.stamps.reshape(cells, cells, SPACING, SPACING).swapaxes(1, 2)
        self.trial: Trial = with_noise_of_both_signs("Stars", SKY + stars.reshape(cells * SPACING, -1), rng)

    def flux(self, images: Images) -> list[float]:
        """In percent of the truth, for each of PEAKS."""
        measured, true = self._photometry(self._cut(np.mean(images, 0, float))), self._photometry(self.stamps)
        return [100 * measured[self.peaks == peak].sum() / true[self.peaks == peak].sum() for peak in PEAKS]

    def completeness(self, images: Images) -> list[float]:
        """In percent, at the threshold that FALSE_ALARMS of the empty places pass in the same images."""
        filtered = [maximum_filter(gaussian_filter(image, SIGMA), 3) for image in images]
        empty = [image[SPACING::SPACING, SPACING::SPACING] for image in filtered]
        place = np.arange(self.cells**2), *self.centres.round().astype(int).T
        found = np.array([self._cut(image)[place] for image in filtered]) > np.quantile(
            empty, 1 - FALSE_ALARMS
        )
        return [100 * found[:, self.peaks == peak].mean() for peak in PEAKS]

    def _cut(self, image: np.ndarray) -> np.ndarray:
        return image.reshape(self.cells, SPACING, -1, SPACING).swapaxes(1, 2).reshape(self.stamps.shape)

    def _photometry(self, stamps: np.ndarray) -> np.ndarray:
        sky = stamps.mean((1, 2), where=(self.radii > RING[0]) & (self.radii < RING[1]), keepdims=True)
        return (stamps - sky).sum((1, 2), where=self.radii < APERTURE)
