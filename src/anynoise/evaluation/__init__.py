"""Score models on folders of images: what `anynoise evaluate` does."""
