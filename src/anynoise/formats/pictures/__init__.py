"""The formats of cameras, browsers and renderers."""
