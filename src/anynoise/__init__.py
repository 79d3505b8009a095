"""Remove noise of any kind from any image."""
