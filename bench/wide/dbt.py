"""A dbt project of one model, which is written anew for each call."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import psycopg

from bench.wide.times import Time

_PACKAGE = Path(__file__).parents[2] / "dbt"
_TABLES = {"left_table", "right_table", "source", "pairs", "gold"}
_TABLES |= {"entities", "relations", "documents", "mentions"}


class Project:
    def __init__(self, folder: Path, connection: psycopg.Connection) -> None:
        self.folder, info = folder, connection.info
        self._login = {
            "PGHOST": info.host,
            "PGPORT": str(info.port),
            "PGUSER": info.user,
            "PGDATABASE": info.dbname,
        }
        (folder / "models").mkdir(parents=True)
        (folder / "dbt_packages").mkdir()
        (folder / "dbt_packages/pgentity").symlink_to(_PACKAGE)
        (folder / "profiles.yml").symlink_to(_PACKAGE / "integration_tests/profiles.yml")
        project = "name: bench\nprofile: pgentity\nflags: {send_anonymous_usage_stats: false}"
        (folder / "dbt_project.yml").write_text(project)

    def has(self, function: str) -> bool:
        return function == "evaluate_blocking" or (_PACKAGE / f"macros/{function}.sql").exists()

    def time(self, function: str, arguments: dict[str, Any], materialized: str = "table") -> Time:
        given = {name: f"work.{it}" if name in _TABLES else it for name, it in arguments.items()}
        if "sources" in given:
            given["sources"] = [f"work.{it}" for it in given["sources"]]
        if function == "evaluate_blocking":
            function, given["model"], given["at_least"] = "test_min_recall", given.pop("pairs"), 0
        macro = f"{{{{ pgentity.{function}(**{given!r}) }}}}"
        if function.startswith("train_"):
            return self.run("select 1", materialized=materialized, pre_hook=macro)
        return self.run(macro, materialized=materialized)

    def run(self, model: str, **config: str) -> Time:
        """dbt's own time for the model, from compiling it to dropping the table that it replaced."""
        (self.folder / "models/model.sql").write_text(f"{{{{ config(**{config!r}) }}}}\n{model}")
        command = [Path(sys.prefix) / "dbt/bin/dbt", "--quiet", "run"]
        subprocess.run(command, cwd=self.folder, env=os.environ | self._login, check=True, stdout=sys.stderr)
        results = json.loads((self.folder / "target/run_results.json").read_text())["results"]
        return Time(results[0]["execution_time"])
