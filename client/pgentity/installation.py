"""Puts the extension's files into a PostgreSQL installation."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pgentity_engine
import pgentity_plpython
from pgentity.platforms import cache_folder, require_supported, say
from pgentity_engine import __version__
from pgentity_engine.protocol.errors import Error
from pgentity_engine.runtime import kernel_cache
from pgentity_plpython.tables.rendering import key_part_sql

MAJORS = range(15, 19)


class PostgreSQL:
    """An installation, as its pg_config describes it."""

    def __init__(self, pg_config: str | Path) -> None:
        try:
            said = subprocess.check_output([pg_config, "--sharedir", "--version"], text=True)
            share, version = said.splitlines()
            self.major = int(re.findall(r"\d+", version)[0])
        except (OSError, ValueError, IndexError, subprocess.CalledProcessError) as error:
            raise Error(
                f"could not run {pg_config}: {error}", "Give the server's own with --pg-config."
            ) from None
        self.extensions = Path(share) / "extension"

    def require_usable(self) -> None:
        if self.major not in MAJORS:
            raise Error(f"pgentity needs PostgreSQL {MAJORS[0]} to {MAJORS[-1]}, and this is {self.major}")
        needed = {
            "plpython3u": ("PL/Python", f"postgresql-plpython3-{self.major}"),
            "vector": ("pgvector", f"postgresql-{self.major}-pgvector"),
        }
        if missing := [
            package for name, package in needed.items() if not (self.extensions / f"{name}.control").exists()
        ]:
            titles, packages = zip(*missing, strict=True)
            raise Error(
                f"PostgreSQL {self.major} in {self.extensions.parent} lacks {' and '.join(titles)}",
                f"With the PostgreSQL project's apt packages: apt install {' '.join(packages)}",
            )

    def installed(self) -> dict[str, str]:
        """What `install` recorded here, if it has run."""
        record = self.extensions / "pgentity/installation.json"
        return json.loads(record.read_text()) if record.exists() else {}


def sql_folder() -> Path:
    packaged = Path(__file__).parent / "sql"
    return packaged if packaged.is_dir() else Path(__file__).parents[2] / "sql"


def _files() -> dict[str, str]:
    """The text of each file, by its path in the extension folder."""
    sql = sql_folder()
    backend, engine = Path(pgentity_plpython.__file__).parent, Path(pgentity_engine.__file__).parent
    shared = {
        backend: [*backend.rglob("*.py")],
        engine: [engine / "__init__.py", *engine.glob("protocol/*.py")],
    }
    modules = {
        path.relative_to(package.parent): path for package in shared for path in sorted(shared[package])
    }
    script = "\n".join(part.read_text("utf-8") for part in sorted(sql.glob("[0-9]*.sql")))
    return {
        "pgentity.control": (sql / "pgentity.control").read_text("utf-8").replace("@version@", __version__),
        f"pgentity--{__version__}.sql": script.replace("@key_part_sql@", key_part_sql("key", "part")),
        **{upgrade.name: upgrade.read_text("utf-8") for upgrade in sorted(sql.glob("pgentity--*--*.sql"))},
        **{f"pgentity/{name}": path.read_text("utf-8") for name, path in modules.items()},
    }


def expected() -> dict[str, str]:
    """What `install` would record."""
    files = hashlib.sha256(json.dumps(_files()).encode()).hexdigest()
    # One name for this interpreter, however it was started.
    python = str(Path(sys.executable).with_name(f"python3.{sys.version_info.minor}"))
    return {"version": __version__, "python": python, "files": files, "kernels": kernel_cache.build_id()}


def install(postgres: PostgreSQL) -> None:
    require_supported()
    postgres.require_usable()
    if postgres.installed() == (record := expected()):
        return
    if not os.access(postgres.extensions, os.W_OK):
        raise Error(
            f"cannot write to {postgres.extensions}", f"Run it as the owner: sudo {sys.argv[0]} install"
        )
    compiled, home = compiled_kernels(record["kernels"]), postgres.extensions / "pgentity"
    # The server's OS user must be able to read these, whatever the installer's umask.
    umask = os.umask(0o022)
    try:
        shutil.rmtree(home, ignore_errors=True)
        files = {name: text.encode() for name, text in _files().items()}
        files |= {
            f"pgentity/kernels/{file.relative_to(compiled)}": file.read_bytes()
            for file in compiled.glob("*/*")
        }
        files["pgentity/installation.json"] = json.dumps(record).encode()
        for name, data in files.items():
            (postgres.extensions / name).parent.mkdir(parents=True, exist_ok=True)
            (postgres.extensions / name).write_bytes(data)
    finally:
        os.umask(umask)


def compiled_kernels(build: str) -> Path:
    folder = cache_folder() / "kernels" / build
    if not folder.exists():
        say("Compiling the search kernels, once...")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            command = [sys.executable, "-E", "-P", "-m", "pgentity_engine.kernels"]
            if subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/kernels"}).returncode:
                raise Error(
                    f"the engine does not run on {sys.executable}", "Install pgentity again with pip."
                )
            if not folder.exists():
                os.rename(f"{scratch}/kernels", folder)
    return folder
