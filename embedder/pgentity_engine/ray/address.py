"""What must be settled before Ray is imported: that there is a cluster, and how to speak to it."""

import os
import socket
from importlib.util import find_spec
from ipaddress import ip_address

from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.messages import Settings
from pgentity_engine.protocol.settings import host_and_port

_KNOCK_SECONDS = 10
# The memory may have been another task's.
_OUT_OF_MEMORY_RETRIES = 2


def approach(settings: Settings) -> None:
    if not (address := settings["ray_address"]):
        hint = "A superuser can name a cluster with pgentity.configure('ray_address', 'HOST:PORT')."
        raise Error('the job cannot be distributed, as setting "ray_address" is not set', hint, "55000")
    if not find_spec("ray"):
        raise Error("Ray is not installed on this machine", "Install pgentity with its ray extra.", "55000")
    try:
        # Ray itself would go on knocking at a closed port for minutes.
        with socket.create_connection(host_and_port(address), _KNOCK_SECONDS) as knock:
            peer = ip_address(knock.getpeername()[0])
    except OSError as error:
        raise unreachable(address, error.strerror or str(error)) from None
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # By default, a task that Ray kills for want of memory is run again for ever, whatever its max_retries.
    os.environ["RAY_task_oom_retries"] = str(_OUT_OF_MEMORY_RETRIES)  # noqa: SIM112
    if peer.is_loopback:
        # Else Ray swaps the address for whichever has the route to a public name server.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    if settings["ray_token_file"]:
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN_PATH=settings["ray_token_file"])


def unreachable(address: str, reason: str) -> Error:
    return Error(
        f"could not reach the Ray cluster at {address}: {reason}",
        'Check the settings "ray_address" and "ray_token_file". This machine must be a node of the '
        f"cluster: ray start --address={address} --num-cpus=0",
        "08001",
    )


def lost(address: str) -> Error:
    return Error(
        f"lost the Ray cluster at {address} during the job",
        "Its head, this machine's node, or every node with a CPU has gone. See `ray status`, "
        """or run the job on the server with the option {"distribute": false}.""",
        "08006",
    )
