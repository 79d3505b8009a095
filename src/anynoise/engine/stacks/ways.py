"""The ways to denoise a block, in the words that say which was taken."""

COMPONENTS = "a few components of all the planes were denoised"
WIDE = "each plane was merged with up to eight neighbours, following any motion"
CLOSE = "each plane was merged with up to four neighbours, following any motion"
GUIDED = "each plane was denoised alone, and then merged with the neighbours that still agreed"
ALONE = "planes were denoised alone, where that did better"

# How many planes each merges.
MERGED = {WIDE: 9, CLOSE: 5, GUIDED: 9}
