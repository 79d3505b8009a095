"""A scene from each field that the docs may show: simulated, or openly licensed. Each is (noisy, clean)."""

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage import data as free
from skimage.transform import iradon, radon

from experiments.lab import Pair

SIDE = 256
Y, X = np.mgrid[:SIDE, :SIDE] - SIDE / 2


def _clouds(rng: np.random.Generator, size: float) -> np.ndarray:
    clouds = gaussian_filter(rng.normal(size=Y.shape), size)
    return clouds / clouds.std()


def _points(rng: np.random.Generator, fluxes: np.ndarray) -> np.ndarray:
    return np.histogram2d(*rng.uniform(0, SIDE, (2, len(fluxes))), SIDE, [(0, SIDE)] * 2, weights=fluxes)[0]


def cell() -> Pair:
    """A nucleus, filaments and vesicles, at a few photons a pixel."""
    rng = np.random.default_rng(0)
    headings = rng.uniform(0, 2 * np.pi, (60, 1)) + rng.normal(0, 0.025, (60, 500)).cumsum(1)
    paths = (
        45 * np.exp(1j * (headings[:, :1] + rng.normal(0, 0.6, (60, 1))))
        + np.exp(1j * headings).cumsum(1) / 4
    )
    weights = np.repeat(rng.uniform(2, 9, 60), 500)
    filaments = np.histogram2d(paths.imag.flat, paths.real.flat, SIDE, [(-128, 128)] * 2, weights=weights)[0]
    nucleus = (np.hypot(Y, X / 1.25) < 34) * (8 + 2 * _clouds(rng, 3))
    clean = 2 + gaussian_filter(filaments + nucleus + _points(rng, rng.uniform(30, 200, 60)), 1.3)
    return np.float32(rng.poisson(clean)), np.float32(clean)


def galaxy() -> Pair:
    """A spiral among stars, on a sky of 400 counts."""
    rng = np.random.default_rng(0)
    place = (X + 0.4 * Y) + 1.5j * (Y - 0.4 * X)
    radius = np.abs(place) + 1
    arms = 1 + 0.7 * np.cos(2 * np.angle(place) - 5 * np.log(radius))
    light = 260 * np.exp(-radius / 32) * arms * np.exp(0.25 * _clouds(rng, 2)) + 4000 * np.exp(-radius / 3)
    clean = 400 + gaussian_filter(light + _points(rng, 150 / rng.uniform(0.03, 1, 120) ** 1.5), 1.3)
    return np.float32(rng.poisson(clean)), np.float32(clean)


def ct_slice() -> Pair:
    """A phantom with rows of lesions of 20, 40 and 80 HU, by filtered back-projection at a low dose."""
    rng, angles = np.random.default_rng(0), np.arange(0, 180, 0.5)
    units = np.where(np.hypot(Y / 0.8, X) < 120, 40.0, -1000)
    units[np.hypot(Y - 72, X) < 13] = 600
    for top, contrast in ((-50, 20), (-10, 40), (30, 80)):
        for left, radius in ((-58, 13), (-18, 9), (14, 6), (40, 4), (62, 2.5)):
            units[np.hypot(Y - top, X - left) < radius] -= contrast
    water = 0.02  # its attenuation in a pixel
    sinogram, dose = radon(water * (1 + gaussian_filter(units, 0.6).clip(-1000) / 1000), angles), 1e5
    measured = -np.log(rng.poisson(dose * np.exp(-sinogram)) / dose)
    noisy, clean = (np.float32(1000 * (iradon(s, angles) / water - 1)) for s in (measured, sinogram))
    return noisy, clean


def photograph() -> Pair:
    """Photon noise in linear light, smeared a little as demosaicing would."""
    rng, photons = np.random.default_rng(0), 30
    clean = free.coffee()[30 : 30 + SIDE, 170 : 170 + SIDE] / 255
    linear = clean**2.2
    noise = gaussian_filter(rng.poisson(photons * linear) / photons - linear, 0.6, axes=(0, 1))
    return np.float32((linear + noise).clip(0, 1) ** (1 / 2.2)), np.float32(clean)
