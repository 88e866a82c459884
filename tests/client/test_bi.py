"""The SQL of the page for BI users, each part under the role that the page names."""

import re
from pathlib import Path

import psycopg
import pytest

PAGE = Path(__file__).parents[2] / "docs/bi.md"


def test_the_page_runs_and_its_figures_add_up(db):
    role = db.role()
    db.execute(f"DROP ROLE {role}")  # The page makes it, under a name that the fixture will drop.
    page = PAGE.read_text("utf-8").replace("dashboards", role)
    blocks, results = re.findall(rf"(As `{role}`:\n\n)?```sql\n(.*?)```", page, re.DOTALL), []
    for as_reader, code in blocks:
        if not as_reader:
            db.execute(code)
            continue
        with psycopg.connect(db.dsn, user=role) as reader:
            results += [reader.execute(query).fetchall() for query in code.split(";")[:-1]]
    spend, matched, queue, histogram, payees, duplicates, search = results
    assert spend == [("Acme Tools Ltd", 200), ("Unmatched", 60), ("Brightwell Bakery", 35)]
    assert matched == [(0.75,)]
    assert len(queue) == sum(count for _, count in histogram) >= 3
    assert [row[1:] for row in payees] == [(2, 200), (1, 60), (1, 35)]
    assert [row[0] for row in duplicates + search] == [10, "Northern Freight"]

    entity = "SELECT entity_id FROM reporting.payees WHERE id = %s"
    before = db.value(entity, 10)
    db.execute("INSERT INTO invoices VALUES (1, 'ACME TOOLS', 'Leeds', 5)")
    db.execute(blocks[1][1])
    with psycopg.connect(db.dsn, user=role, autocommit=True) as reader:
        assert reader.execute(entity, [1]).fetchall() == [(before,)]
        reader.execute("SET default_transaction_read_only = off")
        for refused in ("TABLE public.invoices", "TABLE candidates", "DELETE FROM suppliers"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(refused)
