"""What the interfaces add on real sets: abt_buy when small, and musicbrainz_116k when large."""

from functools import partial

from bench import harness
from bench.datasets import load
from bench.wide.stage import Stage
from bench.wide.times import Time, median, once, typical

_ROUNDS = 3
_DIFFERENCES = "(TABLE inside EXCEPT TABLE outside) UNION ALL (TABLE outside EXCEPT TABLE inside)"


def run(stage: Stage) -> None:
    """The two ways take turns, so that they meet the same disturbances. Both commit."""
    connection, dataset = stage.connection, load("abt_buy" if stage.small else "musicbrainz_116k")
    harness.load_dataset(connection, dataset)
    verb, function = ("block", "block_tables") if dataset.right else ("dedupe", "dedupe_table")
    tables = {"left_table": "a", "right_table": "b"} if dataset.right else {"source": "a"}

    def anew(table: str, run: partial[Time]) -> Time:
        connection.execute(f"DROP TABLE IF EXISTS {table}; {stage.warm_up}")
        connection.execute("CHECKPOINT")
        return run()

    def in_turns(interface: str, title: str, inside: str, outside: partial[Time], rounds: int) -> None:
        ours = partial(stage.ours, inside, keep=True)
        peers, times = zip(
            *((anew("inside", ours), anew("outside", outside)) for _ in range(rounds)), strict=True
        )
        stage.add(interface, f"{title}, real sets", ours=median(times), peer=median(peers))

    if "dsn" in stage.through:
        line = f"{verb} {' '.join(tables.values())} -q --into outside --dsn"
        inside = stage.query(f"{verb}_into", target="inside", **tables)
        in_turns(
            "dsn",
            "`--into`",
            inside,
            partial(once, partial(stage.process, "pgentity", line)),
            _ROUNDS if stage.small else 1,
        )
        assert not connection.execute(_DIFFERENCES).fetchone()
    if "dbt" in stage.through:
        typed = stage.query(function, **tables).replace("*", "left_id::int, right_id::int, score, rank")
        in_turns(
            "dbt",
            "a table",
            f"CREATE TABLE inside AS {typed}",
            partial(stage.dbt.time, function, tables),
            _ROUNDS,
        )
        whole = stage.dbt.time(function, tables, "pgentity_incremental")._replace(name="its first run")
        unchanged = stage.dbt.time(function, tables, "pgentity_incremental")
        stage.add("dbt", "`pgentity_incremental`, unchanged", ours=unchanged, peer=whole)
    if "dbt" in stage.through and stage.small:
        empty = stage.ours("CREATE TABLE result AS SELECT 1")
        stage.add(
            "dbt",
            "`select 1`, with no macro",
            ours=stage.dbt.run("select 1", materialized="table"),
            peer=empty,
        )
    if stage.small:
        python = partial(
            typical, lambda: once(lambda: stage.process("bench.wide.__init__", "--help"), "an empty script")
        )
        stage.command("`--help`", "--help", python)
