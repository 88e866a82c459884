"""Fetches PostgreSQL, PL/Python and pgvector from conda-forge."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from pgentity.platforms import say
from pgentity_engine.protocol.errors import Error


def provision(prefix: Path, major: int) -> None:
    done = prefix / f"provisioned-{major}"
    if done.exists() and not _has_moved(prefix):
        return
    done.unlink(missing_ok=True)
    say(f"Setting up PostgreSQL {major}, PL/Python and pgvector from conda-forge...")
    fetch(prefix, [f"postgresql={major}", "postgresql-plpython", "pgvector"])
    done.touch()


def _has_moved(prefix: Path) -> bool:
    """Installing writes the prefix into the programs, which find time zones and Python by it."""
    configured = subprocess.run([prefix / "bin/pg_config", "--configure"], capture_output=True).stdout
    return b"'--prefix=%s'" % bytes(prefix) not in configured


def fetch(prefix: Path, specs: Sequence[str]) -> None:
    # In a process of its own, as rattler's threads can crash an interpreter that is shutting down.
    command = [sys.executable, "-P", "-m", __name__, str(prefix), *specs]
    fetched = subprocess.run(command, stderr=subprocess.PIPE, text=True, umask=0o022)
    if fetched.returncode:
        raise Error(
            f"could not fetch {', '.join(specs)}: {fetched.stderr.strip()}",
            "Check the network, or add pgentity to a server that you have with `pgentity install`.",
        )


async def _fetch(prefix: str, *specs: str) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    names = {record.name.normalized for record in records}
    await rattler.install(records, prefix, reinstall_packages=names, show_progress=False)


if __name__ == "__main__":
    import asyncio

    try:
        asyncio.run(_fetch(*sys.argv[1:]))
    except Exception as error:
        say(str(error))
        os._exit(1)
    os._exit(0)
