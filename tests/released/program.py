"""A program written for 0.1.0. Each part works in the current folder, and returns arrays by name.

Whatever it returns must never change, so it gives each call the stored model of 0.1.0.
"""

import contextlib
import io
import json
from pathlib import Path

import numpy as np
import tifffile
import torch
import zarr
from stored import RELEASED_FAST as MODEL

import anynoise
from anynoise import analysis, engine, formats, models, nn, noise, sampling
from anynoise.cli import main
from anynoise.formats import tiff


def picture(*shape, seed=0):
    """Waves between 0.2 and 0.8 in the last two axes, with noise."""
    y, x = np.indices(shape[-2:])
    return 0.5 + 0.3 * np.sin(x / 5) * np.cos(y / 7) + np.random.RandomState(seed).normal(0, 0.05, shape)


def arrays():
    grey, colour = picture(24, 32), picture(4, 24, 32).transpose(1, 2, 0)
    gapped, counts = np.where(np.eye(24, 32), -1, grey), np.uint16(1000 * grey)
    resources = {"tile": 64, "memory": "500MB", "threads": 1, "device": "cpu"}
    denoised = {
        "grey": anynoise.denoise(grey, model=MODEL, strength=0.7, **resources),
        "colour only": anynoise.denoise(colour[..., :3], model=MODEL, colour_only=True),
        "alpha": anynoise.denoise(colour, axes="YXS", model=MODEL, alpha=True),
        "nodata": anynoise.denoise(gapped, model=MODEL, nodata=-1),
        "dtype": anynoise.denoise(counts, model=MODEL, dtype="float32"),
        "tensor": anynoise.denoise(torch.tensor(picture(2, 24, 32)), axes="TYX", model=MODEL).numpy(),
        "module": anynoise.denoise(grey, model=anynoise.load_network(MODEL)),
    }
    told, settings = [], engine.Settings(MODEL, 0.5, False, None, None, None, 64, "1GB", 1, "cpu")
    tiles, model = np.float32(picture(1, 3, 24, 32)), models.load_model(MODEL, "cpu")
    return denoised | {
        "denoise_array": engine.denoise_array(grey, "YX", settings, limits=(0, 1), progress=told.append),
        "progress": sum(told),
        "axes": [engine.guess_axes((9, 24, 32)), engine.guess_axes((24, 32, 3))],
        "ambiguous": [engine.axes_are_ambiguous(shape) for shape in ((3, 24, 32), (24, 32))],
        "find_noise": model.find_noise(tiles, 1),
        "info": [model.info.name, model.info.digest, model.info.units, model.info.tiling],
        "bundled": sorted({"default", "fast", "idf", "stack"} & {one.name for one in anynoise.list_models()}),
    }


def files():
    movie = np.float32(picture(2, 24, 32))
    stack = formats.Stack(movie.shape, "TYX", movie.dtype, movie.__getitem__)
    edit = formats.Edit("a record", "a.tif", print)
    with Path("a.tif").open("w+b") as out:
        tiff.create(out, [stack], formats.Metadata(), edit)
    with formats.open_image(Path("a.tif"), formats.MAX_PIXELS) as source, Path("b.tif").open("w+b") as out:
        [opened] = source.stacks
        source.rewrite(out, [opened.mapped(np.negative)], edit)
    zarr.create_array("a.zarr", data=movie, dimension_names="tyx")
    crop = anynoise.denoise_file(
        "b.tif", "c.npy", model=MODEL, strength=0.9, axes="ZYX", crop=(2, 4, 16, 8), residual="r.npy"
    )
    return {
        "format": [formats.identify(Path("a.tif")).name, formats.format_by_suffix("a.png").name, opened.axes],
        "suffix": formats.split_suffix("a.ome.tif"),
        "rewritten": tifffile.imread("b.tif"),
        "crop": np.load(crop),
        "residual": np.load("r.npy"),
        "name": (default := anynoise.denoise_file("a.tif", model=MODEL, max_pixels=10**6)).name,
        "whole": tifffile.imread(default),
        "store": zarr.open_array(anynoise.denoise_file("a.zarr", model=MODEL))[...],
    }


def commands():
    def printed(line):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            assert main([*line.split(), "--model", str(MODEL)]) == 0, line
        return output.getvalue()

    tifffile.imwrite("a.tif", np.uint8(255 * picture(3, 48, 48).transpose(1, 2, 0).clip(0, 1)))
    flags = "--strength 0.8 --color-only --dtype float32 --axes YXS --nodata -1 --crop 0,8,32,16 --tile 64"
    more = (
        "--memory 1GB --threads 1 --device cpu --max-pixels 9999 --overwrite --residual r.tif --report r.html"
    )
    done = json.loads(printed(f"denoise a.tif -o b.tif {flags} {more} -q --json"))
    again = json.loads(printed("denoise a.tif -o b.tif --skip-existing --json"))
    found = json.loads(printed("inspect a.tif --axes YXS --nodata -1 --max-pixels 9999 --json"))["images"][0]
    [scores] = json.loads(
        printed("evaluate a.tif --noise gaussian --level 25 --seed 1 --saved --format json")
    )["scores"]
    measured = ("channel", "sigma", "levels", "correlation", "stripes", "clipping", "correlated")
    return {
        "denoised": tifffile.imread("b.tif"),
        "removed": tifffile.imread("r.tif"),
        "lines": [done["input"], done["output"], done["status"], again["status"], str(done["images"])],
        "inspected": [found["axes"], found["dtype"], *(key for key in measured if key in found["noise"][0])],
        **{f"evaluated {key}": scores[key] for key in ("noise", "level", "psnr", "ssim")},
    }


def research():
    clean = picture(1, 1, 16, 16).clip(0, 1)
    noisy = noise.add_noise(clean, "gaussian", 25, seed=1)
    image, denoiser = torch.tensor(noisy).float(), sampling.Denoiser(MODEL)
    estimate = denoiser(image).detach()
    kinds = ("gaussian", "poisson", "laplace", "speckle", "spatial")
    results = {
        **{kind: noise.add_noise(clean[0, 0], kind, 3, seed=2, saved=True) for kind in kinds},
        "scores": [score(estimate[0, 0].numpy(), clean[0, 0]) for score in (analysis.psnr, analysis.ssim)],
        "difficulty": analysis.difficulty(image, torch.tensor(clean).float()),
        "filters": analysis.jacobian_filters(denoiser, image, [(0, 8, 8)]),
        "iterated": sampling.denoise_iteratively(denoiser, image, max_steps=3).image,
    }
    small = {"channels": 1, "width": 8}
    for network in (
        *(kind(**small, depth=3) for kind in (nn.DnCNN, nn.FDnCNN, nn.NEArch, nn.SEArch)),
        nn.IDF(**small, iterations=2),
        nn.Restormer(**small, blocks=(1, 1, 1, 1), refinement=1),
        nn.SwinIR(**small, groups=1, blocks=2, heads=2),
    ):
        # Weights by name, as a checkpoint gives them.
        for name, weight in network.requires_grad_(False).named_parameters():
            weight.copy_(
                torch.tensor(np.random.RandomState(list(name.encode())).normal(0, 0.2, weight.shape))
            )
        results[type(network).__name__] = nn.NormalizationEquivariant(network.eval())(image)
    return results


PARTS = (arrays, files, commands, research)
