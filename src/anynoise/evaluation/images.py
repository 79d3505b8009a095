"""Test images of any format, as planes in [0, 1]."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from anynoise.batch.axes import settle_axes
from anynoise.errors import InputError
from anynoise.formats import NotAnImageError, Stack, identify, open_image
from anynoise.notes import listening

Range = tuple[float, float]


def list_images(place: Path) -> list[Path]:
    if not place.exists():
        raise InputError(f"{place}: no such file or folder.")
    paths = [place]
    if place.is_dir():
        visible = (
            p for p in place.rglob("*") if not any(s.startswith(".") for s in p.relative_to(place).parts)
        )
        paths = sorted(filter(_is_image, visible))
    if not paths:
        raise InputError(f"{place}: there are no images in it.")
    return paths


def _is_image(path: Path) -> bool:
    try:
        return path.is_file() and bool(identify(path))
    except NotAnImageError:
        return False


def holds_pairs(place: Path) -> bool:
    return (place / "noisy").is_dir() and (place / "clean").is_dir()


def list_pairs(folder: Path) -> list[tuple[Path, Path]]:
    """The images of folder/noisy, each with its namesake in folder/clean."""
    noisy, clean = (
        {path.relative_to(folder / part) for path in list_images(folder / part)}
        for part in ("noisy", "clean")
    )
    if alone := sorted(noisy ^ clean):
        has, lacks = ("noisy", "clean") if alone[0] in noisy else ("clean", "noisy")
        raise InputError(f"{folder / has / alone[0]}: there is no image of that name in {folder / lacks}.")
    return [(folder / "noisy" / name, folder / "clean" / name) for name in sorted(noisy)]


def read_planes(path: Path, span: Range | None, *, clean: bool) -> Iterator[np.ndarray]:
    """Each (Y, X, 1 or 3) plane of a file, with `span` mapped to [0, 1]. Alpha is left out."""
    with open_image(path) as source:
        with listening(lambda text: None):
            stacks = settle_axes(source.stacks, None)
        for stack in stacks:
            # Unlike the other conversions to physical values, stretching to the type's maximum is not wanted.
            physical = stack if stack.white else stack.in_physical_units()
            low, high = span or _usual_range(physical)
            for piece in physical.as_planes().pieces():
                if piece.dtype.kind == "c" or not np.isfinite(piece).all():
                    raise InputError(f"{path}: complex, NaN and infinite pixels cannot be scored.")
                plane = (np.delete(np.atleast_3d(piece), stack.alpha, 2).astype(np.float64) - low) / (
                    high - low
                )
                if clean and not -1e-6 <= plane.min() <= plane.max() <= 1 + 1e-6:
                    raise InputError(
                        f"{path}: its values, {piece.min():g} to {piece.max():g}, are not within {low:g} to "
                        f"{high:g}. Give the data's full range with --range LOW HIGH."
                    )
                together = plane.shape[2] == 3 and stack.colour != "bands"
                yield from np.split(plane.astype(np.float32), 1 if together else plane.shape[2], 2)


def _usual_range(stack: Stack) -> Range:
    return 0, stack.white or (np.iinfo(stack.dtype).max if stack.dtype.kind in "iu" else 1)
