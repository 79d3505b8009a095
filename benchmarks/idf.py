"""IDF's speed beside a plain `unfold` version, what DIC saves, and the time and memory of a 4K frame.

Run `python -m benchmarks.idf`, and `python -m benchmarks.idf --frame`.
"""

import argparse
import resource
import sys
import time

import numpy as np
import torch
from PIL import Image
from skimage import data

import anynoise
from anynoise.analysis import psnr
from anynoise.noise import add_noise
from benchmarks.plain_idf import plain_idf
from benchmarks.timing import median_seconds


def picture(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy and clean, in 8 bits."""
    clean = np.asarray(Image.fromarray(data.astronaut()).resize((width, height), Image.Resampling.LANCZOS))
    return np.uint8(np.round(255 * add_noise(clean / np.float32(255), "spatial", 50, saved=True))), clean


def compare(model: str, side: int, rounds: int) -> None:
    noisy, clean = (image / np.float32(255) for image in picture(side, side))
    batch, threads = torch.from_numpy(noisy).permute(2, 0, 1)[None].contiguous(), torch.get_num_threads()
    whole, stopping = anynoise.load_network(model), anynoise.load_network(model)
    stopping.stopping = "kernel"
    rivals = {
        "plain unfold": lambda: plain_idf(whole, batch)[0].permute(1, 2, 0).numpy(),
        "anynoise": lambda: anynoise.denoise(noisy, model=whole, threads=threads),
        "anynoise, Kernel-DIC": lambda: anynoise.denoise(noisy, model=stopping, threads=threads),
    }
    results: dict[str, np.ndarray] = {}
    with torch.no_grad():
        keeping = {name: lambda name=name: results.update({name: rivals[name]()}) for name in rivals}
        seconds = median_seconds(keeping, rounds)
    passes = len(list(stopping.iterate(batch, tile=128)))
    print(f"{side}×{side} RGB, {threads} threads; DIC stops after {passes} iterations")
    for name, taken in seconds.items():
        speed = seconds["plain unfold"] / taken
        print(f"{name:22}{taken:7.2f} s {speed:5.2f}× as fast {psnr(results[name], clean):6.2f} dB")


def frame(model: str) -> None:
    noisy, clean = picture(2160, 3840)
    network = anynoise.load_network(model)
    for rule in ("none", "kernel"):
        network.stopping = rule
        start = time.perf_counter()
        denoised = anynoise.denoise(noisy, model=network, threads=torch.get_num_threads())
        taken = time.perf_counter() - start
        print(f"4K, stopping = {rule}: {taken:.0f} s, {psnr(denoised, clean, peak=255):.2f} dB", flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{peak / 1e9:.2f} GB at the peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="idf")
    parser.add_argument("--side", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--frame", action="store_true", help="denoise a 4K frame without and with DIC instead"
    )
    options = parser.parse_args()
    if options.frame:
        frame(options.model)
    else:
        compare(options.model, options.side, options.rounds)


if __name__ == "__main__":
    main()
