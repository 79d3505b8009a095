"""Make the files in `files/`, which only 0.1.0 can do. With its source in OLD:

PYTHONPATH=OLD/src:tests python tests/released/record.py OLD
"""

import contextlib
import inspect
import json
import shutil
import sys
import tempfile
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import tifffile
import zarr
from released import program
from released.describing import flags_of, parameters_of

import anynoise
from anynoise.batch.stores import draft, grid
from anynoise.training.recipe import read_recipe

FILES, OLD = Path(__file__).resolve().with_name("files"), Path(sys.argv[1]).resolve()


def names():
    for path in sorted(OLD.glob("src/**/__init__.py")):
        package = import_module(".".join(path.parent.relative_to(OLD / "src").parts).removesuffix(".napari"))
        for name in getattr(package, "__all__", ()):
            value = getattr(package, name)
            yield f"{package.__name__}:{name}", parameters_of(value)
            ours = [kind for kind in getattr(value, "__mro__", ()) if kind.__module__.startswith("anynoise")]
            for member in sorted({member for kind in ours for member in vars(kind) if member[0] != "_"}):
                method = getattr(value, member)
                yield f"{package.__name__}:{name}.{member}", parameters_of(method) * inspect.isroutine(method)


def leave_files():
    """A finished file, and a store of which a part is done."""
    movie = np.uint16(1000 * program.picture(6, 16, 24))
    tifffile.imwrite("a.tif", movie[0])
    anynoise.denoise_file("a.tif", "done.tif", model="fast")
    zarr.create_array("a.zarr", data=movie, chunks=(1, 16, 24), dimension_names="tyx")
    note_done = draft.Draft.note_done

    def interrupt(self, task):
        note_done(self, task)
        if task == 2:
            raise KeyboardInterrupt

    with (
        mock.patch.object(grid, "_PIXELS", 1),
        mock.patch.object(draft.Draft, "note_done", interrupt),
        contextlib.suppress(KeyboardInterrupt),
    ):
        anynoise.denoise_file("a.zarr", "b.zarr", model="fast")


def write(name, rows):
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in rows.items())
    (FILES / name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


assert anynoise.__version__ == "0.1.0"
write("names.json", dict(names()))
write("flags.json", {name: flags_of(name) for name in ("adapt", "denoise", "evaluate", "inspect", "train")})
recipes = sorted(OLD.glob("recipes/*.toml"))
write("recipes.json", {path.name: [path.read_text(), asdict(read_recipe(path))] for path in recipes})
for part in (*program.PARTS, leave_files):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if results := part():
            np.savez_compressed(FILES / f"{part.__name__}.npz", **results)
        else:
            shutil.make_archive(str(FILES / "left"), "zip")
