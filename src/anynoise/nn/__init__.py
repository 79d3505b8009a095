"""PyTorch networks: the wrapper and the backbones. Needs the `torch` extra."""

from anynoise.errors import needs_extra

with needs_extra("torch", "anynoise.nn"):
    from anynoise.nn.dncnn import DnCNN
    from anynoise.nn.fdncnn import FDnCNN, SEArch
    from anynoise.nn.idf import IDF
    from anynoise.nn.nearch import NEArch
    from anynoise.nn.restormer import Restormer
    from anynoise.nn.swinir import SwinIR
    from anynoise.nn.wrapper import NormalizationEquivariant

__all__ = ["IDF", "DnCNN", "FDnCNN", "NEArch", "NormalizationEquivariant", "Restormer", "SEArch", "SwinIR"]
