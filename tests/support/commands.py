"""Runs the `pgentity` command in this process, in a folder of the test's own."""

import csv
import io
from pathlib import Path

import pytest

from pgentity import own_file
from pgentity.cli import main


class Command:
    def __init__(self, capfd):
        self._capfd = capfd
        self.said = ""

    def __call__(self, *arguments):
        """What it prints. `said` is then its standard error."""
        try:
            main([*map(str, arguments)])
        finally:
            out, self.said = self._capfd.readouterr()
        return out

    def rows(self, *arguments):
        return list(csv.reader(io.StringIO(self(*arguments), newline="")))[1:]

    def error(self, *arguments):
        with pytest.raises(SystemExit) as stopped:
            self(*arguments)
        assert stopped.value.code
        return f"{self.said}{stopped.value.code}"


@pytest.fixture(name="pgentity")
def pgentity_command(capfd, monkeypatch, tmp_path):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("PGENTITY_DIR", str(tmp_path / "no server"))
    monkeypatch.setattr(own_file, "cache_folder", lambda: tmp_path / "cache")
    return Command(capfd)


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def write_csv(name, header, rows):
    Path(name).write_bytes(as_csv([header.split(","), *rows], lineterminator="\r\n").encode())


def as_text(rows):
    """Rows from SQL as the command writes them."""
    return [[f"{value:.9f}" if isinstance(value, float) else str(value) for value in row] for row in rows]
