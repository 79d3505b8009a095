"""Zeiss CZI, read only, through Zeiss's own library. Each scene is a stack, with its tiles stitched."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from anynoise.formats.source import Source, UnsupportedError
from anynoise.formats.stack import Stack

_TYPES = {
    "Gray8": (np.uint8, 1), "Gray16": (np.uint16, 1), "Gray32Float": (np.float32, 1),
    "Bgr24": (np.uint8, 3), "Bgr48": (np.uint16, 3), "Bgr96Float": (np.float32, 3),
}  # fmt: skip


class Reader(Source):
    def __init__(self, path: Path, file: BinaryIO) -> None:
        super().__init__(path, file)
        with ExitStack() as opened:
            self._document = document = opened.enter_context(czi.open_czi(str(path)))
            bounds = {
                axis: range(*ends) for axis, ends in document.total_bounding_box.items() if axis not in "XY"
            }
            self._bounds = dict(sorted(bounds.items(), key=lambda item: "TCZ".find(item[0])))
            types = set(document.pixel_types.values())
            if len(types) != 1 or not types <= _TYPES.keys():
                raise UnsupportedError(f"{path}: its channels are of the types {', '.join(sorted(types))}. "
                                       "Export each from ZEN as OME-TIFF first.")  # fmt: skip
            dtype, self._samples = _TYPES[types.pop()]
            xml = ElementTree.fromstring(document.raw_metadata or "<none/>")
            scenes = document.scenes_bounding_rectangle_no_pyramid or {
                None: document.total_bounding_rectangle_no_pyramid
            }
            self.stacks = [
                self._as_stack(scene, area, np.dtype(dtype), xml) for scene, area in scenes.items()
            ]
            self._opened = opened.pop_all()
        self.metadata.other.append("the rest of the CZI metadata")

    def _as_stack(self, scene: int | None, area: Any, dtype: np.dtype, xml: ElementTree.Element) -> Stack:
        lengths = {axis: len(values) for axis, values in self._bounds.items() if len(values) > 1}
        piece = (area.h, area.w, 3) if self._samples == 3 else (area.h, area.w)
        metres = {
            item.get("Id", ""): float(item.findtext("Value") or 0)
            for item in xml.iterfind(".//Scaling//Distance")
        }
        spacing = {axis: step * 1e6 for axis, step in metres.items() if axis in ("X", "Y", "Z") and step > 0}
        if seconds := float(xml.findtext(".//Dimensions/T/Positions/Interval/Increment") or 0):
            spacing["T"] = seconds
        channels = xml.iterfind(".//Information/Image/Dimensions/Channels/Channel")
        return Stack(
            shape=(*lengths.values(), *piece),
            axes="".join(axis if axis in "TCZ" else "Q" for axis in lengths) + "YXS"[: len(piece)],
            dtype=dtype,
            read=partial(self._read, scene, area),
            piece_ndim=len(piece),
            spacing=spacing,
            channel_names=tuple(channel.get("Name", "") for channel in channels),
        )

    def _read(self, scene: int | None, area: Any, index: int) -> np.ndarray:
        steps = np.unravel_index(index, [len(values) for values in self._bounds.values()])
        where = {axis: values[step] for (axis, values), step in zip(self._bounds.items(), steps, strict=True)}
        pixels = self._document.read(roi=tuple(area), plane=where, scene=scene)
        return pixels[..., ::-1] if self._samples == 3 else pixels[..., 0]

    def close(self) -> None:
        self._opened.close()
