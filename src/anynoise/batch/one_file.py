"""Take one file from its input to its output."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from anynoise.batch.bounds import keep_bounds, note_gaps
from anynoise.batch.frames import axis_of_frames, within_a_frame
from anynoise.batch.noise_map import add_levels, collecting_levels, noise_map_output
from anynoise.batch.options import Job, Options, PieceWatcher
from anynoise.batch.outputs import output_of, residual_output
from anynoise.batch.preparing import Work, prepare
from anynoise.batch.residual import Residual, collecting
from anynoise.batch.sharing import SharedResources
from anynoise.batch.streaming import streaming
from anynoise.formats import Edit, Format, Metadata, Source, Stack, identify, open_image
from anynoise.formats.saving import left_behind
from anynoise.formats.single_file import Output
from anynoise.notes import note


class _Changes:
    """Watches for the first pixel that changes."""

    found = False

    def add(self, _: int, before: np.ndarray, after: np.ndarray) -> None:
        self.found = (
            self.found or before.dtype != after.dtype or not np.array_equal(before, after, equal_nan=True)
        )


def run_file(
    job: Job, options: Options, shared: SharedResources, progress: Callable[[float], None]
) -> list[Stack]:
    """Returns the stacks that were written, which can no longer be read."""
    own = identify(Path(job.source))  # Planning sends no input at a URL here.
    output, removed, mapped = _free_outputs(job, own, options)
    # The input is closed before the output takes its name, which may be the same.
    with ExitStack() as written, ExitStack() as held:
        source = held.enter_context(open_image(output.source, options.max_pixels, options.dataset))
        letter = axis_of_frames(job, source, options)
        prepared = partial(prepare, own=own, output=output, options=within_a_frame(options, letter))
        work, changes = prepared(source), _Changes()
        residuals = held.enter_context(collecting(work.shapes, removed)) if removed else []
        levels = held.enter_context(collecting_levels(work.shapes, mapped)) if mapped else []
        edit = Edit(options.record(), output.path.name, note, changes_pixels=options.settings.changes_pixels)

        held.enter_context(shared.room_for(sum(stack.nbytes for stack in source.stacks)))
        watchers = _watchers(job, options, work, changes, residuals)
        wanted = list(zip(work.stacks, work.regions, watchers, strict=True))
        settings, frame = replace(work.settings, across=options.settings.across), None
        if letter:
            joined = replace(options, settings=settings)
            frame = shared.frame_stacks.frame(
                job, letter, work.stacks[0], work.regions[0], joined, lambda other: prepared(other).stacks[0]
            )
        maps = [partial(add_levels, each) for each in levels]
        results = held.enter_context(streaming(wanted, settings, shared, progress, maps, frame))
        denoised = work.finished(results)

        def as_it_was() -> bool:
            return work.rewriting and source.copy_if_unchanged and edit.changes_pixels and not changes.found

        if work.rewriting:
            written.enter_context(output.rewriting(source, denoised, edit, as_it_was))
        else:
            written.enter_context(_converting(output, denoised, source, edit))
        # These take their names before the output does, so a run that is resumed never lacks them.
        if removed:
            written.enter_context(_creating_extra(removed, residuals, source, edit, "residual"))
        if mapped:
            written.enter_context(_creating_extra(mapped, levels, source, edit, "noise-map"))
        for text in () if as_it_was() else source.notes:
            note(text)
        shared.check()
        return denoised


def _free_outputs(job: Job, own: Format, options: Options) -> tuple[Output, Output | None, Output | None]:
    """For the result, the residual and the noise map."""
    output = output_of(job, own, options)
    output.require_free()
    removed = residual_output(options.residual, output, options) if options.residual else None
    if removed:
        removed.require_free()
    mapped = noise_map_output(options.noise_map, output, options) if options.noise_map else None
    return output, removed, mapped


def _watchers(
    job: Job, options: Options, work: Work, changes: _Changes, residuals: list[Residual]
) -> Iterator[list[PieceWatcher]]:
    """For each stack, all that is shown its pieces."""
    for number, (stack, shape) in enumerate(zip(work.stacks, work.shapes, strict=True)):
        of_results: list[PieceWatcher] = [residuals[number].add] if residuals else []
        if options.watch:
            of_results.append(options.watch(job, shape))
        yield [
            partial(keep_bounds, stack),
            partial(note_gaps, stack),
            changes.add,
            *map(work.shown_to, of_results),
        ]


@contextmanager
def _converting(output: Output, stacks: list[Stack], source: Source, edit: Edit) -> Iterator[None]:
    with output.creating(stacks, source.metadata, edit):
        if lost := left_behind(output.format, stacks, source.metadata):
            note(f"Not carried over to the new {output.format.name} file: {'; '.join(lost)}.")
        yield


def _creating_extra(
    output: Output, collected: list[Residual], source: Source, edit: Edit, word: str
) -> AbstractContextManager[None]:
    planes = [each.as_planes(output.format.axis_order) for each in collected]
    named = replace(edit, record=f"{edit.record} {word}", name=output.path.name)
    return output.creating(planes, Metadata(affine=source.metadata.affine), named)
