"""Stored files that several tests use."""

from pathlib import Path

# For tests that need a model with a known weakness, which a better bundled one might not have.
RELEASED_FAST = Path(__file__).parent / "models/files/format-1-fast.onnx"
