"""Train the U-Net on the compiled layers, whose blocks take a third of PyTorch's multiplications."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from anynoise.models.native.kernels import TO_POINTS, WIDTH_STEP, Matrix, aligned, as_c
from anynoise.models.native.libraries import libraries
from anynoise.nn.told import Modulation
from anynoise.nn.unet import Block
from anynoise.threads import workers

# From a kernel's 9 taps to its 36 points, in the layers' order.
_TAPS_TO_POINTS = torch.tensor(np.einsum("px,qy->pqyx", TO_POINTS, TO_POINTS).reshape(36, 9)).float()


@contextmanager
def compiled_layers(network: nn.Module, library: ctypes.CDLL | None = None) -> Iterator[None]:
    """Meanwhile, its parts use the layers for every input that suits them, and PyTorch for the others."""
    library = library or next(iter(libraries().values()), None)
    passes: dict[type, Callable[..., Tensor]] = {Block: _block, Modulation: _modulation} if library else {}
    parts: list[Any] = [part for part in network.modules() if type(part) in passes]
    for part in parts:
        part.forward = partial(passes[type(part)], part, library)
    try:
        yield
    finally:
        for part in parts:
            del part.forward


def _suits(x: Tensor) -> bool:
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return plain and x.shape[1] % WIDTH_STEP == 0


def _modulation(modulation: Modulation, library: ctypes.CDLL, x: Tensor, cells: Tensor) -> Tensor:
    if not _suits(x):
        return Modulation.forward(modulation, x, cells)
    inputs = (part.permute(0, 2, 3, 1).contiguous() for part in (x, modulation.change(cells)))
    return _Modulation.apply(library, *inputs, modulation.side).permute(0, 3, 1, 2)


class _Modulation(torch.autograd.Function):
    """The patches pass as one tall image."""

    @staticmethod
    def forward(ctx: Any, library: ctypes.CDLL, x: Tensor, changes: Tensor, side: int) -> Tensor:
        shape, out = np.array(x.flatten(0, 1).shape, np.intp), torch.empty_like(x)
        _call(library.modulate_cells, 0, shape[0], shape, x, changes, side, out)
        ctx.library, ctx.shape, ctx.side = library, shape, side
        ctx.save_for_backward(x, changes)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, changes = ctx.saved_tensors
        results = torch.empty_like(x), torch.zeros_like(changes)
        inputs = ctx.shape, x, changes, ctx.side, gradient.contiguous()
        _call(ctx.library.modulate_cells_backward, *inputs, *results)
        return None, *results, None


def _block(block: Any, library: ctypes.CDLL, x: Tensor) -> Tensor:
    _, width, rows, columns = x.shape
    if not _suits(x) or block.mix.kernel_size != (1, 1) or rows % 4 or columns % 4:
        return Block.forward(block, x)
    # (points, in, out), as the layers multiply.
    value = (_TAPS_TO_POINTS @ block.value.weight.permute(2, 3, 1, 0).reshape(9, -1)).view(36, width, width)
    weights = value, block.value.bias, block.mix.weight.flatten(1).T, block.mix.bias
    return _Block.apply(library, x.permute(0, 2, 3, 1).contiguous(), *weights).permute(0, 3, 1, 2)


class _Block(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, library: ctypes.CDLL, x: Tensor, *weights: Tensor) -> Tensor:
        value, value_bias, mix, mix_bias = (weight.contiguous() for weight in weights)
        matrices = [
            Matrix.at(matrix.data_ptr(), bias.data_ptr(), len(bias))
            for matrix, bias in ((value, value_bias), (mix, mix_bias))
        ]
        hidden, out = torch.empty_like(x), torch.empty_like(x)

        def run(patches: slice) -> None:
            _call_block(library, "block_forward", [x[patches], *matrices], [hidden[patches], out[patches]])

        _in_threads(run, len(x))
        ctx.library = library
        ctx.save_for_backward(x, hidden, value, mix)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, hidden, *weights = ctx.saved_tensors
        transposed, width = [weight.mT.contiguous() for weight in weights], x.shape[3]
        gradient = gradient.contiguous()
        to_input = gradient.clone()

        def run(patches: slice) -> Tensor:
            to_weights = torch.zeros(37 * width + 2, width)
            inputs = [x[patches], hidden[patches], gradient[patches], *transposed]
            _call_block(ctx.library, "block_backward", inputs, [to_input[patches], to_weights])
            return to_weights

        first, *others = _in_threads(run, len(x))
        value, mix, (value_bias, mix_bias) = sum(others, first).split([36 * width, width, 2])
        return None, to_input, value.view(36, width, width), value_bias, mix, mix_bias


def _call_block(library: ctypes.CDLL, name: str, inputs: list[Any], outputs: list[Tensor]) -> None:
    patches, *shape = inputs[0].shape
    scratch = aligned(library.training_scratch(as_c(shape[2])))
    _call(getattr(library, name), patches, np.array(shape, np.intp), *inputs, scratch, *outputs)


def _call(function: Callable[..., None], *values: object) -> None:
    function(*(as_c(value.detach().numpy() if isinstance(value, Tensor) else value) for value in values))


def _in_threads(run: Callable[[slice], Any], patches: int) -> list[Any]:
    each = -(-patches // torch.get_num_threads())
    first, *others = (slice(start, start + each) for start in range(0, patches, each))
    with workers(len(others) or 1) as pool:
        pending = [pool.submit(run, share) for share in others]
        return [run(first), *(other.result() for other in pending)]
