"""Rules about colour that hold whichever model runs."""

import numpy as np

GREY_CELL = 8

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def keep_grey(pixels: np.ndarray, noise: np.ndarray) -> None:
    """Where a whole cell of (3, Y, X) is exactly grey, give its three samples one correction."""
    corners = pixels[:, ::GREY_CELL, ::GREY_CELL]
    rows, columns = np.nonzero((corners[0] == corners[1]) & (corners[1] == corners[2]))
    shape = (3, -1, GREY_CELL, corners.shape[2], GREY_CELL)
    cells = pixels.reshape(shape)[:, rows, :, columns]
    grey = (cells == cells[:, :1]).all((1, 2, 3))
    index = np.s_[:, rows[grey], :, columns[grey]]
    by_cell = noise.reshape(shape)
    by_cell[index] = by_cell[index].mean(1, keepdims=True)


def keep_grey_anywhere(pixels: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """`keep_grey` for any sides, and any number of samples."""
    samples, height, width = pixels.shape
    if samples != 3:
        return noise
    cells = [(0, 0), (0, -height % GREY_CELL), (0, -width % GREY_CELL)]
    noise = np.ascontiguousarray(np.pad(noise, cells, "edge"))
    keep_grey(np.pad(pixels, cells, "edge"), noise)
    return noise[:, :height, :width]


def weigh(noise: np.ndarray, luma: float, colour: float) -> None:
    """Scale the change in brightness (Rec. 601) and the change in colour that a correction makes."""
    if len(noise) == 3 and luma != colour:
        differences = noise - noise[1]
        chroma = differences - np.einsum("c,cyx->yx", _LUMA, differences)
        noise *= luma
        noise += (colour - luma) * chroma
    elif luma != 1:
        noise *= luma
