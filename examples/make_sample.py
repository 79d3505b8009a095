"""Make cat.png. Run from the repository's root; needs scikit-image.

The photograph is "Chelsea" by Stefan van der Walt (CC0), from scikit-image's data.
"""

import numpy as np
from PIL import Image
from skimage import data

from anynoise.noise import add_noise

noisy = np.rint(255 * add_noise(data.chelsea() / 255, "mixture", 1, saved=True)).astype(np.uint8)
Image.fromarray(noisy).save("examples/cat.png")
