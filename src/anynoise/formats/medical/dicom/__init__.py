"""DICOM files, and folders that hold one series."""
