"""How many threads a model may use."""

import os


def usable_cores() -> int:
    """The cores that this process may run on, which on a cluster are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
