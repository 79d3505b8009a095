"""Measure denoisers.

`psnr` and `ssim` take NumPy images. The rest needs the torch extra, and takes batches of shape
(batch, channels, height, width) and any torch denoiser, which should be in evaluation mode.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from anynoise.analysis.metrics import psnr, ssim
from anynoise.errors import needs_extra

if TYPE_CHECKING:
    from anynoise.analysis.normalized import difficulty, error_against_difficulty, overlap, psnr_split
    from anynoise.analysis.symmetry import equivariance_defect, euler_ratio, jacobian_filters

__all__ = [
    "difficulty",
    "equivariance_defect",
    "error_against_difficulty",
    "euler_ratio",
    "jacobian_filters",
    "overlap",
    "psnr",
    "psnr_split",
    "ssim",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("torch", f"{__name__}.{name}"):
        symmetry, normalized = import_module(".symmetry", __name__), import_module(".normalized", __name__)
    return getattr(symmetry, name, None) or getattr(normalized, name)
