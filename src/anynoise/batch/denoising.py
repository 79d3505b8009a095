"""Present a file's pieces to the engine: alpha, bands, mosaics, scaled values and missing pixels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from anynoise.engine import Settings, denoise_array
from anynoise.engine.across import Neighbours
from anynoise.formats import Stack

NO_COLOUR = "It has no colour, so --colour-only left it as it was."


def result_of(stack: Stack, settings: Settings) -> Stack:
    """Describe what denoising will make of a stack. Its pieces are still the old ones."""
    if settings.dtype is None or np.dtype(settings.dtype).name == stack.dtype.name:
        return stack
    return replace(stack, dtype=np.dtype(np.dtype(settings.dtype).name), limits=None, white=None)


def warn_of_saturation(piece: np.ndarray, dtype: np.dtype, note: Callable[[str], None]) -> None:
    if dtype.kind in "iu" and piece.dtype.kind != "c" and not np.can_cast(piece.dtype, dtype):
        kind = np.iinfo(dtype)
        if np.fmin.reduce(piece, None) < kind.min or np.fmax.reduce(piece, None) > kind.max:
            note(f"Values outside {kind.min} to {kind.max} were clipped: --dtype does not rescale.")


@dataclass(frozen=True)
class PieceDenoiser:
    stack: Stack  # in pieces that hold whole planes
    settings: Settings
    advance: Callable[[int], None]  # is told of each count of Y×X pixels finished
    note: Callable[[str], None]

    @property
    def axes(self) -> str:
        return self.stack.axes[-self.stack.piece_ndim :]

    @property
    def together(self) -> bool:
        return "S" in self.axes and self.stack.colour != "bands" and not self.stack.apart

    def __call__(self, piece: np.ndarray, neighbours: Neighbours) -> np.ndarray:
        stack, result = self.stack, result_of(self.stack, self.settings)
        warn_of_saturation(piece, result.dtype, self.note)
        if self.settings.colour_only and not (self.together and stack.size("S") >= 3):
            self.note(NO_COLOUR)
        nodata, marked = self._nodata(), None
        given = {0: piece, **neighbours}
        if nodata is not None and stack.nodata not in (None, nodata):
            if not any((other == nodata).any() for other in given.values()):
                nodata = stack.nodata
            else:  # the engine knows of only one such value
                marked = piece == stack.nodata
                given = {
                    step: np.where(other == stack.nodata, nodata, other).astype(piece.dtype)
                    for step, other in given.items()
                }
        settings = replace(
            self.settings, nodata=nodata, dtype=result.dtype if piece.dtype != bool else self.settings.dtype
        )
        if settings.noise:  # It is in physical units, as nodata is.
            settings = replace(settings, noise=settings.noise / abs(stack.scale or 1))
        if settings.across and settings.across not in self.axes:
            settings = replace(settings, across=None)
        out = (
            self._by_site(given, settings, result.limits)
            if stack.mosaic
            else self._whole(given, settings, result.limits)
        )
        if marked is not None:
            out[marked] = piece[marked]
        for sample in stack.alpha:
            place = tuple(sample if axis == "S" else slice(None) for axis in self.axes)
            out[place] = denoise_array(
                piece[place], self.axes.replace("S", ""), replace(settings, strength=0, nodata=None)
            )
        return out

    def _nodata(self) -> float | None:
        """The user gives a physical value, as a viewer shows it, but the engine sees stored ones."""
        stack, value = self.stack, self.settings.nodata
        if value is None:
            return stack.nodata
        if (stack.scale, stack.offset) == (1, 0) or not np.isfinite(value):
            return value
        stored = (value - stack.offset) / stack.scale
        return round(stored) if stack.dtype.kind in "iu" else stored

    def _whole(self, pieces: Neighbours, settings: Settings, limits: tuple[int, int] | None) -> np.ndarray:
        """`pieces` holds the piece itself at distance 0."""
        others = {step: other for step, other in pieces.items() if step}
        axes = self.axes if self.together else self.axes.replace("S", "C")
        alpha = self.together and self.stack.size("S") - 1 in self.stack.alpha
        return denoise_array(
            pieces[0], axes, settings, alpha=alpha, limits=limits, progress=self.advance, neighbours=others
        )

    def _by_site(self, pieces: Neighbours, settings: Settings, limits: tuple[int, int] | None) -> np.ndarray:
        out = np.empty(pieces[0].shape, settings.dtype or pieces[0].dtype)
        for row, column in np.ndindex(2, 2):
            starts = {"Y": row, "X": column}
            site = tuple(
                slice(starts[axis], None, 2) if axis in starts else slice(None) for axis in self.axes
            )
            out[site] = self._whole({step: piece[site] for step, piece in pieces.items()}, settings, limits)
        return out

    @property
    def work(self) -> int:
        """All that `advance` will be told of, over the whole stack."""
        return (
            self.stack.nbytes // self.stack.dtype.itemsize // (self.stack.size("S") if self.together else 1)
        )
