"""Runs dbt commands in one process, which saves seconds of imports on each.

dbt's pins would downgrade mypy or the engine's libraries, so it has its own environment, in the folder `dbt`
of ours. That environment runs this file: a line of arguments in, and a line of results out.
"""

import gc
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def running_dbt(connection, role):
    """Yields a function of a project's folder and a command's arguments, on the database of a connection."""
    own = Path(sys.prefix) / "dbt/bin/python"
    info = connection.info
    database = {"PGHOST": info.host, "PGPORT": str(info.port), "PGUSER": role, "PGDATABASE": info.dbname}
    offline = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_VERSION_CHECK": "false"}
    command = [own if own.exists() else sys.executable, "-P", __file__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | database | offline, **pipes) as process:

        def invoke(project, *arguments):
            print(json.dumps([str(project), *arguments]), file=process.stdin, flush=True)
            answer = process.stdout.readline()
            assert answer, f"dbt did not start; `make test` installs it in {own.parents[1]}"
            return json.loads(answer)

        yield invoke


def _serve():
    gc.disable()  # The process is short-lived, and dbt makes many objects.
    from dbt.cli.main import dbtRunner

    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        project, *arguments = json.loads(line)
        os.chdir(project)
        events = []
        done = dbtRunner(callbacks=[events.append]).invoke([*arguments, "--log-level-file=none"])
        nodes = {
            result.node.name: {
                "status": result.status,
                "message": result.message,
                "seconds": result.execution_time,
            }
            for result in getattr(done.result, "results", ())
            if hasattr(result, "node")
        }
        warnings = [event.info.msg for event in events if event.info.level == "warn"]
        answer = {"success": done.success, "error": str(done.exception), "nodes": nodes, "warnings": warnings}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
    os._exit(0)
