"""Chooses where PyTorch runs, and in what precision."""

from importlib.metadata import packages_distributions

import torch

from pgentity_engine.errors import Error
from pgentity_engine.job import Job


def choose_device(job: Job) -> torch.device:
    """CUDA where there is one, unless the `device` setting says otherwise. Also applies `threads`."""
    torch.set_num_threads(job.settings["threads"])
    wanted = job.settings["device"]
    if wanted == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(wanted)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise Error(
            f'setting "device" is "{wanted}", but PyTorch finds no such GPU',
            "Run pgentity doctor, or SELECT pgentity.configure('device', 'auto').",
        )
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has instructions for it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def gains_by_int8(device: torch.device) -> bool:
    """Whether it is an x86 processor with wide integer products, and with no bfloat16 to use instead."""
    wide = torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
    return device.type == "cpu" and wide and fast_dtype(device) == torch.float32


def require_one_faiss() -> str:
    """The name of the package that provides FAISS. Two of them overwrite each other's files."""
    names = sorted(set(packages_distributions().get("faiss", ["faiss"])))
    if len(names) > 1:
        raise Error(
            f"{' and '.join(names)} are installed together, and overwrite each other's files",
            f"Run `pip uninstall -y {' '.join(names)}`, and install one of them again.",
        )
    return names[0]
