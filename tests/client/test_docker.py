"""What can be tested of the images with no Docker engine."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_build_context_has_all_that_the_wheel_and_the_image_are_made_of():
    everything, *rules = (ROOT / ".dockerignore").read_text().split()
    admitted = [Path(rule[1:]) for rule in rules if rule.startswith("!")]
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = settings["tool"]["hatch"]["build"]["targets"]["wheel"]
    copied = re.findall(r"^COPY .*?(docker/\S+)", (ROOT / "docker/Dockerfile").read_text(), re.MULTILINE)
    needed = ["pyproject.toml", settings["project"]["readme"], *wheel["packages"], *wheel["force-include"]]
    assert everything == "*" and copied
    for path in map(Path, needed + copied):
        assert (ROOT / path).exists() and any(map(path.is_relative_to, admitted)), path


def test_the_first_start_script_creates_a_working_extension(new_database):
    db = new_database(extension=False)
    db.execute((ROOT / "docker/create-extension.sql").read_text())
    db.table("firms", "id int, name text", [(1, "Acme Ltd"), (2, "ACME Limited")])
    assert db.value("SELECT count(*) FROM dedupe_table('firms')") == 1
