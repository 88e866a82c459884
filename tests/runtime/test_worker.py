"""When a worker retires, and what it does about a GPU. PyTorch is a stand-in: nothing here runs on a GPU."""

import builtins
import os
import socket
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from pgentity_engine import __version__
from pgentity_engine.protocol import settings, wire
from pgentity_engine.protocol.errors import Error
from pgentity_engine.runtime import memory, worker

MB = 1 << 20


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Has a worker in this process do some work as a long job, and returns its report."""
    monkeypatch.setattr(builtins, "__import__", builtins.__import__)
    monkeypatch.delitem(sys.modules, "ray", raising=False)
    (pool, control), (_, caller) = socket.socketpair(), socket.socketpair()
    serving = worker.Worker(control)

    def run(work, with_job=False):
        monkeypatch.setattr(worker, "perform", lambda operation, call: work(call.job) if with_job else work())
        spools = [wire.Spool.create(str(tmp_path)) for _ in range(2)]
        spools[0].write("request", b"{}")
        submission = {"operation": "", "quick": False, "low_priority": False, "models": []}
        files = [caller.fileno(), *(spool.file for spool in spools)]
        wire.send(pool, submission | {"settings": settings.defaults(), "version": __version__}, files)
        serving.serve()
        return wire.receive(pool)[0]

    return run


@pytest.fixture
def cuda(monkeypatch):
    stand_in = Mock(**{"is_initialized.return_value": True})
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=stand_in))
    return stand_in


@pytest.fixture
def grow(monkeypatch):
    """Adds megabytes to the size that the worker measures."""
    monkeypatch.setattr(memory, "size_of", lambda pid: int(os.environ["SIZE_MB"]) * MB)
    monkeypatch.setenv("SIZE_MB", "100")
    return lambda more: os.environ.update(SIZE_MB=str(int(os.environ["SIZE_MB"]) + more))


@pytest.mark.parametrize(("imported", "kept", "retires"), [(2000, 399, False), (10, 401, True)])
def test_only_growth_beyond_its_imports_retires_a_worker(
    serve, grow, tmp_path, monkeypatch, imported, kept, retires
):
    name = f"library_of_{imported}"
    (tmp_path / f"{name}.py").write_text(f"import {name}_part")
    (tmp_path / f"{name}_part.py").write_text(
        f"import os; os.environ['SIZE_MB'] = str(int(os.environ['SIZE_MB']) + {imported})"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert serve(lambda: (grow(kept), __import__(name)))["retire"] == retires


def test_the_start_of_cuda_is_not_growth(serve, grow, cuda):
    cuda.is_initialized.return_value = False
    start = {"is_initialized.return_value": True}
    assert not serve(lambda: (cuda.configure_mock(**start), grow(1000)))["retire"]
    assert [serve(lambda: grow(300))["retire"] for _ in range(2)] == [False, True]


def test_cached_gpu_memory_is_freed_after_each_job_that_could_have_some(serve, cuda):
    assert not serve(lambda: None)["retire"] and not serve(Mock(side_effect=ValueError))["retire"]
    assert cuda.empty_cache.call_count == 2
    cuda.is_initialized.return_value = False
    serve(lambda: None)
    assert cuda.empty_cache.call_count == 2


@pytest.mark.parametrize(
    ("message", "sqlstate", "retires"),
    [
        ("CUDA error: device-side assert triggered", "XX000", True),
        ("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", "XX000", True),
        ("CUDA out of memory. Tried to allocate 2.00 GiB", "53200", True),
        ("no such word as barracuda", "XX000", False),
    ],
)
def test_an_error_of_cudas_retires_the_worker(serve, cuda, message, sqlstate, retires):
    report = serve(Mock(side_effect=RuntimeError(message)))
    assert (report["outcome"]["error"]["sqlstate"], report["retire"]) == (sqlstate, retires)


def test_an_error_that_shows_only_after_the_job_retires_the_worker(serve, cuda):
    cuda.empty_cache.side_effect = RuntimeError("CUDA error: an illegal memory access was encountered")
    assert serve(lambda: None)["retire"]


def test_an_aborted_job_is_answered_before_it_returns_and_its_worker_retires(serve):
    error = Error("lost", sqlstate="08006")
    report = serve(lambda job: job.abort(error), with_job=True)
    assert (report["outcome"], report["retire"]) == ({"error": error.fields()}, True)
