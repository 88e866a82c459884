"""The generated jobs that the scoring network learns from."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT))

from bench.training.everyday import DOMAINS, everyday_job  # noqa: E402


@pytest.mark.parametrize("domain", DOMAINS)
def test_tables_are_well_formed(domain: str) -> None:
    for seed in range(6):
        job = everyday_job(seed, domain)
        assert job.domain == domain
        assert (job.right is None) == (job.right_entities is None)
        for table, entities in ((job.left, job.left_entities), (job.right, job.right_entities)):
            if table:
                assert len(table.rows) == len(entities) > 0
                assert len(set(table.columns)) == len(table.columns)
                assert {len(row) for row in table.rows} == {len(table.columns)}
                assert all(isinstance(value, str) for row in table.rows for value in row)


def test_a_value_in_a_table_of_one_column_names_one_entity() -> None:
    jobs = [everyday_job(seed, "organisations") for seed in range(25)]
    narrow = [job for job in jobs if len(job.left.columns) == 1]
    assert narrow
    for job in narrow:
        owners: dict[str, int] = {}
        for (value,), entity in zip(job.left.rows, job.left_entities, strict=True):
            assert owners.setdefault(value.casefold(), entity) == entity


def test_a_seed_gives_the_same_job_in_every_process() -> None:
    script = "from bench.training.everyday import everyday_job as job; print([job(s) for s in range(8)])"
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env={"PYTHONHASHSEED": hashing})
        for hashing in "12"
    }
    assert len(outputs) == 1
