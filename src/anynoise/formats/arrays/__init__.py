"""The formats that hold any array."""
