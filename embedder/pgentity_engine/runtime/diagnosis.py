"""What the engine says of itself to `pgentity doctor`."""

import sys

from pgentity_engine import __version__
from pgentity_engine.core.call import Call
from pgentity_engine.core.device import choose_device, precision, require_one_faiss, why_not_cuda
from pgentity_engine.core.job import Job
from pgentity_engine.ray.address import approach


def describe(call: Call[object]) -> dict[str, str]:
    package = require_one_faiss()
    from pgentity_engine.matching.retrieval.vector_search.exact import (
        choose_search,  # A double install may not even import.
    )

    return {
        "engine": f"{__version__} on {sys.executable}",
        "threads": str(call.job.settings["threads"]),
        "PyTorch device": describe_device(call.job),
        "vector search": f"{choose_search(call.job).name}, with {package}",
    } | ({"cluster": _cluster(call.job)} if call.job.settings["ray_address"] else {})


def describe_device(job: Job) -> str:
    device = choose_device(job)
    described = f"{device}, {precision(device)}"
    if job.settings["device"] == "auto" and (fault := why_not_cuda()):
        return f"{described}. No GPU is used: {fault}"
    return described


def _cluster(job: Job) -> str:
    approach(job.settings)
    from pgentity_engine.ray.cluster import joined

    with joined(job, neural=True) as slots:
        return str(slots)
