"""Making noise, and measuring it."""

from anynoise.noise.making import NOISES, add_noise

__all__ = ["NOISES", "add_noise"]
