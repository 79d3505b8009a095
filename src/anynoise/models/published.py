"""Recognise other people's weights, which carry no metadata, by their keys and shapes."""

import math
from collections.abc import Callable

from anynoise.models.weights import Weights
from anynoise.nn.registry import Architecture

# What Lightning modules and DataParallel put before a network's keys.
_PREFIXES = ("", "model.", "module.", "network.")


def _idf(weights: Weights) -> Architecture:
    width, taps = (
        len(weights["block.feature_extractor.0.weight"]),
        len(weights["block.kernel_predictor.weight"]),
    )
    return Architecture("idf", 3, {"width": width, "kernel_size": math.isqrt(taps)})


def _dncnn(weights: Weights) -> Architecture:
    width, channels = weights["model.0.weight"].shape[:2]
    depth = sum(value.ndim == 4 for value in weights.values())
    batch_norm = "model.3.running_mean" in weights
    return Architecture("dncnn", channels, {"width": width, "depth": depth, "batch_norm": batch_norm})


_RECOGNISERS: tuple[Callable[[Weights], Architecture], ...] = (_idf, _dncnn)


def recognise(weights: Weights) -> tuple[Architecture, Weights] | None:
    """The network that the weights seem to be for, and those weights under its own keys."""
    for prefix in _PREFIXES:
        own = {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}
        for recogniser in _RECOGNISERS:
            try:
                return recogniser(own), own
            except (KeyError, TypeError, ValueError):
                continue
    return None
