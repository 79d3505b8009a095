"""HEIC, read only, at its full depth."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import pi_heif

from anynoise.formats.source import Metadata, Source
from anynoise.formats.stack import picture
from anynoise.formats.tags import exif, xmp

_PLAIN_SRGB = {(primaries, transfer) for primaries in (1, 2) for transfer in (1, 2, 6, 13)}


class Reader(Source):
    def __init__(self, path: Path, file: BinaryIO) -> None:
        super().__init__(path, file)
        images = pi_heif.open_heif(file, convert_hdr_to_8bit=False)
        self._image = image = images[images.primary_index]
        info, samples = image.info, len(image.mode.split(";")[0])
        dtype = np.uint16 if ";" in image.mode else np.uint8
        self.stacks = [picture(self._read, image.size[::-1], samples, dtype)]
        # The decoder has turned the pixels, so nothing may ask a viewer to turn them again.
        tags = (info.get("exif") or b"").removeprefix(exif.PREFIX)
        self.metadata = Metadata(
            icc=info.get("icc_profile") or b"",
            exif=exif.upright(tags),
            xmp=xmp.upright(info.get("xmp") or b""),
        )
        colours = info.get("nclx_profile") or {"color_primaries": 1, "transfer_characteristics": 1}
        present = {
            "the other pictures in it": len(images) > 1,
            "its depth or gain maps": info.get("depth_images") or info.get("aux"),
            "its other metadata blocks": info.get("metadata"),
            "its wide-gamut or HDR colour space": not self.metadata.icc
            and (colours["color_primaries"], colours["transfer_characteristics"]) not in _PLAIN_SRGB,
        }
        self.metadata.other = [name for name, there in present.items() if there]

    def _read(self, _: int) -> np.ndarray:
        return np.array(self._image)
