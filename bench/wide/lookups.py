"""Block indexes, beside the nearest neighbours of pg_trgm."""

from itertools import cycle

from bench import harness
from bench.datasets import Table
from bench.wide import inputs
from bench.wide.stage import Stage
from bench.wide.times import Time

_ASKED, _SAMPLE = 1000, 25
_TEXT = "({})".format(" || ' ' || ".join(f"coalesce({it}, '')" for it in inputs.COLUMNS))
_NEAREST = f"SELECT id FROM twin ORDER BY {_TEXT} <-> {{}} LIMIT 10"
_CHANGE = "UPDATE {} SET name_0 = name_0 || ' ltd' WHERE id < 50"


def run(stage: Stage) -> None:
    connection, dataset = stage.connection, inputs.two_tables(stage.size.rows)
    asked = Table(dataset.left.columns, dataset.left.rows[:_ASKED])
    for name, table in (("a", asked), ("b", dataset.right), ("twin", dataset.right)):
        harness.load_table(connection, name, table)
    connection.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm SCHEMA public")

    gist = f"CREATE INDEX ON twin USING gist ({_TEXT} gist_trgm_ops(siglen = 256))"
    stage.call("create_block_index", stage.time(gist, "pg_trgm"), name="ix", source="b")
    connection.execute(f"{gist}; SELECT create_block_index('ix', 'b')")
    stage.warm_up = "SELECT block_lookup('ix', 'warm')"

    records = cycle(asked.texts())
    peer = stage.time(
        lambda: connection.execute(_NEAREST.format("%s"), [next(records)]).fetchall(), "pg_trgm"
    )
    stage.call("block_lookup", peer, "text", index_name="ix", record=cycle(asked.texts()))
    objects = cycle(dict(zip(asked.columns, row, strict=True)) for row in asked.rows)
    stage.call("block_lookup", peer, "jsonb", index_name="ix", record=objects)

    join = f"""CREATE TABLE result AS SELECT asked.id AS left_id, near.id AS right_id
               FROM (SELECT id, {_TEXT} AS text FROM a LIMIT {_SAMPLE}) asked,
                    LATERAL ({_NEAREST.format("text")}) near"""
    seconds = stage.time(join).seconds
    peer = Time(seconds * _ASKED / _SAMPLE, "pg_trgm", unrun=seconds * (_ASKED / _SAMPLE - 1))
    both = {"left_table": "a", "right_table": "b"}
    stage.call(
        "block_tables", peer, f"{_ASKED:,} rows by an index", bulk=True, **both, options={"index": "ix"}
    )

    ours = stage.ours(f"{_CHANGE.format('b')}; SELECT refresh_block_index('ix')")
    peer = stage.time(_CHANGE.format("twin"), "pg_trgm")
    stage.add("sql", "`refresh_block_index`, with an update of 50 rows", ours=ours, peer=peer)
