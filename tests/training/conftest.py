import numpy as np
import pytest
from pictures import colour_photo
from PIL import Image


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for name, side in (("a.png", 200), ("b.JPG", 90), ("small.png", 20)):
        Image.fromarray((255 * colour_photo(side)).astype(np.uint8)).save(folder / name)
    (folder / "._a.png").write_bytes(b"a resource fork")
    return folder
