"""Deblur a picture with deepinv's plug-and-play solver, using anynoise's model as the prior."""

import deepinv
import torch
from skimage import data

from anynoise.analysis import psnr
from anynoise.sampling import Denoiser

torch.manual_seed(0)
clean = torch.tensor(data.camera()[100:228, 180:308] / 255, dtype=torch.float32)[None, None]

bell = torch.signal.windows.gaussian(9, std=1.0)
kernel = torch.outer(bell, bell)[None, None] / bell.sum() ** 2
physics = deepinv.physics.BlurFFT(clean.shape[1:], kernel, noise_model=deepinv.physics.GaussianNoise(0.02))
blurred = physics(clean)

solver = deepinv.optim.HQS(
    prior=deepinv.optim.PnP(Denoiser("default")),
    data_fidelity=deepinv.optim.L2(),
    stepsize=20.0,
    max_iter=4,
)
with torch.no_grad():
    restored = solver(blurred, physics)

before, after = psnr(blurred, clean), psnr(restored, clean)
print(f"{before:.1f} dB blurred, {after:.1f} dB restored")
