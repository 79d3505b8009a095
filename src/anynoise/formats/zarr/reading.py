"""Open a store's images, at their full size, as stacks."""

from pathlib import Path

from anynoise.formats.source import Source
from anynoise.formats.zarr.hierarchy import Hierarchy
from anynoise.formats.zarr.images import find_images


class Reader(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        store = Hierarchy(path)
        images = find_images(store)
        self.stacks = [image.stack for image in images]
        arrays = sum(node.is_array for node in store.nodes.values())
        present = {
            "the store's attributes": any(node.attributes for node in store.nodes.values()),
            "labels and other arrays": arrays > sum(len(image.paths) for image in images),
        }
        self.metadata.other = [name for name, there in present.items() if there]
