"""Make a file's result piece by piece, as its writer asks, within the memory budget."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from anynoise.batch.cropping import cropped
from anynoise.batch.images import image_of, result_of, settings_for
from anynoise.batch.options import PieceWatcher
from anynoise.batch.sharing import SharedResources, one_ahead
from anynoise.engine.across import helping_span
from anynoise.engine.pipeline import Pipeline
from anynoise.engine.tiling import Region
from anynoise.formats import Stack
from anynoise.settings import Settings
from anynoise.threads import workers

# With reading and writing overlapped: one read, one waiting, one in and one out of the engine, one written.
_PIECES_IN_FLIGHT = 5


@contextmanager
def streaming(
    wanted: Sequence[tuple[Stack, Region | None, Sequence[PieceWatcher]]],
    settings: Settings,
    shared: SharedResources,
    progress: Callable[[float], None],
) -> Iterator[list[Stack]]:
    """The results, for stacks in pieces of whole planes, each with its crop and those who watch it pass."""
    shapes = [cropped(stack, region) for stack, region, _ in wanted]
    work = sum(math.prod(stack.shape) // stack.size("S") for stack in shapes)

    def advance(pixels: float) -> None:
        shared.check()
        progress(pixels / work)

    with workers(1) as reading, workers(1) as denoising:
        results = []
        for stack, region, watchers in wanted:
            own, memory = settings_for(stack, settings), settings.memory_bytes
            piece_bytes = max(stack.nbytes, result_of(stack, own).nbytes) // stack.count
            if overlapped := stack.count > 1 and _PIECES_IN_FLIGHT * piece_bytes <= memory // 2:
                memory -= _PIECES_IN_FLIGHT * piece_bytes
                # Neighbours are not read in turn, so there is no next piece to read ahead.
                stack = stack if own.across else one_ahead(stack, reading)
            kept = pieces_to_keep(stack, own.across, memory // 4)
            memory -= min((kept - 1) * piece_bytes, memory // 4)
            image = replace(image_of(stack, kept), limits=result_of(stack, own).limits)
            result = _denoised(stack, Pipeline(image, own, memory), region, watchers, shared, advance)
            results.append(one_ahead(result, denoising) if overlapped else result)
        yield results


def pieces_to_keep(stack: Stack, across: str | None, room: int) -> int:
    """All that will be needed again if they fit in `room` bytes; otherwise they are read anew."""
    outer = stack.axes[: len(stack.shape) - stack.piece_ndim]
    if not across or across not in outer:
        return 1
    frames = len(helping_span(0, stack.size(across)))
    between = frames * math.prod(stack.shape[outer.index(across) + 1 : len(outer)])
    return between if between * stack.nbytes // stack.count <= room else frames


def _denoised(
    stack: Stack,
    pipeline: Pipeline,
    region: Region | None,
    watchers: Sequence[PieceWatcher],
    shared: SharedResources,
    advance: Callable[[float], None],
) -> Stack:
    image, depth = pipeline.image, len(stack.shape) - stack.piece_ndim
    inner = image.whole[depth:] if region is None else (*region, *image.whole[depth + 2 :])

    def read(index: int) -> np.ndarray:
        box = (*(slice(int(at), int(at) + 1) for at in np.unravel_index(index, stack.shape[:depth])), *inner)
        # In the file's order, for formats that can only be read forwards, and before the engine is taken.
        window = pipeline.window(box)
        for place in np.ndindex(*(span.stop - span.start for span in window[:depth])):
            spans = (slice(s.start + at, s.start + at + 1) for s, at in zip(window, place, strict=False))
            image.read((*spans, *inner))
        with shared.engine:
            shared.check()
            after = pipeline.run(box, advance)[(0,) * depth]
        for watch in watchers:
            watch(index, image.read(box)[(0,) * depth], after)
        return after

    return replace(cropped(result_of(stack, pipeline.settings), region), read=read)
