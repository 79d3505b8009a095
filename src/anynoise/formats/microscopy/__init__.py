"""The formats of light and electron microscopes."""
