"""A whole training run: from a recipe and a folder to a model file."""

import copy
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import nn

from anynoise.errors import TrainingError
from anynoise.models import load_model
from anynoise.models.loading import load_network
from anynoise.nn.registry import build
from anynoise.training.checkpoints import resumed_history
from anynoise.training.compiled_layers import compiled_layers
from anynoise.training.data import LoadPictures
from anynoise.training.export import export
from anynoise.training.fusing import FuseThenDenoise
from anynoise.training.history import History
from anynoise.training.loop import Learner, Status
from anynoise.training.manifest import identify
from anynoise.training.parents import find_parent, inherit
from anynoise.training.pictures import Pictures, find_pairs, find_pictures, hold_out
from anynoise.training.recipe import Recipe, read_recipe

# Timing every way to convolve takes seconds, which only a long run earns back.
_LONG_RUN = 10_000


def train(
    recipe: Recipe | str | os.PathLike[str],
    data: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    devices: int = 1,
    progress: Callable[[Status], None] | None = None,
) -> Path:
    """Train a model on a folder of clean pictures, and write its model file.

    Parameters
    ----------
    recipe : path
        A TOML recipe.
    data : path
        A folder of pictures, searched with its subfolders. For a recipe of pairs, it holds noisy/ and clean/.
    output : path, optional
        The model file; NAME.onnx by default. A name ending in .safetensors, which IDF needs, keeps only
        the weights and metadata, and runs on PyTorch. The checkpoint is beside it, ending in .ckpt.
    resume : bool
        Go on from the checkpoint.
    overwrite : bool
        Replace an earlier model file and checkpoint.
    device : {"auto", "cpu", "cuda", "mps"}
    devices : int
        How many to train on, each with a batch of its own. Above 1, Lightning's DDP starts the calling
        script again for each further device, and only the first process writes the model file.
    progress : callable, optional
        Called every few steps with the step, the share done, the loss and the validation PSNR.

    Returns
    -------
    pathlib.Path
        The model file.
    """
    recipe = recipe if isinstance(recipe, Recipe) else read_recipe(recipe)
    # IDF decides as it runs when to stop, which no fixed graph can.
    suffixes = [".safetensors"] if recipe.network.backbone == "idf" else [".onnx", ".safetensors"]
    output = Path(output or recipe.name + suffixes[0])
    if output.suffix not in suffixes:
        raise TrainingError(f"{output}: this model file's name ends in {' or '.join(suffixes)}.")
    if output.exists() and not (resume or overwrite):
        raise TrainingError(f"{output} exists; pass --overwrite to replace it.")
    checkpoint = output.with_suffix(".ckpt")
    network, history = fit(
        recipe,
        Path(data),
        checkpoint,
        resume=resume,
        overwrite=overwrite,
        device=device,
        devices=devices,
        progress=progress,
    )
    if is_first_process():
        export(network, recipe, history, output)
    return output


def is_first_process() -> bool:
    return not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0


def fit(
    recipe: Recipe,
    data: Path,
    checkpoint: Path,
    *,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    devices: int = 1,
    progress: Callable[[Status], None] | None = None,
    load_pictures: LoadPictures = Pictures,
) -> tuple[nn.Module, History]:
    """The trained network, on the CPU, and the stages behind it."""
    if devices < 1:
        raise TrainingError(f"devices must be 1 or more, not {devices}.")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.run.seed)
        network = build(recipe.network)
    if resume:
        history, parent = resumed_history(checkpoint, recipe), None
    elif checkpoint.exists() and not overwrite:
        raise TrainingError(
            f"{checkpoint} exists; pass --resume to go on from it, or --overwrite to start again."
        )
    else:
        history, parent = _start(network, recipe, checkpoint.parent)
    start = copy.deepcopy(network)
    if resume and recipe.run.keep_parent:
        _start(start, recipe, checkpoint.parent)
    sources = find_pairs(data) if recipe.data.noise == "pairs" else find_pictures(data)
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(checkpoint.parent, os.W_OK):
        raise TrainingError(f"{checkpoint.parent}: no permission to write checkpoints there.")
    entries = identify(sources, data, recipe.data.manifest)
    pictures = hold_out(list(entries), recipe.data.validation_share)
    follower = recipe.run.followed_by
    learner = Learner(
        FuseThenDenoise(network, find_parent(follower, checkpoint.parent)) if follower else network,
        recipe,
        pictures,
        history,
        checkpoint,
        progress or (lambda status: None),
        load_pictures,
    )
    with _quiet_lightning(), torch.random.fork_rng(devices=[]):
        trainer = lightning.Trainer(
            accelerator=device,
            devices=devices,
            strategy="ddp" if devices > 1 else "auto",
            plugins=[LightningEnvironment()],
            precision=recipe.run.precision,
            max_steps=recipe.run.steps,
            gradient_clip_val=recipe.optimiser.clip or None,
            benchmark=recipe.run.steps >= _LONG_RUN,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trained, held_out = ([entries[source] for source in part] for part in pictures)
        history.begin(recipe, parent, trained, held_out, _hardware(trainer))
        # The compiler cannot see into the layers, and would lose more around them than it gains.
        with nullcontext() if recipe.run.compile else compiled_layers(network):
            trainer.fit(learner, ckpt_path=checkpoint if resume else None, weights_only=True)
    network.cpu().eval()
    if recipe.run.keep_parent:
        for weight, before in zip(network.parameters(), start.parameters(), strict=True):
            weight.detach().lerp_(before.detach(), recipe.run.keep_parent)
    return network, history


def _start(network: nn.Module, recipe: Recipe, folder: Path) -> tuple[History, str | None]:
    """Give the network its parent's weights. Returns the history so far, and the parent's name and digest."""
    if not recipe.run.start_from:
        return History(), None
    path = find_parent(recipe.run.start_from, folder)
    try:
        inherit(network, load_network(path))
    except RuntimeError as error:
        raise TrainingError(
            f"run.start_from: {recipe.run.start_from} is not the recipe's network."
        ) from error
    parent = load_model(path).info
    return History([*parent.history], {**parent.pictures}), f"{parent.name}@{parent.digest}"


def _hardware(trainer: lightning.Trainer) -> str:
    device = trainer.strategy.root_device
    if device.type == "cpu":
        return f"CPU, {trainer.world_size} × {torch.get_num_threads()} threads"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return f"{trainer.world_size} × {name}"


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its tips and banners are not ours to print."""
    logging.disable(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        logging.disable(logging.NOTSET)
