"""Camera RAW and DNG."""
