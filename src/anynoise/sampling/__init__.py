"""Use a denoiser as a prior: iterated denoising and inpainting. Needs the torch extra."""

from anynoise.errors import needs_extra

with needs_extra("torch", "Sampling"):
    from anynoise.sampling.sampler import Sample, denoise_iteratively, inpaint

__all__ = ["Sample", "denoise_iteratively", "inpaint"]
