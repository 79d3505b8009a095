"""Take one file from its input to its output."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from anynoise.atomic import require_free, writing
from anynoise.batch.axes import settle_axes
from anynoise.batch.cropping import cropped, plan_cut
from anynoise.batch.denoising import PieceDenoiser, result_of
from anynoise.batch.neighbours import NeighbourReader, require_axis
from anynoise.batch.options import Options
from anynoise.batch.overlap import Turns, one_ahead
from anynoise.batch.planning import Job
from anynoise.batch.residual import Residual
from anynoise.engine.blocks import Reach
from anynoise.engine.tiling import Region
from anynoise.errors import FormatError
from anynoise.formats import (
    Edit,
    Format,
    Metadata,
    Source,
    Stack,
    exif,
    format_by_suffix,
    identify,
    open_image,
)
from anynoise.formats.opening import is_gzipped
from anynoise.formats.saving import gzipping, left_behind, require_fit
from anynoise.threads import workers

# With reading and writing overlapped: one read, one waiting, one in and one out of the engine, one written.
_PIECES_IN_FLIGHT = 5


@dataclass
class FileRun:
    job: Job
    options: Options
    turns: Turns
    note: Callable[[str], None]
    progress: Callable[[float], None]  # is told of each fraction of this file finished

    def run(self) -> list[Stack]:
        """Returns the stacks that were written, which can no longer be read."""
        # Planning sends no other URL here than that of a new store, whose name alone is taken from this.
        self._source, self._output, options = Path(self.job.source), Path(self.job.output), self.options
        own = identify(self._source)
        target, gzipped = self._target(own)
        if target.name != "Zarr":
            require_free(self._output, self._source, options.overwrite)
        if options.residual:
            if options.residual.resolve() in (self._output.resolve(), self._source.resolve()):
                raise FormatError(f"{options.residual}: the residual needs a name of its own.")
            require_free(options.residual, self._source, options.overwrite or options.skip_existing)
        # The input is closed before the output takes its name, which may be the same.
        with ExitStack() as outputs, ExitStack() as self._held:
            source = self._held.enter_context(open_image(self._source, options.max_pixels))
            return self._write(source, own, target, gzipped, outputs)

    def _target(self, own: Format) -> tuple[Format, bool]:
        """The output's format, and whether it is gzipped."""
        source, output = self._source, self._output
        named = format_by_suffix(output.name)
        if named and (self.job.named or own.becomes or (self.options.crop and not own.dtypes)):
            return named, output.name.lower().endswith(".gz")
        if (
            self.job.named
            and output.suffix.lower() not in ("", source.suffix.lower())
            and own.name != "DICOM"
        ):
            raise FormatError(
                f"{output}: {output.suffix} is no format that anynoise writes. Use .tif or .png."
            )
        if named and named is not own:
            self.note(f"It is a {own.name} file despite its name, and so is the output.")
        return own, source.is_file() and is_gzipped(source)

    def _write(
        self, source: Source, own: Format, target: Format, gzipped: bool, outputs: ExitStack
    ) -> list[Stack]:
        options, output = self.options, self._output
        settings = options.settings
        stacks = settle_axes(source.stacks, options.axes, self.note, settings.across)
        if settings.across:
            require_axis(stacks, settings.across, self.note)
        ready = [s if result_of(s, settings) is s else s.in_physical_units() for s in stacks]
        results = [result_of(stack, settings) for stack in ready]
        same = target is own and not own.becomes and not options.crop and self._source.is_file()
        rewriting = same and source.can_rewrite(results, output.name)
        regions: Sequence[Region | None] = [None] * len(stacks)
        if rewriting:
            retyped = [new for new, old in zip(results, stacks, strict=True) if new.dtype != old.dtype]
            require_fit(output, target, retyped, types_only=True)
        else:
            ready = [stack.in_physical_units().as_planes(target.axis_order) for stack in stacks]
            if options.crop:
                ready, regions = self._windows(source, ready)
            results = [result_of(stack, settings) for stack in ready]
            require_fit(
                output, target, [_cut(stack, region) for stack, region in zip(results, regions, strict=True)]
            )
        module = target.load(output)
        ready = [stack.with_whole_planes() for stack in ready]
        residuals = self._residuals(ready, regions)
        edit = Edit(options.record(), output.name, self.note, changes_pixels=settings.changes_pixels)

        self._held.enter_context(self.turns.room_for(sum(stack.nbytes for stack in source.stacks)))
        denoised = list(self._denoised(ready, regions, residuals))
        if target.name == "Zarr":
            from anynoise.batch.stores.draft import drafting

            draft = outputs.enter_context(drafting(self.job.output, self._source, options.overwrite))
            claimed = [stack.mapped(draft.claim.passing) for stack in denoised]
            draft.documents = module.create(draft.claim.folder, claimed, source.metadata, edit)
        else:
            out = outputs.enter_context(_output_file(output, gzipped, options.overwrite))
            if rewriting:
                source.rewrite(out, denoised, edit)
            else:
                module.create(out, denoised, source.metadata, edit)
        if not rewriting and (lost := left_behind(target, denoised, source.metadata)):
            self.note(f"Not carried over to the new {target.name} file: {'; '.join(lost)}.")
        if options.residual:
            self._write_residual(options.residual, residuals, edit, outputs)
        for text in source.notes:
            self.note(text)
        self.turns.check()
        return denoised

    def _windows(self, source: Source, planes: list[Stack]) -> tuple[list[Stack], list[Region]]:
        """The surroundings of the crop, and its place in them, for each image as large as the first."""
        assert self.options.crop
        alike = [s for s in planes if all(s.size(axis) == planes[0].size(axis) for axis in "YX")]
        if len(alike) < len(planes):
            self.note("The crop leaves out the images that differ in size from the first.")
        if source.metadata.affine is not None:
            source.metadata.affine = None
            source.metadata.other.append("position in space")
        reach, orientation = Reach.of(self.options.settings), exif.orientation(source.metadata.exif)
        cuts = [plan_cut(stack, self.options.crop, orientation, reach) for stack in alike]
        return [cropped(s, cut.window) for s, cut in zip(alike, cuts, strict=True)], [
            cut.region for cut in cuts
        ]

    def _denoised(
        self, stacks: list[Stack], regions: Sequence[Region | None], residuals: list[Residual]
    ) -> Iterator[Stack]:
        reading, denoising = (self._held.enter_context(workers(1)) for _ in range(2))
        budget, work = self.options.settings.memory_bytes, 0

        def advance(pixels: int) -> None:
            self.turns.check()
            self.progress(pixels / work)

        for number, (stack, region) in enumerate(zip(stacks, regions, strict=True)):
            settings = self.options.settings
            in_flight = (
                _PIECES_IN_FLIGHT * max(stack.nbytes, result_of(stack, settings).nbytes) // stack.count
            )
            overlapped = stack.count > 1 and in_flight <= budget // 2
            if overlapped:
                settings = replace(settings, memory=budget - in_flight)
                # Neighbours are not read in turn, so there is no next piece to read ahead.
                stack = stack if settings.across else one_ahead(stack, reading)
            room = settings.memory_bytes // 4
            reader = NeighbourReader(stack, settings.across, room)
            if reader.nbytes:
                settings = replace(settings, memory=settings.memory_bytes - min(reader.nbytes, room))
            denoiser = PieceDenoiser(stack, settings, advance, self.note)
            work += denoiser.work
            result = self._through(reader, denoiser, region, residuals[number] if residuals else None)
            yield one_ahead(result, denoising) if overlapped else result

    def _through(
        self,
        reader: NeighbourReader,
        denoiser: PieceDenoiser,
        region: Region | None,
        residual: Residual | None,
    ) -> Stack:
        watch = self.options.watch and self.options.watch(self.job, _cut(denoiser.stack, region))

        def read(index: int) -> np.ndarray:
            before, neighbours = reader(index)
            with self.turns.engine:
                self.turns.check()
                after = denoiser(before, neighbours)
            if region:
                before, after = before[region], after[region]
            if residual:
                residual.add(index, before, after)
            if watch:
                watch(index, before, after)
            return after

        return replace(_cut(result_of(denoiser.stack, denoiser.settings), region), read=read)

    def _residuals(self, stacks: list[Stack], regions: Sequence[Region | None]) -> list[Residual]:
        if (path := self.options.residual) is None:
            return []
        if (target := format_by_suffix(path.name)) is None:
            raise FormatError(
                f"{path}: the residual needs the suffix of a format that holds floats, such as .tif."
            )

        folder = next(parent for parent in path.resolve().parents if parent.is_dir())
        residuals = []
        for stack, region in zip(stacks, regions, strict=True):
            spool = self._held.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
            residuals.append(Residual(_cut(stack, region), cast(BinaryIO, spool)))
        require_fit(path, target, [residual.as_planes(target.axis_order) for residual in residuals])
        target.load(path)  # a missing extra is reported before any work
        return residuals

    def _write_residual(self, path: Path, residuals: list[Residual], edit: Edit, outputs: ExitStack) -> None:
        # It takes its name before the output does, so a run that is resumed never lacks it.
        target, options = cast(Format, format_by_suffix(path.name)), self.options
        file = _output_file(
            path, path.name.lower().endswith(".gz"), options.overwrite or options.skip_existing
        )
        stacks = [residual.as_planes(target.axis_order) for residual in residuals]
        edit = replace(edit, record=f"{edit.record} residual", name=path.name)
        target.load(path).create(outputs.enter_context(file), stacks, Metadata(), edit)


def _cut(stack: Stack, region: Region | None) -> Stack:
    return stack if region is None else cropped(stack, region)


@contextmanager
def _output_file(path: Path, gzipped: bool, overwrite: bool) -> Iterator[BinaryIO]:
    with writing(path, overwrite) as file, ExitStack() as layers:
        yield layers.enter_context(gzipping(file, path.resolve().parent)) if gzipped else file
