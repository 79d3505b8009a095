"""The endless supply of noisy and clean patches that a blind model learns from.

Everything is batched torch code on the training device, since a GPU outruns any number of
loader processes.
"""
