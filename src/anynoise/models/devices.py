"""Choose where a model runs. PyTorch is imported only when a GPU is asked for."""

from collections.abc import Callable
from importlib.util import find_spec

from anynoise.errors import MissingExtraError, ModelError, needs_extra


def find_gpu(device: str | None) -> str | None:
    """The GPU that `device` stands for, or None for the CPU."""
    if device in (None, "cpu") or (device == "auto" and not find_spec("torch")):
        return None
    with needs_extra("torch", f"The device {device}"):
        import torch

    present: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
    }
    if device == "auto":
        return next((name for name in present if present[name]()), None)
    if present[str(device)]():
        return device
    if device == "mps":
        raise ModelError("The device mps is the GPU of a Mac, and PyTorch finds none. Use --device cpu.")
    if not torch.backends.cuda.is_built():
        raise MissingExtraError(
            "The device cuda needs PyTorch's CUDA build, which is not installed. Run: "
            "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu126"
        )
    raise ModelError("PyTorch finds no CUDA device. Check the driver with nvidia-smi, or use --device cpu.")
