"""The choice of device and precision. Mocks stand in for the GPU, with PyTorch's own messages."""

from unittest.mock import Mock

import pytest
import torch

from catalogues import one_thread
from pgentity_engine.core import device
from pgentity_engine.core.device import PRECISION_VARIABLE, choose_device, precision, why_not_cuda
from pgentity_engine.protocol.errors import Error
from pgentity_engine.runtime.diagnosis import describe_device

CPU = torch.device("cpu")
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)."


@pytest.fixture
def kernel(monkeypatch):
    """The trial kernel, on a GPU that PyTorch calls available."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch, "ones", Mock())
    monkeypatch.setenv(PRECISION_VARIABLE, "float32")
    why_not_cuda.cache_clear()
    yield torch.ones
    why_not_cuda.cache_clear()


def test_auto_picks_a_gpu_that_runs_a_kernel_and_asks_only_once(kernel):
    job = one_thread(device="auto")
    assert (choose_device(job), describe_device(job)) == (torch.device("cuda"), "cuda, bfloat16")
    kernel.assert_called_once_with(1, device="cuda")


@pytest.mark.parametrize("fault", [NO_KERNEL, OLD_DRIVER])
def test_auto_stays_on_the_cpu_when_the_kernel_fails_and_doctor_says_why(kernel, fault):
    kernel.side_effect = RuntimeError(f"{fault}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")
    job = one_thread(device="auto")
    assert choose_device(job) == CPU
    assert describe_device(job) == (
        f"cpu, float32. No GPU is used: {fault} "
        "(this PyTorch is for CUDA 13, which needs driver 580 and a GPU newer than the V100)"
    )


@pytest.mark.skipif(torch.backends.cuda.is_built(), reason="this PyTorch has CUDA")
def test_doctor_says_that_pytorch_was_built_without_cuda():
    assert describe_device(one_thread(device="auto")).endswith("Torch not compiled with CUDA enabled")


def test_a_named_gpu_is_refused_until_it_works(kernel):
    kernel.side_effect = [RuntimeError(NO_KERNEL), Mock()]
    job = one_thread(device="cuda:1")
    with pytest.raises(Error, match=f'"cuda:1", but PyTorch cannot use that GPU: {NO_KERNEL}'):
        choose_device(job)
    assert choose_device(job) == torch.device("cuda:1")
    kernel.assert_called_with(1, device="cuda:1")


def test_the_cpu_setting_leaves_the_gpu_alone(kernel):
    assert describe_device(one_thread(device="cpu")) == "cpu, float32"
    kernel.assert_not_called()


def test_cudnn_attention_is_off(kernel):
    torch.backends.cuda.enable_cudnn_sdp(True)
    choose_device(one_thread(device="cuda"))
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(
    ("has_bfloat16", "instructions", "expected"),
    [(True, "AVX512", "bfloat16"), (False, "AVX2", "int8"), (False, "DEFAULT", "float32")],
)
def test_precision_follows_the_processor(monkeypatch, has_bfloat16, instructions, expected):
    monkeypatch.delenv(PRECISION_VARIABLE, raising=False)
    monkeypatch.setattr(device, "_processor_features", lambda: {"avx512bf16": has_bfloat16})
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    assert precision(CPU) == expected


def test_llvm_and_pytorch_agree_on_bfloat16():
    assert device._processor_features().get("avx512bf16", False) == torch.cpu._is_avx512_bf16_supported()


def test_an_unknown_precision_is_refused(monkeypatch):
    monkeypatch.setenv(PRECISION_VARIABLE, "bf16")
    with pytest.raises(Error, match='must be one of bfloat16, int8, float32, not "bf16"'):
        precision(CPU)
