"""A throw-away Ray cluster on loopback, which says nothing to any other host."""

import os
import secrets
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import psutil
import ray
from ray.cluster_utils import Cluster

# A lost node is noticed in a second, and not in twenty. A task that is killed for memory is retried at once.
_ALERT = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 200,
    "health_check_failure_threshold": 5,
    "task_oom_retry_delay_base_ms": 1,
}


class Nodes:
    def __init__(self, token, **usual):
        self._token = token
        self._cluster = Cluster(shutdown_at_exit=False)
        self._usual = {"node_ip_address": "127.0.0.1", "include_log_monitor": False, **usual}

    @property
    def settings(self):
        """Those that point pgentity at it."""
        return {"ray_address": self._cluster.address, "ray_token_file": str(self._token)}

    def add(self, **options):
        """The first is the head."""
        return self._cluster.add_node(**self._usual | options)

    def add_starved(self):
        """A node that takes itself to be out of memory, and kills whatever it is given."""
        limits = {
            "memory_usage_threshold": "0.001",
            "min_memory_free_bytes": "-1",
            "memory_monitor_refresh_ms": "5",
        }
        with mock.patch.dict(os.environ, {f"RAY_{name}": value for name, value in limits.items()}):
            return self.add()

    def stop(self):
        ray.shutdown()
        for node in reversed(self._cluster.list_all_nodes()):
            self.kill(node)
        self._cluster.shutdown()

    def kill(self, node):
        self._cluster.remove_node(node, allow_graceful=False)

    def processes(self, *nodes):
        """Those that the nodes, by default all, have started."""
        started = (
            info for node in nodes or self._cluster.list_all_nodes() for info in node.all_processes.values()
        )
        parents = [psutil.Process(info.process.pid) for (info,) in started]
        return [process for parent in parents for process in (parent, *parent.children(recursive=True))]

    def at_work(self, *nodes):
        """The processes that are running a task of pgentity's, which Ray shows in their titles."""
        try:
            return [
                process for process in self.processes(*nodes) if process.cmdline()[:1] == ["ray::pgentity"]
            ]
        except psutil.Error:
            return []


@contextmanager
def two_nodes(server, store_mb=200, cpus=1):
    """They use the kernels that were compiled for the server."""
    (kernels,) = server.folder.glob("postgres/share/**/pgentity/kernels")
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp") as folder:
        token = Path(folder, "token")
        token.write_text(secrets.token_hex(32))
        environment = {
            "RAY_AUTH_TOKEN_PATH": str(token),
            "NUMBA_CACHE_DIR": str(kernels),
            "RAY_TMPDIR": folder,
            "RAY_USAGE_STATS_ENABLED": "0",
            # Else Ray looks up the route to a public name server, to learn its own address.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with (
            mock.patch.dict(os.environ, environment),
            mock.patch.object(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False),
            # The dashboard's process asks cloud metadata services where it is, even with statistics off.
            mock.patch.object(ray._private.node.Node, "start_api_server"),
        ):
            nodes = Nodes(token, num_cpus=cpus, object_store_memory=store_mb << 20)
            try:
                nodes.head = nodes.add(no_monitor=True, _system_config=_ALERT)
                nodes.second = nodes.add()
                yield nodes
            finally:
                nodes.stop()
