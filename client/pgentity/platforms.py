"""Where pgentity runs, and where it keeps things."""

import os
import platform
import sys
from pathlib import Path

from pgentity_engine.protocol.errors import Error


def require_supported() -> None:
    system, machine = platform.system(), platform.machine()
    if system not in ("Linux", "Darwin") or machine not in ("x86_64", "aarch64", "arm64"):
        raise Error(
            f"pgentity does not run on {system} {machine}",
            "It needs Linux or macOS, on x86-64 or 64-bit Arm. On Windows, use WSL 2.",
        )
    if system == "Linux" and platform.libc_ver()[0] != "glibc":
        raise Error("pgentity needs a Linux with glibc", "Use Debian or Ubuntu in place of Alpine.")


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "pgentity"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pgentity"


def say(message: str) -> None:
    """Standard output is kept for results."""
    print(message, file=sys.stderr, flush=True)
