"""Decide, before any work, which files are read and what each output is called."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from anynoise.batch.options import Options
from anynoise.errors import AnynoiseError, FormatError, InputError
from anynoise.formats import NotAnImageError, format_by_suffix, identify, split_suffix

MARK = ".denoised"


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path
    named: bool = False  # the user chose this very name, so its suffix chooses the format
    found: bool = False  # it was in a folder, so it may be passed over if it holds no image


def plan(inputs: Sequence[Path], output: str | os.PathLike[str] | None, options: Options) -> list[Job]:
    inputs = list(dict.fromkeys(inputs))
    if output is not None and not _is_folder(output, inputs):
        if len(inputs) > 1:
            raise InputError(f"{output}: several inputs need a folder as their output, not a file.")
        jobs = [Job(inputs[0], Path(output), named=True)]
    else:
        jobs = _without_collisions(list(_jobs(inputs, None if output is None else Path(output), options)))
    if not jobs:
        raise FormatError(f"{', '.join(map(str, inputs))}: no images found.")
    if options.residual and len(jobs) > 1:
        raise InputError(f"--residual names one file, but there are {len(jobs)} inputs.")
    return jobs


def _is_folder(output: str | os.PathLike[str], inputs: Sequence[Path]) -> bool:
    path = Path(output)
    if path.is_dir() or os.fspath(output).endswith(("/", os.sep)):
        return True
    if path.exists() or format_by_suffix(path.name):
        return False
    if len(inputs) > 1 or inputs[0].is_dir():
        return True
    # DICOM files often have no suffix, and then their outputs need none.
    return not path.suffix and format_by_suffix(inputs[0].name) is not None


def _jobs(inputs: Sequence[Path], folder: Path | None, options: Options) -> Iterator[Job]:
    places = _places_under_output(inputs)
    for path, place in zip(inputs, places, strict=True):
        if not path.is_dir():
            name = _output_name(path, options, marked=folder is None)
            yield Job(path, path.with_name(name) if folder is None else folder / place.with_name(name))
            continue
        if folder is not None:
            root = folder / place if len(inputs) > 1 else folder
        else:
            named = path if path.name not in ("", "..") else path.resolve()
            root = named.parent / (named.name + ".crop" * bool(options.crop) + MARK)
        for file in _images_in(path, avoiding=folder or root):
            name = _output_name(file, options, marked=False)
            yield Job(file, root / file.relative_to(path).parent / name, found=True)


def _places_under_output(inputs: Sequence[Path]) -> list[Path]:
    """Each input's own name; or, if two share a name, the paths that tell them apart."""
    paths = [Path(os.path.abspath(path)) for path in inputs]  # noqa: PTH100 (a link keeps its own name)
    if len({path.name.casefold() for path in paths}) == len(set(paths)):
        return [Path(path.name) for path in paths]
    return [path.relative_to(os.path.commonpath([path.parent for path in paths])) for path in paths]


def _images_in(folder: Path, avoiding: Path) -> Iterator[Path]:
    def wanted(name: str) -> bool:
        return not name.startswith(".") and not split_suffix(name)[0].endswith(MARK)

    output = avoiding.resolve()
    refusals: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=refusals.append):
        folders[:] = sorted(
            name for name in folders if wanted(name) and Path(parent, name).resolve() != output
        )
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


def _output_name(path: Path, options: Options, marked: bool) -> str:
    stem, suffix = split_suffix(path.name)
    with suppress(AnynoiseError, OSError):
        found = identify(path)
        suffix = found.becomes or (".tif" if options.crop and not found.dtypes else suffix)
    # A trial must not take the name of the full result, or --skip-existing would leave it there.
    return stem + (".crop" * bool(options.crop) + MARK) * marked + suffix


def _without_collisions(jobs: list[Job]) -> list[Job]:
    def key(path: Path) -> str:
        return os.path.realpath(path)

    jobs = list({key(job.source.parent) + os.sep + job.source.name: job for job in jobs}.values())
    # A pattern such as *.png, typed a second time, also matches the first run's outputs.
    outputs = {key(job.output) for job in jobs}
    jobs = [job for job in jobs if key(job.source) not in outputs or key(job.source) == key(job.output)]
    uses = Counter(key(job.output).casefold() for job in jobs)
    for number, job in enumerate(jobs):
        old_suffix, (stem, suffix) = split_suffix(job.source.name)[1], split_suffix(job.output.name)
        if uses[key(job.output).casefold()] > 1 and old_suffix != suffix:  # a.dng beside a.tif
            name = stem.removesuffix(MARK) + old_suffix + MARK * stem.endswith(MARK) + suffix
            jobs[number] = replace(job, output=job.output.with_name(name))
    for output, count in Counter(key(job.output) for job in jobs).items():
        if count > 1:
            raise InputError(
                f"{output}: {count} inputs would be written there. Denoise them in separate runs."
            )
    return jobs
