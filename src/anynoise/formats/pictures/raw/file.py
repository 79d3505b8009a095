"""Camera RAW, read only: LibRaw develops it to 16-bit sRGB with the camera's white balance."""

import io
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import rawpy

from anynoise.formats.guard import DamageError
from anynoise.formats.pictures.jpeg import segments as jpeg_segments
from anynoise.formats.source import Source, UnsupportedError
from anynoise.formats.stack import picture
from anynoise.formats.table import SIGNATURE_BYTES, format_by_signature
from anynoise.formats.tags import exif
from anynoise.formats.tags.ifd import IfdReader

_SRGB_CURVE = (2.4, 12.92)


class Reader(Source):
    def __init__(self, path: Path, file: BinaryIO) -> None:
        super().__init__(path, file)
        data, self._raw = file.read(), rawpy.RawPy()
        try:
            self._raw.open_buffer(io.BytesIO(data))
        except (rawpy.LibRawFileUnsupportedError, rawpy.LibRawIOError) as error:
            if path.suffix.lower() == ".raw" and not format_by_signature(data[:SIGNATURE_BYTES]):
                raise UnsupportedError(
                    f"{path}: not from a camera that LibRaw knows. Save bare pixels as .npy or TIFF first."
                ) from error
            raise DamageError("it is truncated, or from a camera that LibRaw does not know") from error
        sizes = self._raw.sizes
        self.stacks = [picture(self._read, (sizes.height, sizes.width), 3, np.uint16)]

    def verify(self) -> None:
        # Turned or stretched pixels change the size, so only developing the picture settles it.
        self.metadata.exif = exif.upright(self._exif())
        self._pixels = self._raw.postprocess(output_bps=16, use_camera_wb=True, gamma=_SRGB_CURVE).squeeze()
        samples = 3 if self._pixels.ndim == 3 else 1
        self.stacks = [picture(self._read, self._pixels.shape[:2], samples, np.uint16)]
        self.metadata.other.append("the camera's previews and calibration")
        self.notes.append("The RAW file was developed to 16-bit sRGB, with the camera's white balance.")

    def _exif(self) -> bytes:
        with suppress(DamageError):
            directories = IfdReader(self.file)
            return exif.encode(exif.descriptive_part(directories.read(directories.first)))
        with suppress(
            DamageError, rawpy.LibRawError
        ):  # makers that do not build on TIFF put it in the preview
            preview = self._raw.extract_thumb()
            if preview.format == rawpy.ThumbFormat.JPEG:
                return jpeg_segments.read_metadata(jpeg_segments.split(bytes(preview.data))[0]).exif
        return b""

    def _read(self, _: int) -> np.ndarray:
        return self._pixels

    def close(self) -> None:
        self._raw.close()
