"""Who the embedded server runs as. PostgreSQL refuses to run as root."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from pgentity_engine.protocol.errors import Error

NOBODY = 65534
# Inside, root's files belong to an ordinary user, so the server reaches a Python in root's closed home.
_NAMESPACE = ["unshare", "--user", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]


def has_namespaces() -> bool:
    """Containers often forbid them."""
    return (
        bool(shutil.which("unshare"))
        and not subprocess.run([*_NAMESPACE, "true"], capture_output=True).returncode
    )


class Account:
    """The caller; or for root, a user namespace where there is one, and else the user `nobody`."""

    def __init__(self, data: Path) -> None:
        self._prefix: list[str] = []
        self._user: int | None = None
        if os.geteuid() != 0:
            return
        if data.exists() and data.stat().st_uid != 0:
            self._user = data.stat().st_uid
        elif has_namespaces():
            self._prefix = _NAMESPACE
        else:
            self._user = NOBODY

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        # PGDATA, PYTHONPATH and their kin are meant for some other server, and some other Python.
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("PG", "PYTHON"))
        }
        return subprocess.run(
            [*self._prefix, *command],
            user=self._user,
            group=self._user,
            extra_groups=None if self._user is None else [],
            env=environment,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def own(self, folder: Path) -> None:
        """Makes a folder that this account alone can enter."""
        folder.mkdir(0o700, exist_ok=True)
        if folder.is_symlink() or folder.stat().st_uid not in (os.geteuid(), self._user):
            raise Error(f"{folder} belongs to another user")
        folder.chmod(0o700)
        if self._user is not None:
            os.chown(folder, self._user, self._user)

    def require_reach(self, folder: Path) -> None:
        if self._user is None:
            return
        for path in (folder, Path(sys.executable), Path(__file__)):
            if self.run("test", "-r", path).returncode:
                raise Error(
                    f"PostgreSQL cannot run as root, and user {self._user} cannot read {path}",
                    "Run as an ordinary user, or keep Python, pgentity and --dir outside root's home.",
                )
