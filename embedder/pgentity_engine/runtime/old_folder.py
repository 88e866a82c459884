"""Clears away the folder that release 0.1.0 kept in the data directory, on which pg_rewind fails."""

import os
import shutil
from contextlib import suppress

from pgentity_engine.protocol import places

OLD_FOLDER = "pgsql_tmp.pgentity"


def remove() -> None:
    """Keeps the downloaded models, as the server may have no network by now."""
    with suppress(OSError):
        os.renames(f"{OLD_FOLDER}/downloads", f"{places.SCRATCH}/downloads")
    shutil.rmtree(OLD_FOLDER, ignore_errors=True)
