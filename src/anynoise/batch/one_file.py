"""Take one file from its input to its output."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, cast

from anynoise.atomic import require_free, writing
from anynoise.batch.axes import settle_axes
from anynoise.batch.cropping import crop_region, cropped
from anynoise.batch.images import require_axis, result_of
from anynoise.batch.options import Job, Options, PieceWatcher
from anynoise.batch.residual import Residual
from anynoise.batch.sharing import SharedResources
from anynoise.batch.streaming import streaming
from anynoise.engine.tiling import Region
from anynoise.errors import FormatError
from anynoise.formats import Edit, Format, Metadata, Source, Stack, format_by_suffix, identify, open_image
from anynoise.formats.opening import is_gzipped
from anynoise.formats.saving import gzipping, left_behind, require_fit
from anynoise.formats.tags import exif
from anynoise.notes import note


@dataclass
class FileRun:
    job: Job
    options: Options
    shared: SharedResources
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
            note(f"It is a {own.name} file despite its name, and so is the output.")
        return own, source.is_file() and is_gzipped(source)

    def _write(
        self, source: Source, own: Format, target: Format, gzipped: bool, outputs: ExitStack
    ) -> list[Stack]:
        options, output = self.options, self._output
        settings = options.settings
        stacks = settle_axes(source.stacks, options.axes, settings.across)
        if settings.across:
            require_axis(stacks, settings.across)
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
                ready, regions = self._cropped(source, ready)
            results = [result_of(stack, settings) for stack in ready]
            require_fit(
                output,
                target,
                [cropped(stack, region) for stack, region in zip(results, regions, strict=True)],
            )
        module = target.load(output)
        ready = [stack.with_whole_planes() for stack in ready]
        residuals = self._residuals(ready, regions)
        edit = Edit(options.record(), output.name, note, changes_pixels=settings.changes_pixels)

        self._held.enter_context(self.shared.room_for(sum(stack.nbytes for stack in source.stacks)))
        denoised = self._denoised(ready, regions, residuals)
        if target.name == "Zarr":
            from anynoise.formats.zarr.draft import drafting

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
            note(f"Not carried over to the new {target.name} file: {'; '.join(lost)}.")
        if options.residual:
            self._write_residual(options.residual, residuals, edit, outputs)
        for text in source.notes:
            note(text)
        self.shared.check()
        return denoised

    def _cropped(self, source: Source, planes: list[Stack]) -> tuple[list[Stack], list[Region]]:
        """Each image that is as large as the first, and the crop's place in it."""
        assert self.options.crop
        alike = [s for s in planes if all(s.size(axis) == planes[0].size(axis) for axis in "YX")]
        if len(alike) < len(planes):
            note("The crop leaves out the images that differ in size from the first.")
        if source.metadata.affine is not None:
            source.metadata.affine = None
            source.metadata.other.append("position in space")
        orientation = exif.orientation(source.metadata.exif)
        return alike, [crop_region(stack, self.options.crop, orientation) for stack in alike]

    def _denoised(
        self, stacks: list[Stack], regions: Sequence[Region | None], residuals: list[Residual]
    ) -> list[Stack]:
        wanted = []
        for number, (stack, region) in enumerate(zip(stacks, regions, strict=True)):
            watchers: list[PieceWatcher] = [residuals[number].add] if residuals else []
            if self.options.watch:
                watchers.append(self.options.watch(self.job, cropped(stack, region)))
            wanted.append((stack, region, watchers))
        return self._held.enter_context(streaming(wanted, self.options.settings, self.shared, self.progress))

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
            residuals.append(Residual(cropped(stack, region), cast(BinaryIO, spool)))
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


@contextmanager
def _output_file(path: Path, gzipped: bool, overwrite: bool) -> Iterator[BinaryIO]:
    with writing(path, overwrite) as file, ExitStack() as layers:
        yield layers.enter_context(gzipping(file, path.resolve().parent)) if gzipped else file
