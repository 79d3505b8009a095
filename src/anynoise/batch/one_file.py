"""Take one file from its input to its output."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from anynoise.batch.axes import settle_axes
from anynoise.batch.cropping import crop_regions, cropped
from anynoise.batch.images import require_axis, result_of
from anynoise.batch.options import Job, Options, PieceWatcher
from anynoise.batch.outputs import output_of, residual_output
from anynoise.batch.residual import collecting
from anynoise.batch.sharing import SharedResources
from anynoise.batch.streaming import streaming
from anynoise.engine.tiling import Region
from anynoise.formats import Edit, Format, Metadata, Source, Stack, identify, open_image
from anynoise.formats.saving import left_behind, require_fit
from anynoise.formats.single_file import Output
from anynoise.notes import note


def run_file(
    job: Job, options: Options, shared: SharedResources, progress: Callable[[float], None]
) -> list[Stack]:
    """Returns the stacks that were written, which can no longer be read."""
    own = identify(Path(job.source))  # Planning sends no input at a URL here.
    output = output_of(job, own, options)
    output.require_free()
    if removed := options.residual and residual_output(options.residual, output, options):
        removed.require_free()
    # The input is closed before the output takes its name, which may be the same.
    with ExitStack() as written, ExitStack() as held:
        source = held.enter_context(open_image(output.source, options.max_pixels))
        stacks, regions, rewriting = _prepared(source, own, output, options)
        shapes = list(map(cropped, stacks, regions))
        residuals = held.enter_context(collecting(shapes, removed)) if removed else []
        edit = Edit(options.record(), output.path.name, note, changes_pixels=options.settings.changes_pixels)

        held.enter_context(shared.room_for(sum(stack.nbytes for stack in source.stacks)))
        watchers: list[list[PieceWatcher]] = [[r.add] for r in residuals] or [[] for _ in stacks]
        if options.watch:
            watchers = [[*each, options.watch(job, s)] for each, s in zip(watchers, shapes, strict=True)]
        wanted = list(zip(stacks, regions, watchers, strict=True))
        denoised = held.enter_context(streaming(wanted, options.settings, shared, progress))
        if rewriting:
            written.enter_context(output.rewriting(source, denoised, edit))
        else:
            written.enter_context(output.creating(denoised, source.metadata, edit))
            if lost := left_behind(output.format, denoised, source.metadata):
                note(f"Not carried over to the new {output.format.name} file: {'; '.join(lost)}.")
        if removed:  # It takes its name before the output does, so a run that is resumed never lacks it.
            planes = [residual.as_planes(removed.format.axis_order) for residual in residuals]
            edit = replace(edit, record=f"{edit.record} residual", name=removed.path.name)
            written.enter_context(removed.creating(planes, Metadata(), edit))
        for text in source.notes:
            note(text)
        shared.check()
        return denoised


def _prepared(
    source: Source, own: Format, output: Output, options: Options
) -> tuple[list[Stack], Sequence[Region | None], bool]:
    """The stacks as the output takes them, the crop of each, and whether the input can be rewritten."""
    settings, target, path = options.settings, output.format, output.path
    stacks = settle_axes(source.stacks, options.axes, settings.across)
    if settings.across:
        require_axis(stacks, settings.across)
    ready = [s if result_of(s, settings) is s else s.in_physical_units() for s in stacks]
    results = [result_of(stack, settings) for stack in ready]
    same = target is own and not own.becomes and not options.crop
    regions: Sequence[Region | None] = [None] * len(stacks)
    if rewriting := same and source.can_rewrite(results, path.name):
        retyped = [new for new, old in zip(results, stacks, strict=True) if new.dtype != old.dtype]
        require_fit(path, target, retyped, types_only=True)
    else:
        ready = [stack.in_physical_units().as_planes(target.axis_order) for stack in stacks]
        if options.crop:
            ready, regions = crop_regions(ready, options.crop, source.metadata)
        results = [result_of(stack, settings) for stack in ready]
        require_fit(path, target, list(map(cropped, results, regions)))
    target.load(path)  # a missing extra is reported before any work
    return [stack.with_whole_planes() for stack in ready], regions, rewriting
