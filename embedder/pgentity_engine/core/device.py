"""Chooses where PyTorch runs, and in what precision."""

import os
from functools import cache
from importlib.metadata import packages_distributions

import llvmlite.binding
import torch

from pgentity_engine.core.job import Job
from pgentity_engine.protocol.errors import Error

PRECISIONS = "bfloat16", "int8", "float32"
#: It does not start with PG, as the embedded server drops such variables.
PRECISION_VARIABLE = "ENTITY_PRECISION"
# PyTorch's own public call for this is newer than the oldest release that pgentity allows.
_processor_features = cache(llvmlite.binding.get_host_cpu_features)


def choose_device(job: Job) -> torch.device:
    """CUDA where it works, unless the `device` setting says otherwise. Also applies `threads`."""
    torch.set_num_threads(job.settings["threads"])
    # cuDNN plans its attention again for every shape and thread, and our batches come in many shapes.
    torch.backends.cuda.enable_cudnn_sdp(False)
    wanted = job.settings["device"]
    if wanted == "auto":
        return torch.device("cpu" if why_not_cuda() else "cuda")
    if wanted != "cpu" and (fault := _gpu_fault(wanted)):
        raise Error(
            f'setting "device" is "{wanted}", but PyTorch cannot use that GPU: {fault}',
            "SELECT pgentity.configure('device', 'auto') uses a GPU only if it works.",
        )
    return torch.device(wanted)


@cache
def why_not_cuda() -> str | None:
    """What keeps `auto` on the CPU, if anything. It is asked once, as warm models stay on their device."""
    return _gpu_fault("cuda")


def _gpu_fault(name: str) -> str | None:
    """Runs a tiny kernel, since PyTorch also calls a GPU available when it has no kernels for it."""
    try:
        torch.ones(1, device=name).item()
    except (AssertionError, RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        fault = str(error).strip().partition("\n")[0] or repr(error)
        if (torch.version.cuda or "").startswith("13."):
            fault += " (this PyTorch is for CUDA 13, which needs driver 580 and a GPU newer than the V100)"
        return fault
    return None


def precision(device: torch.device) -> str:
    """The fastest of PRECISIONS on this hardware, or the one that the environment names for the CPU.

    Emulated bfloat16 is slower than float32. Only a linker's encoder runs in int8.
    """
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    if named := os.environ.get(PRECISION_VARIABLE):
        if named not in PRECISIONS:
            raise Error(f'{PRECISION_VARIABLE} must be one of {", ".join(PRECISIONS)}, not "{named}"')
        return named
    if _processor_features().get("avx512bf16"):
        return "bfloat16"
    wide = torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
    return "int8" if wide else "float32"


def fast_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if precision(device) == "bfloat16" else torch.float32


def require_one_faiss() -> str:
    """The name of the package that provides FAISS. Two of them overwrite each other's files."""
    names = sorted(set(packages_distributions().get("faiss", ["faiss"])))
    if len(names) > 1:
        raise Error(
            f"{' and '.join(names)} are installed together, and overwrite each other's files",
            f"Run `pip uninstall -y {' '.join(names)}`, and install one of them again.",
        )
    return names[0]
