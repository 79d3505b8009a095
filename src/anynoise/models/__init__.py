"""The model file, its runners and the bundled weights."""

from anynoise.models.info import Model, ModelInfo
from anynoise.models.loading import list_models, load_model

__all__ = ["Model", "ModelInfo", "list_models", "load_model"]
