"""Use a denoiser as a prior: iterated denoising and inpainting. Needs the torch extra."""

from anynoise.errors import needs_extra

with needs_extra("torch", "Sampling"):
    from anynoise.sampling.denoiser import Denoiser
    from anynoise.sampling.sampler import Sample, denoise_iteratively, inpaint

__all__ = ["Denoiser", "Sample", "denoise_iteratively", "inpaint"]
