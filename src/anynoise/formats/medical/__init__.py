"""The formats of scanners, and of the programs that analyse their volumes."""
