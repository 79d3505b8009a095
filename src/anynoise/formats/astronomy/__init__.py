"""The formats of telescopes."""
