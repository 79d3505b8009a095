"""How to denoise, checked before any work."""

import math
import re
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import DTypeLike

from anynoise.errors import InputError
from anynoise.models.devices import DEVICES
from anynoise.models.loading import ModelChoice

DEFAULT_MEMORY = 10**9


@dataclass(frozen=True)
class Settings:
    """The keywords of `anynoise.denoise`, which describes them."""

    model: ModelChoice = "default"
    strength: float = 1.0
    colour_only: bool = False
    across: str | None = None
    nodata: float | None = None
    dtype: DTypeLike | None = None
    tile: int | None = None
    memory: int | str | None = None
    threads: int | None = None
    device: str | None = None
    noise: float | None = None
    grain: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.strength, Real) and 0 <= self.strength <= 1):
            raise InputError(f"strength goes from 0 to 1, not {self.strength!r}.")
        if self.across is not None:
            if not (isinstance(self.across, str) and self.across.upper() in ("T", "Z")):
                raise InputError(f"across is T or Z, not {self.across!r}.")
            object.__setattr__(self, "across", self.across.upper())
        self._check_noise()
        for name, value in (("tile", self.tile), ("threads", self.threads)):
            if value is not None and not (isinstance(value, Integral) and value >= 1):
                raise InputError(f"{name} is a whole number from 1 up, not {value!r}.")
        if not isinstance(self.nodata, Real | None):
            raise InputError(f"nodata is one number, not {self.nodata!r}.")
        if self.dtype is not None and not _is_numeric(self.dtype):
            raise InputError(f"dtype is a numeric type such as float32 or uint16, not {self.dtype!r}.")
        if self.device not in (None, *DEVICES):
            raise InputError(f"device is one of {', '.join(DEVICES)}, not {self.device!r}.")
        if self.memory is not None:
            parse_size(self.memory)

    def _check_noise(self) -> None:
        for name, value in (("noise", self.noise), ("grain", self.grain)):
            if value is not None and (
                isinstance(value, bool) or not (isinstance(value, Real) and 0 <= value < math.inf)
            ):
                raise InputError(f"{name} is a number from 0 up, not {value!r}.")
        if self.grain is not None and self.noise is None:
            raise InputError("grain describes the noise, so give its level too, with noise.")
        if self.noise and self.across:
            raise InputError(
                "Choose one of noise and across: blending planes leaves a level that is not known."
            )

    @property
    def changes_pixels(self) -> bool:
        return self.strength != 0 and self.noise != 0

    @property
    def memory_bytes(self) -> int:
        return DEFAULT_MEMORY if self.memory is None else parse_size(self.memory)


def parse_size(size: int | str) -> int:
    """Bytes, from a number or from text such as "256MB", "2G" or "1.5 GiB"."""
    if isinstance(size, Real) and 1 <= size < math.inf:
        return int(size)
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", str(size).lower())
    if not match or not float(match[1]):
        raise InputError(f"memory is a size such as 256MB or 2GB, not {size!r}.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def _is_numeric(dtype: DTypeLike) -> bool:
    try:
        return np.dtype(dtype).kind in "iufc"
    except TypeError:
        return False
