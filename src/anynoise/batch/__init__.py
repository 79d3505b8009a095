"""Files and folders: plan the outputs, stream each file through the engine, and write it atomically."""

from anynoise.batch.api import denoise_file

__all__ = ["denoise_file"]
