"""A catalogue of a million entities: training, linking and adding to it. See docs/improving.md.

It is places and six respelled copies, each with its own aliases and graph.
"""

import psutil
import psycopg

from bench import harness
from bench.harness import print_header, print_row
from bench.linking import data
from pgentity.server import Server

COPIES, ADDED = 7, 1000

_TABLES = f"""
CREATE FUNCTION respelled(name text, copy int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN translate(name, 'aeioulnrstdm',
                 substr('aeiouaeiou', 1 + copy % 5, 5) || substr('lnrstdmlnrstdm', 1 + copy % 7, 7));
CREATE FUNCTION copied(id text, copy int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN id || CASE WHEN copy > 0 THEN '~' || copy ELSE '' END;
CREATE VIEW copies AS SELECT generate_series(0, {COPIES - 1}) AS copy;
CREATE VIEW many_entities AS
SELECT copied(id, copy) AS id, respelled(title, copy) AS title, description, types, popularity
FROM entities, copies;
CREATE VIEW many_aliases AS
SELECT lower(respelled(initcap(alias), copy)) AS alias, copied(entity_id, copy) AS entity_id, count
FROM aliases, copies;
CREATE VIEW many_relations AS
SELECT copied(subject, copy) AS subject, relation, copied(object, copy) AS object FROM relations, copies;

CREATE TABLE originals AS
SELECT * FROM entities WHERE types[1] = 'populated place' AND length(title) > 5
ORDER BY md5(id) LIMIT {ADDED};
CREATE TABLE new_entities AS
SELECT copied(id, {COPIES}) AS id, respelled(title, {COPIES}) AS title, description, types, popularity
FROM originals;
CREATE TABLE new_relations AS
SELECT copied(subject, {COPIES}) AS subject, relation, object FROM relations JOIN originals ON id = subject;
CREATE TABLE later_entities AS
SELECT copied(id, {COPIES + 1}) AS id, respelled(title, {COPIES + 1}) AS title, description, types, popularity
FROM originals;
CREATE TABLE new_texts AS
SELECT id, 'The mayor of ' || title || ', a ' || description || ', has resigned.' AS text FROM new_entities;
"""


def load(connection: psycopg.Connection) -> None:
    data.load_catalogue(connection, "places")
    data.load_texts(connection, "texts", data.read("places", "test"))
    connection.execute(_TABLES)


def train(server: Server) -> None:
    cost = harness.timed_query(
        server,
        """SELECT train_linker('large', 'many_entities', 'many_aliases', 'many_relations',
                               'train', 'train_mentions')""",
    )
    print_row("train_linker", f"{cost.seconds:.1f}", f"{cost.megabytes:,.0f}", "")


def step(server: Server, title: str, query: str) -> None:
    """Memory is that of the backend and of the whole engine."""
    with harness.connect(server) as connection:
        backend, pool = psutil.Process(connection.info.backend_pid), harness.engine_pool(server)
        with harness.measured(lambda: [backend, pool, *pool.children()]) as cost:
            ((result,),) = connection.execute(query)
    print_row(title, f"{cost.seconds:.1f}", f"{cost.megabytes:,.0f}", result)


def serve(server: Server) -> None:
    sentence = "SELECT count(*) || ' links' FROM link_entities('We flew from Paris to Reno, Texas.')"
    step(server, "the first sentence", sentence)
    step(
        server,
        "evaluate_linker on places",
        """SELECT round(100 * recall::numeric, 1) || '% right'
           FROM evaluate_linker('large', 'texts', 'texts_mentions') WHERE slice = 'all'""",
    )
    step(
        server,
        "extend_linker",
        "SELECT extend_linker('large', 'new_entities', NULL, 'new_relations') -> 'added'",
    )
    step(server, "the first sentence after that", sentence)
    step(
        server,
        "a sentence about each new entity",
        "SELECT count(*) || ' linked to it' FROM link_table('new_texts', 'text') WHERE entity_id = source_id",
    )
    for worker in harness.engine_pool(server).children():
        worker.kill()
        worker.wait()
    step(
        server,
        "extend_linker, on a cold engine",
        "SELECT extend_linker('large', 'later_entities') -> 'added'",
    )
    step(
        server,
        "the stored linker",
        """SELECT (summary ->> 'entities') || ' entities, ' || pg_size_pretty(bytes)
           FROM pgentity.models ORDER BY version DESC LIMIT 1""",
    )


def main() -> None:
    harness.print_machine()
    with harness.scratch_server() as server:
        with harness.connect(server) as connection:
            load(connection)
        print_header("step", "seconds", "MB", "result")
        train(server)
        serve(server)


if __name__ == "__main__":
    main()
