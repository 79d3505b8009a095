"""Decode and encode DICOM frames. imagecodecs does the JPEG family, and pydicom the rest."""

from collections.abc import Iterable
from typing import Any

import imagecodecs
import numpy as np
from pydicom import Dataset, encaps, pixels, uid

from anynoise.formats.binary import for_codec

_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
# The compressions that are written again, because they lose nothing.
KEPT = (uid.RLELossless, uid.JPEG2000Lossless, uid.JPEGLSLossless, uid.JPEGLossless, uid.JPEGLosslessSV1)
READABLE = (
    *uid.UncompressedTransferSyntaxes, *uid.JPEG2000TransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *_JPEG,
    uid.RLELossless,
)  # fmt: skip


def stored_type(dataset: Dataset) -> np.dtype:
    if dataset.BitsAllocated == 1:
        return np.dtype(np.uint8)
    kind = "f" if "PixelData" not in dataset else "i" if dataset.get("PixelRepresentation") else "u"
    return np.dtype(f"{kind}{dataset.BitsAllocated // 8}")


def frame_count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def decode(dataset: Dataset, index: int) -> np.ndarray:
    """One frame in its stored values, with any kind of YBR turned to RGB."""
    syntax, dtype = dataset.file_meta.TransferSyntaxUID, stored_type(dataset)
    if not syntax.is_compressed or syntax == uid.RLELossless:
        plugin = "pydicom" if syntax.is_compressed else ""  # the same wherever it runs
        return pixels.pixel_array(dataset, index=index, decoding_plugin=plugin).astype(dtype, copy=False)
    data = encaps.get_frame(dataset.PixelData, index, number_of_frames=frame_count(dataset))
    if b"\xff\xd9" not in data.rstrip(b"\0\xff")[-16:]:
        raise ValueError("a frame is truncated")  # the decoders would fill in the rest
    is_ybr = dataset.PhotometricInterpretation.startswith("YBR_FULL")
    if syntax not in _JPEG:
        decoder = (
            imagecodecs.jpegls_decode if syntax in uid.JPEGLSTransferSyntaxes else imagecodecs.jpeg2k_decode
        )
        frame = decoder(data)
    elif dataset.SamplesPerPixel == 3:
        # The header knows the colour space better than the stream does, so take the components as they are.
        space = "YCBCR" if is_ybr else "RGB"
        frame = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)
    else:
        frame = imagecodecs.jpeg8_decode(data)
    unused = 8 * dtype.itemsize - dataset.BitsStored
    frame = frame.astype(dtype) << unused >> unused  # most codecs know nothing of signs
    return pixels.convert_color_space(frame, "YBR_FULL", "RGB") if is_ybr else frame


def encode(dataset: Dataset, frames: Iterable[np.ndarray]) -> None:
    """Replace the pixels, in the transfer syntax that the dataset names."""
    syntax = dataset.file_meta.TransferSyntaxUID
    key = next(key for key in ("PixelData", "FloatPixelData", "DoubleFloatPixelData") if key in dataset)
    element = dataset[key]
    for stale in ("ExtendedOffsetTable", "ExtendedOffsetTableLengths"):
        dataset.pop(stale, None)
    if syntax.is_compressed:
        element.value = encaps.encapsulate([_compress(dataset, for_codec(f)) for f in frames])
        return
    data = bytearray()
    for frame in frames:
        frame = np.moveaxis(frame, -1, 0) if frame.ndim == 3 and dataset.get("PlanarConfiguration") else frame
        data += frame.astype(frame.dtype.newbyteorder("<" if syntax.is_little_endian else ">")).tobytes()
    if key == "PixelData" and (element.is_undefined_length or not syntax.is_little_endian):
        element.VR = "OW" if dataset.BitsAllocated > 8 else "OB"
    element.value, element.is_undefined_length = bytes(data) + bytes(len(data) % 2), False


def _compress(dataset: Dataset, frame: np.ndarray) -> bytes:
    syntax, bits = dataset.file_meta.TransferSyntaxUID, dataset.BitsStored
    if syntax == uid.RLELossless:
        options: Any = pixels.as_pixel_options(dataset, number_of_frames=1, planar_configuration=0)
        return pixels.get_encoder(syntax).encode(frame, encoding_plugin="pydicom", **options)
    if syntax == uid.JPEG2000Lossless:
        return bytes(
            imagecodecs.jpeg2k_encode(
                frame, codecformat="j2k", reversible=True, bitspersample=bits, mct=False
            )
        )
    unsigned = frame.view(f"u{frame.itemsize}")
    if syntax == uid.JPEGLSLossless:
        data = bytes(imagecodecs.jpegls_encode(unsigned))
        # DICOM forbids the SPIFF header that this encoder starts with.
        return b"\xff\xd8" + data[data.index(b"\xff\xf7") :]
    return bytes(
        imagecodecs.jpeg8_encode(unsigned, lossless=True, predictor=1, bitspersample=8 * frame.itemsize)
    )
