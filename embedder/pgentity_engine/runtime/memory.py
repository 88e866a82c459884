"""Keeps the workers together within their memory, so that Linux never has to kill a process for it.

Under systemd or Kubernetes, one such kill stops the whole service, and PostgreSQL with it.
"""

from typing import NamedTuple

import psutil

from pgentity_engine.protocol import cgroups
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.settings import how_to_raise

# The rest of a control group is left for its file cache, and for what grows between two looks.
_FULLEST = 0.9


class Shortage(NamedTuple):
    #: The bytes that must be freed, if this is positive.
    excess: int
    #: For a job that has to fail.
    error: Error


def size_of(pid: int) -> int:
    """Without the pages of libraries, which the workers share and Linux can take back."""
    try:
        used = psutil.Process(pid).memory_info()
    except psutil.Error:
        return 0  # It has just died.
    return used.rss - getattr(used, "shared", 0)


def shortage(used: int, memory_mb: int, groups: list[cgroups.Group]) -> Shortage:
    """The worst of the setting and the control groups, which PostgreSQL's own processes fill too."""
    message = f"the job needs more than is left of memory_mb ({memory_mb:,} MB), which all jobs share"
    found = [Shortage(used - (memory_mb << 20), Error(message, how_to_raise("memory_mb"), "53200"))]
    for group in groups:
        if (limit := group.limit()) and limit < cgroups.machine_memory():
            message = f"the job was stopped, as the server is close to its memory limit ({limit >> 20:,} MB)"
            hint = "Raise the limit of its container or service, or lower shared_buffers or work_mem."
            found.append(Shortage(group.used() - int(limit * _FULLEST), Error(message, hint, "53200")))
    return max(found, key=lambda shortage: shortage.excess)
