"""Joins a Ray cluster that is already running, and finds out what it has to offer."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pgentity_engine import __version__
from pgentity_engine.core.job import Job
from pgentity_engine.protocol.errors import Error
from pgentity_engine.ray.address import unreachable
from pgentity_engine.ray.watchdog import watched

_JOIN_SECONDS = 20
_GREETING_SECONDS = 25
# Each task holds a copy of its model, so they are few, and threads use the rest of a node.
_MOST_NEURAL_THREADS = 8


class Slots(NamedTuple):
    """How many tasks run at once, and what each of them gets."""

    nodes: int
    tasks: int
    cpus: int
    gpus: int
    #: The bytes of the smallest object store.
    store: float

    @classmethod
    def of(cls, nodes: list[dict[str, float]], neural: bool, gpus_allowed: bool) -> "Slots":
        """Takes the resources of each node that has a CPU."""
        with_gpus = [node for node in nodes if node.get("GPU", 0) >= 1]
        if gpus := int(neural and gpus_allowed and bool(with_gpus)):
            nodes = with_gpus
        fewest = min(node["CPU"] // (node["GPU"] if gpus else 1) for node in nodes)
        cpus = max(1, int(min(fewest, _MOST_NEURAL_THREADS if neural else 1)))
        tasks = sum(int(min(node["CPU"] // cpus, node["GPU"] if gpus else node["CPU"])) for node in nodes)
        return cls(len(nodes), tasks, cpus, gpus, min(node["object_store_memory"] for node in nodes))

    def __str__(self) -> str:
        counts = {"node": self.nodes, "CPU": self.tasks * self.cpus, "GPU": self.tasks * self.gpus}
        return "Ray: " + ", ".join(f"{n} {name}{'s' * (n > 1)}" for name, n in counts.items() if n)


@contextmanager
def joined(job: Job, neural: bool) -> Iterator[Slots]:
    """Leaving ends the Ray job and its tasks, and so does the death of this process.

    A program that has joined a cluster of its own accord stays in it.
    """
    address, ours = job.settings["ray_address"], not ray.is_initialized()
    if ours:
        _join(address)
    try:
        if not (nodes := _working_nodes()):
            raise Error(f"the Ray cluster at {address} has no node with a CPU", sqlstate="55000")
        with watched(job, partial(_is_usable, ray.get_runtime_context().get_node_id())):
            _require_version(address, nodes)
            yield Slots.of([node["Resources"] for node in nodes], neural, job.settings["device"] != "cpu")
    finally:
        if ours:
            ray.shutdown()


def _working_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]


def _is_usable(own_node: str) -> bool:
    return bool(_working_nodes()) and any(
        node["Alive"] and node["NodeID"] == own_node for node in ray.nodes()
    )


def _join(address: str) -> None:
    done: Future[None] = Future()

    def join() -> None:
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)

    # Ray has no limit on the whole of the attempt.
    threading.Thread(target=join, daemon=True).start()
    try:
        done.result(_JOIN_SECONDS)
    except Exception as error:
        reason = " ".join(str(error).split()) or f"could not join it in {_JOIN_SECONDS} seconds"
        raise unreachable(address, reason) from error


def _require_version(address: str, nodes: list[dict[str, Any]]) -> None:
    """Asks for no CPU, so that a busy cluster answers too."""
    ask = ray.remote(num_cpus=0)(_version_question())
    answers = [
        ask.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)).remote()
        for node in nodes
    ]
    try:
        versions = ray.get(answers, timeout=_GREETING_SECONDS)
    except ray.exceptions.OutOfMemoryError as error:
        raise out_of_memory() from error
    except ray.exceptions.RayError as error:
        raise unreachable(address, "a node does not run tasks") from error
    for node, version in zip(nodes, versions, strict=True):
        require_same_version(node["NodeManagerAddress"], version, __version__)


def out_of_memory() -> Error:
    hint = 'Give the nodes more memory or fewer CPUs, or ask for more "shards" in the options.'
    return Error("a node of the Ray cluster ran out of memory", hint, "53200")


def require_same_version(node: str, theirs: str | None, ours: str) -> None:
    if theirs != ours:
        has = f"has pgentity {theirs}" if theirs else "lacks pgentity"
        hint = f"Install pgentity {ours} in the Python that runs Ray, on every node."
        raise Error(f"Ray node {node} {has}, and the job needs {ours}", hint, "55000")


def _version_question() -> Callable[[], str | None]:
    """A local function travels with its code, so a node without pgentity can run it."""

    def version() -> str | None:
        try:
            from pgentity_engine import __version__
        except ImportError:
            return None
        return __version__

    return version
