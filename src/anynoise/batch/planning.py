"""Decide, before any work, which files are read and what each output is called."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from anynoise.batch.options import Job, Options
from anynoise.errors import AnynoiseError, FormatError, InputError
from anynoise.formats import NotAnImageError, format_by_suffix, identify, split_suffix
from anynoise.formats.places import Place, beside, is_store, locate, name_of, named_as_store, under

MARK = ".denoised"


def plan(
    names: Sequence[str | os.PathLike[str]], output: str | os.PathLike[str] | None, options: Options
) -> list[Job]:
    inputs = list(dict.fromkeys(map(locate, names)))
    target = None if output is None else locate(output)
    if output is not None and target is not None and not _is_folder(output, target, inputs):
        if len(inputs) > 1:
            raise InputError(f"{output}: several inputs need a folder as their output, not a file.")
        jobs = [Job(inputs[0], target, named=True)]
    else:
        jobs = _without_collisions(list(_jobs(inputs, target, options)))
    if not jobs:
        raise FormatError(f"{', '.join(map(str, inputs))}: no images found.")
    if options.residual and len(jobs) > 1:
        raise InputError(f"--residual names one file, but there are {len(jobs)} inputs.")
    return [_routed(job, options) for job in jobs]


def _routed(job: Job, options: Options) -> Job:
    to_store = named_as_store(job.output) if job.named else is_store(job.source)
    in_blocks = is_store(job.source) and to_store and not options.crop
    if isinstance(job.output, str) and not to_store:
        raise InputError(f"{job.output}: only a Zarr store is written to a URL. End its name in .zarr.")
    if isinstance(job.source, str) and not in_blocks:
        raise InputError(f"{job.source}: a store at a URL is only denoised whole, into another .zarr.")
    if options.scheduler is not None and not in_blocks:
        raise InputError(
            f"{job.source}: --scheduler is only for a whole Zarr store that is written as one. "
            "Convert other files first, with --strength 0 -o NAME.ome.zarr."
        )
    if options.residual and (in_blocks or named_as_store(options.residual)):
        raise InputError(f"{job.source}: --residual is written as a file, and for a store only with --crop.")
    return replace(job, in_blocks=in_blocks)


def _is_folder(output: str | os.PathLike[str], path: Place, inputs: Sequence[Place]) -> bool:
    if named_as_store(path):
        return False
    if isinstance(path, str):
        return not format_by_suffix(name_of(path))
    if path.is_dir() or os.fspath(output).endswith(("/", os.sep)):
        return True
    if path.exists() or format_by_suffix(path.name):
        return False
    if len(inputs) > 1 or isinstance(inputs[0], str) or inputs[0].is_dir():
        return True
    # DICOM files often have no suffix, and then their outputs need none.
    return not path.suffix and format_by_suffix(inputs[0].name) is not None


def _jobs(inputs: Sequence[Place], folder: Place | None, options: Options) -> Iterator[Job]:
    places = _places_under_output(inputs)
    for path, place in zip(inputs, places, strict=True):
        named = path.resolve() if isinstance(path, Path) and path.name in ("", "..") else path
        if isinstance(path, str) or is_store(path) or not path.is_dir():
            name = _output_name(named, options, marked=folder is None)
            yield Job(path, beside(named, name) if folder is None else under(folder, place.with_name(name)))
            continue
        if folder is not None:
            root = under(folder, place) if len(inputs) > 1 else folder
        else:
            root = beside(named, name_of(named) + ".crop" * bool(options.crop) + MARK)
        for file in _images_in(path, avoiding=folder or root):
            name = _output_name(file, options, marked=False)
            yield Job(file, under(root, file.relative_to(path).parent / name), found=True)


def _places_under_output(inputs: Sequence[Place]) -> list[Path]:
    """Each input's own name; or, if two share a name, the paths that tell them apart."""
    paths = [Path(os.path.abspath(path)) for path in inputs]  # noqa: PTH100 (a link keeps its own name)
    if len({path.name.casefold() for path in paths}) == len(set(paths)):
        return [Path(path.name) for path in paths]
    return [path.relative_to(os.path.commonpath([path.parent for path in paths])) for path in paths]


def _images_in(folder: Path, avoiding: Place) -> Iterator[Path]:
    def wanted(name: str) -> bool:
        return not name.startswith(".") and not split_suffix(name)[0].endswith(MARK)

    output = avoiding.resolve() if isinstance(avoiding, Path) else None
    refusals: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=refusals.append):
        folders[:] = sorted(
            name for name in folders if wanted(name) and Path(parent, name).resolve() != output
        )
        stores = [name for name in folders if is_store(Path(parent, name))]
        folders[:] = [name for name in folders if name not in stores]
        yield from (Path(parent, name) for name in stores)
        for path in (Path(parent, name) for name in sorted(files) if wanted(name)):
            try:
                identify(path)
            except NotAnImageError:
                continue
            except (AnynoiseError, OSError):
                if not path.is_file() and not format_by_suffix(path.name):
                    continue  # any other fault is reported when the file's turn comes
            yield path
    # A subfolder that cannot be listed fails in its turn, as a file would.
    yield from (Path(error.filename) for error in refusals)


def _output_name(path: Place, options: Options, marked: bool) -> str:
    stem, suffix = split_suffix(name_of(path))
    if isinstance(path, Path):
        with suppress(AnynoiseError, OSError):
            found = identify(path)
            suffix = found.becomes or (".tif" if options.crop and not found.dtypes else suffix)
    # A trial must not take the name of the full result, or --skip-existing would leave it there.
    return stem + (".crop" * bool(options.crop) + MARK) * marked + suffix


def _without_collisions(jobs: list[Job]) -> list[Job]:
    def key(path: Place) -> str:
        return os.path.realpath(path) if isinstance(path, Path) else path

    jobs = list({(key(beside(job.source, "")), name_of(job.source)): job for job in jobs}.values())
    # A pattern such as *.png, typed a second time, also matches the first run's outputs.
    outputs = {key(job.output) for job in jobs}
    jobs = [job for job in jobs if key(job.source) not in outputs or key(job.source) == key(job.output)]
    uses = Counter(key(job.output).casefold() for job in jobs)
    for number, job in enumerate(jobs):
        old_suffix, (stem, suffix) = split_suffix(name_of(job.source))[1], split_suffix(name_of(job.output))
        if uses[key(job.output).casefold()] > 1 and old_suffix != suffix:  # a.dng beside a.tif
            name = stem.removesuffix(MARK) + old_suffix + MARK * stem.endswith(MARK) + suffix
            jobs[number] = replace(job, output=beside(job.output, name))
    for output, count in Counter(key(job.output) for job in jobs).items():
        if count > 1:
            raise InputError(
                f"{output}: {count} inputs would be written there. Denoise them in separate runs."
            )
    return jobs
