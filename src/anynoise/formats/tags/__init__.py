"""Metadata that several formats share: TIFF's directories, EXIF, XMP and Photoshop's blocks."""
