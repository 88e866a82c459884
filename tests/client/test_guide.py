"""The guide's code, run as a reader would run it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs/guide.md"


def test_the_guide_runs_from_load_to_entity_ids(db, tmp_path):
    psql = [
        db.server.program("psql"),
        "--no-psqlrc",
        "--set=ON_ERROR_STOP=1",
        f"{db.dsn}&client_encoding=UTF8",
    ]
    printed = []
    for kind, code in re.findall(r"```(python|sql|sh)\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL):
        if kind == "sh":
            command = [sys.executable, "-m", *shlex.split(code), "--dsn", db.dsn]
        else:
            command = psql if kind == "sql" else [sys.executable, "-"]
        done = subprocess.run(command, input=code, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert done.returncode == 0 and "(0 rows)" not in done.stdout, code + done.stderr
        printed.append(done.stdout)
    assert "Recall against k" in (tmp_path / "report.html").read_text("utf-8")
    assert db.value("SELECT max(recall) FROM evaluate_blocking('candidates', 'answers', false)") > 0.93
    together = """SELECT avg((l.cluster_id = r.cluster_id)::int) FROM answers
                  JOIN entities l ON (l.side, l.id) = ('left', left_id::text)
                  JOIN entities r ON (r.side, r.id) = ('right', right_id::text)"""
    assert db.value(together) > 0.6
    # The new spelling has joined Rotterdam, under the id that it had before.
    (rotterdam,) = re.findall(r"(\S+) +\| Rotterdam", printed[-2])
    assert rotterdam in printed[-1].split()
