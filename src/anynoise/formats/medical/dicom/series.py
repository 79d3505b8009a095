"""A folder of DICOM slices as one volume, in the order of their positions."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from anynoise.errors import FormatError
from anynoise.formats.opening import identify, open_image
from anynoise.formats.source import Source, UnsupportedError
from anynoise.formats.stack import Stack

_PATIENT_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_TOLERANCE = 0.02  # of a step between slices


@dataclass(frozen=True)
class _Slice:
    path: Path
    series: str
    number: int
    stack: Stack  # only to describe it: its file is closed
    position: np.ndarray | None
    directions: np.ndarray | None  # along a row, then along a column

    @property
    def height(self) -> float:
        if self.position is None or self.directions is None:
            return 0.0
        return round(float(self.position @ np.cross(*self.directions)), 3)


class Series(Source):
    def __init__(self, path: Path, max_pixels: int) -> None:
        super().__init__(path)
        self._max_pixels = max_pixels
        files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
        self._slices = slices = sorted(
            filter(None, map(self._survey, files)), key=lambda s: (s.height, s.number)
        )
        if (count := len({piece.series for piece in slices})) != 1:
            raise FormatError(
                f"{path}: only a folder with one DICOM series can become one file, and this has {count}. "
                "To denoise each file, give a folder as the output."
            )
        first = slices[0].stack
        if first.count > 1 or len({(piece.stack.shape, piece.stack.dtype) for piece in slices}) > 1:
            raise FormatError(
                f"{path}: its DICOM files are not single slices of one size. Give a folder as the output."
            )
        # PET and some MR scale each slice in its own way.
        self._one_scale = len({(piece.stack.scale, piece.stack.offset) for piece in slices}) == 1
        if not self._one_scale:
            first = replace(
                first, dtype=np.dtype(np.float32), scale=1.0, offset=0.0, limits=None, nodata=None
            )
        shape, axes = (len(slices), *first.shape), "Z" + first.axes
        self.stacks = [replace(first, shape=shape, axes=axes, read=self._read)]
        self.metadata.other.append("the DICOM attributes")
        self._place()

    def _survey(self, file: Path) -> _Slice | None:
        try:
            if identify(file).name != "DICOM":
                return None
            with open_image(file, self._max_pixels) as source:
                dataset: Any = source.dataset  # type: ignore[attr-defined]
                position, directions = (
                    dataset.get("ImagePositionPatient"),
                    dataset.get("ImageOrientationPatient"),
                )
                placed = len(position or ()) == 3 and len(directions or ()) == 6
                return _Slice(
                    file,
                    dataset.get("SeriesInstanceUID", ""),
                    int(dataset.get("InstanceNumber") or 0),
                    replace(source.stacks[0], read=self._read),  # lets go of the dataset
                    np.array(position, float) if placed else None,
                    np.array(directions, float).reshape(2, 3) if placed else None,
                )
        except UnsupportedError:
            return None

    def _place(self) -> None:
        first, stack = self._slices[0], self.stacks[0]
        positions = [piece.position for piece in self._slices if piece.position is not None]
        if first.directions is None or len(positions) < max(len(self._slices), 2) or len(stack.spacing) < 2:
            return
        step = (positions[-1] - positions[0]) / (len(positions) - 1)
        length = float(np.linalg.norm(step))
        if not length or np.abs(np.diff(positions, axis=0) - step).max() > _TOLERANCE * length:
            self.notes.append(
                "Its slices are not evenly spaced, so the output has no slice spacing or position."
            )
            return
        across, down = (
            direction * stack.spacing[a] / 1e3 for direction, a in zip(first.directions, "XY", strict=True)
        )
        columns = np.column_stack([across, down, step, positions[0]])
        self.metadata.affine = _PATIENT_TO_RAS @ np.vstack([columns, [0, 0, 0, 1]])
        self.stacks = [replace(stack, spacing={**stack.spacing, "Z": length * 1e3})]

    def _read(self, index: int) -> np.ndarray:
        with open_image(self._slices[index].path, self._max_pixels) as source:
            stack = source.stacks[0]
            return stack.read(0) if self._one_scale else stack.in_physical_units().read(0).astype(np.float32)
