"""The Lightning module: one step, the rate's schedule, validation and what a checkpoint holds."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import lightning
import torch
from torch import Tensor, nn

from anynoise.errors import TrainingError
from anynoise.models.own import sigma_argument
from anynoise.nn import IDF
from anynoise.training.checkpoints import as_stored
from anynoise.training.data import Batch, Batches, LoadPictures
from anynoise.training.draws import Draws
from anynoise.training.fusing import middle
from anynoise.training.history import History
from anynoise.training.muon import Muon
from anynoise.training.objectives import LOSSES, WITH_SPOTS, patch_psnr
from anynoise.training.pictures import Pictures
from anynoise.training.reading import PictureFiles
from anynoise.training.recipe import Optimiser, Recipe
from anynoise.training.soap import Soap

# Reading the loss stalls a GPU, so it is looked at only now and then.
_LOOK_EVERY = 25
_VALIDATION_PATCHES = 128


@dataclass(frozen=True)
class Status:
    """How far a run has come. `psnr` is the validation figure, on the steps that have one."""

    step: int
    done: float
    loss: float
    psnr: float | None


def rate_at(settings: Optimiser, step: int, done: float) -> float:
    """A linear rise, then a plateau, halvings or half a cosine, and at the end a linear fall to zero."""
    rate = settings.rate
    if settings.cosine_to is not None:
        rate += (settings.cosine_to - rate) * (1 - math.cos(math.pi * done)) / 2
    if settings.halve_every:
        rate *= 0.5 ** (step // settings.halve_every)
    rise = min(1, (step + 1) / max(1, settings.warmup))
    return rate * rise * (min(1, (1 - done) / settings.cooldown) if settings.cooldown else 1)


def set_rate(optimiser: torch.optim.Optimizer, rate: float) -> None:
    """Each group of weights gets its share of the rate."""
    for group in optimiser.param_groups:
        group["lr"] = rate * group.get("share", 1)


class Learner(lightning.LightningModule):
    def __init__(
        self,
        network: nn.Module,
        recipe: Recipe,
        pictures: tuple[Sequence[PictureFiles], Sequence[PictureFiles]],
        history: History,
        checkpoint: Path,
        report: Callable[[Status], None],
        load_pictures: LoadPictures = Pictures,
    ) -> None:
        super().__init__()
        self.network, self.recipe, self.checkpoint, self.report = network, recipe, checkpoint, report
        self.training_pictures, self.validation_pictures = pictures
        self.load_pictures, self.sigma_argument = load_pictures, sigma_argument(network)
        self.history, self._last_tick = history, math.nan
        self._losses: list[Tensor] = []
        self._loss = torch.compile(self.loss, dynamic=False) if recipe.run.compile else self.loss

    @property
    def done(self) -> float:
        """The share of the run that is behind it, by steps or by time."""
        run = self.recipe.run
        return min(
            1, max(self.global_step / run.steps, self.history.seconds / 60 / (run.minutes or math.inf))
        )

    def loss(self, noisy: Tensor, target: Tensor, *told: Tensor) -> Tensor:
        images = [
            self.denoised(noisy, *told),
            target,
            middle(noisy) if self.recipe.run.followed_by else noisy,
        ]
        if isinstance(self.network, IDF):  # Its paper takes the loss in the block's own units.
            images = [self.network.normalize(image) for image in images]
        run = self.recipe.run
        return LOSSES[run.loss](*images, *[run.spot_weight] * (run.loss in WITH_SPOTS))

    def denoised(self, noisy: Tensor, told: Tensor | None = None) -> Tensor:
        if self.recipe.network.is_own:
            noisy = noisy.clone(memory_format=torch.contiguous_format)  # It may view it, or work in place.
        return self.network(noisy, **{} if told is None else {self.sigma_argument or "told": told})

    def batches(self, recipe: Recipe, pictures: Sequence[PictureFiles], seed: Sequence[int]) -> Batches:
        return Batches(recipe, pictures, self.device, seed, self.load_pictures, bool(self.sigma_argument))

    def train_dataloader(self) -> Iterator[Batch]:
        seed = [self.recipe.run.seed, 1 + self.global_rank]
        yield from self.batches(self.recipe, self.training_pictures, seed).from_step(self.global_step)

    def on_train_start(self) -> None:
        # For the networks that draw numbers of their own, such as SwinIR's dropped branches.
        torch.manual_seed(hash((self.recipe.run.seed, self.global_rank, self.global_step)))
        supervised = replace(self.recipe, run=replace(self.recipe.run, objective="supervised"))
        held_out = self.batches(supervised, self.validation_pictures, [0, 0])
        pairs = held_out.pairs(min(_VALIDATION_PATCHES, 16 * self.recipe.data.batch), 0)
        self._validation = held_out.told(*pairs, self.recipe.data.told_share, Draws([0], self.device))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings = self.recipe.optimiser
        dtype = torch.bfloat16 if self.recipe.run.precision == "bf16-mixed" else torch.float32
        if settings.kind == "muon":
            return Muon(self.network, settings.rate, settings.weight_decay, dtype)
        if settings.kind == "soap":
            return Soap(self.network.parameters(), settings.rate, settings.weight_decay)
        return torch.optim.AdamW(self.network.parameters(), settings.rate, weight_decay=settings.weight_decay)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        set_rate(self.trainer.optimizers[0], rate_at(self.recipe.optimiser, self.global_step, self.done))

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss = self._loss(*(part.contiguous(memory_format=torch.channels_last) for part in batch))
        self._losses.append(loss.detach())
        return loss

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        # The clock starts after the first step, which may have spent a minute compiling.
        now = time.monotonic()
        seconds, self._last_tick = 0 if math.isnan(self._last_tick) else now - self._last_tick, now
        if self.recipe.run.minutes:  # Several devices must stop at the same step.
            seconds = self.trainer.strategy.broadcast(seconds)
        self.history.advance(seconds)
        self.trainer.should_stop = self.done >= 1
        validating = self.trainer.should_stop or self.global_step % self.recipe.run.validate_every == 0
        if not validating and self.global_step % _LOOK_EVERY:
            return
        loss = self.trainer.strategy.reduce(torch.stack(self._losses).mean()).item()
        psnr = self.validate() if validating else None
        self._losses.clear()
        if not math.isfinite(loss + (psnr or 0)):
            kept = (
                f"The last good checkpoint is {self.checkpoint}"
                if self.checkpoint.exists()
                else "Nothing was saved"
            )
            raise TrainingError(
                f"The loss became NaN or infinite by step {self.global_step}, which usually means that "
                f"optimiser.rate is too high. {kept}."
            )
        if validating:
            self.trainer.save_checkpoint(self.checkpoint)
        if self.trainer.is_global_zero:
            self.report(Status(self.global_step, self.done, loss, psnr))

    @torch.no_grad()
    def validate(self) -> float:
        """Mean PSNR over the same noisy patches of held-out pictures."""
        self.network.eval()
        noisy, target, *told = self._validation
        batches = zip(*(part.split(self.recipe.data.batch) for part in (noisy, *told)), strict=True)
        output = torch.cat([self.denoised(*batch) for batch in batches])
        self.network.train()
        return patch_psnr(output, target).mean().item()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["anynoise"] = as_stored(self.recipe, self.history)
