"""Give back the kind of array that came in. A library that the caller has not imported is never loaded."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from anynoise.dimensions import axes_from_names
from anynoise.engine.axes import guess_axes
from anynoise.engine.image import Image
from anynoise.engine.pipeline import Pipeline
from anynoise.settings import Settings


def denoise_any(image: Any, axes: str | None, settings: Settings, alpha: bool) -> Any:
    if _is(image, "xarray", "DataArray"):
        if axes is None and "Y" in (named := axes_from_names(image.dims)):
            axes = named
        result = image.copy(data=denoise_any(image.data, axes, settings, alpha))
        if result.dtype != image.dtype:
            result.encoding = {}  # It would bring the old type back as the array is saved.
        return result
    if _is(image, "torch", "Tensor"):
        return _denoise_tensor(image, axes, settings, alpha)
    run: Any = _denoise_in_memory
    if _is(image, "dask.array", "Array"):
        from anynoise.engine.lazy import denoise_lazily

        run, masks, sample = denoise_lazily, sys.modules["dask.array"].ma, image._meta
    else:
        masks, sample = np.ma, image
        image = image if isinstance(image, np.ma.MaskedArray) else np.asarray(image)
    axes = guess_axes(image.shape) if axes is None else axes
    if not isinstance(sample, np.ma.MaskedArray):
        return run(image, axes, settings, alpha=alpha)
    # Masked pixels go through as NaN, and the result is cast as any other.
    mask, data = masks.getmaskarray(image), masks.getdata(image)
    floats = run(np.where(mask, np.nan, data), axes, replace(settings, dtype=None), alpha=alpha)
    cast = replace(settings, noise=0, across=None, dtype=settings.dtype or image.dtype)
    return masks.masked_array(run(np.where(mask, data, floats), axes, cast), mask.copy())


def numpy_type(dtype: Any) -> Any:
    """A PyTorch type by its name, which NumPy knows too."""
    return str(dtype).removeprefix("torch.") if _is(dtype, "torch", "dtype") else dtype


def _denoise_in_memory(array: np.ndarray, axes: str, settings: Settings, alpha: bool = False) -> np.ndarray:
    return Pipeline(Image.of(array, axes, alpha), settings).run()


def _is(thing: object, module: str, kind: str) -> bool:
    return isinstance(thing, getattr(sys.modules.get(module), kind, ()))


def _denoise_tensor(image: Any, axes: str | None, settings: Settings, alpha: bool) -> Any:
    torch = sys.modules["torch"]
    if image.dtype != torch.bfloat16:
        pixels = denoise_any(image.numpy(force=True), axes, settings, alpha)
        return torch.from_numpy(pixels).to(image.device)
    # NumPy has no such type.
    if settings.nodata is not None:
        settings = replace(settings, nodata=torch.tensor(settings.nodata, dtype=image.dtype).item())
    result = _denoise_tensor(image.float(), axes, settings, alpha)
    if settings.dtype is not None:
        return result
    result = result.to(image.dtype)
    return result if settings.nodata is None else result.where(result != settings.nodata, image.detach())
