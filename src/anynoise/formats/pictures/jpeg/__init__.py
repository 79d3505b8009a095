"""JPEG, with what cameras attach to it."""
