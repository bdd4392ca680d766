"""This process's memory, as Linux reports it."""

from pathlib import Path


def megabytes(field: str = "VmHWM") -> float:
    """The peak by default, and now with "VmRSS". Unlike getrusage's, it is not inherited."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6
