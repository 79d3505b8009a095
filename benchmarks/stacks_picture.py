"""The picture in docs/stacks.md: a frame of a simulated calcium movie, and one pixel of it over time.

    python benchmarks/stacks_picture.py docs/stacks.webp

Needs the `dev` extra.
"""

from pathlib import Path

import numpy as np
from cyclopts import App
from long_movie import calcium, light
from matplotlib.figure import Figure

import anynoise

app = App(help=__doc__)
FRAMES, SIDE = 200, 72


@app.default
def main(out: Path) -> None:
    noisy, truth = (np.array(list(movie(FRAMES, SIDE)), np.float32) for movie in (calcium, light))
    movies = {
        "Noisy": noisy,
        "Plane by plane": anynoise.denoise(noisy, threads=1),
        "--across T": anynoise.denoise(noisy, across="T", threads=1),
        "Truth": truth,
    }
    frame, row, column = np.unravel_index(truth.argmax(), truth.shape)
    figure = Figure((10, 4), layout="constrained")
    above, below = figure.subplots(2, len(movies), sharey="row", height_ratios=(2, 1))
    for (name, movie), picture, trace in zip(movies.items(), above, below, strict=True):
        picture.imshow(movie[frame], "gray", vmin=0, vmax=truth.max())
        picture.plot(column, row, "+", color="tab:orange")
        picture.set_title(name)
        picture.set_axis_off()
        trace.plot(movie[:, row, column], color="tab:orange", linewidth=0.8)
        trace.set_xlabel("Frame")
    below[0].set_ylabel("Photons")
    figure.savefig(out, pil_kwargs={"quality": 90})


if __name__ == "__main__":
    app()
