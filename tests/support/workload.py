"""A database with every kind of stored object, and a call of every public function on it.

Every name that a user may choose is full of characters that would break out of careless SQL.
"""

from dataclasses import dataclass
from string import Formatter

import gazetteer
from invented import firms

ODD = """'"; DROP TABLE canary; --\\ %s {} $1 é"""
TABLES = ("a", "b", "gold", "pairs", "entities", "aliases", "relations", "documents", "mentions", "slices")
MODELS = ("embedder", "linker", "index")


def identifier(name):
    return '"' + name.replace('"', '""') + '"'


def literal(text):
    return "E'" + text.replace("'", "''").replace("\\", "\\\\") + "'"


SCHEMA = identifier(f"schema{ODD}")
NAME, KEY = f"name{ODD}", f"key{ODD}"


def table(name):
    return f"{SCHEMA}.{identifier(name + ODD)}"


_FIELDS = {
    **{name: literal(table(name)) for name in (*TABLES, "entity_vectors", "new_table")},
    **{name: literal(name + ODD) for name in (*MODELS, "new_model", "vector", "new_vector")},
    "first_linker": literal(f"linker{ODD}@1"),
    "first_embedder": literal(f"embedder{ODD}@1"),
    "columns": f"ARRAY[{literal(NAME)}, 'town']",
    "key": literal(KEY),
    "record": literal(f"{firms(60)[0][1][1]} {ODD}"),
    "text": literal(f"We drove from Amarillo to Paris. {ODD}"),
    "briefly": """'{"layers": 1, "epochs": 1, "examples": 50}'""",
}


@dataclass(frozen=True)
class Call:
    template: str
    #: A query for what it wrote. None for a function that only reads.
    wrote: str | None = None
    for_owner: bool = False
    uses_engine: bool = True

    @property
    def function(self):
        return self.template.partition("(")[0]

    @property
    def sql(self):
        return f"SELECT * FROM public.{self.template.format(**_FIELDS)}"

    def names(self, among):
        return [
            field
            for _, field, _, _ in Formatter().parse(self.template)
            if field and field.removeprefix("first_") in among
        ]

    def run(self, connection):
        """What it returns or writes, in order. Whatever it writes is undone."""
        with connection.transaction(force_rollback=True):
            rows = connection.execute(self.sql).fetchall()
            if self.wrote:
                rows = connection.execute(self.wrote).fetchall()
        return sorted(rows, key=repr)


_TRAINED = "SELECT name, version, digest, in_use FROM pgentity.usable_model"
_VERSIONS = "SELECT name, version, pinned, in_use FROM pgentity.model_versions"
_GRANTS = """SELECT pg_catalog.has_table_privilege('public', pgentity.model_guard(name), 'SELECT')
             FROM pgentity.models"""
_NEW = f"TABLE {table('new_table')}"
_ADMIN = {"for_owner": True, "uses_engine": False}

CALLS = [
    Call("block_tables({a}, {b}, 3, columns => {columns}, key => {key}, rule_pairs => {gold})"),
    Call("block_tables({a}, {b}, 3, {embedder})"),
    Call("block_tables({a}, {b}, 3, options => pg_catalog.jsonb_build_object('index', {index}))"),
    Call("dedupe_table({a}, 2, partition_by => ARRAY['town'])"),
    Call("block_into({new_table}, {a}, {b}, 3)", _NEW),
    Call("dedupe_into({new_table}, {a}, 2)", _NEW),
    Call("evaluate_blocking({pairs}, {gold}, false, {a}, {b})", uses_engine=False),
    Call("suggest_k({a}, {b})"),
    Call("describe_columns({a}, {b})"),
    Call("explain_pairs({gold}, {a}, {b})"),
    Call("explain_pair({a}, {b}, '1', '1')"),
    Call("cluster_pairs({pairs}, false)"),
    Call("create_block_index({new_model}, {b}, examples => {a})", _TRAINED, for_owner=True),
    Call("refresh_block_index({index})", _TRAINED, **_ADMIN),
    Call("block_lookup({index}, {record}::pg_catalog.text, 3)"),
    Call("block_lookup({index}, pg_catalog.jsonb_build_object(({columns})[1], {record}), 3)"),
    Call("train_embedder({new_model}, ARRAY[{a}, {b}]::pg_catalog.regclass[], 'sif', {columns})", _TRAINED),
    Call("embed({record}, {embedder})"),
    Call("embed_table({a}, {embedder}, {new_vector}, index => true)", f"TABLE {table('a')}", for_owner=True),
    Call("stale_vectors({b}, {vector})", uses_engine=False),
    Call("compare_neighbours({a}, {b}, {first_embedder}, 'lexical', 2)"),
    Call(
        "train_linker({new_model}, {entities}, {aliases}, {relations}, {documents}, {mentions}, {briefly},"
        " ARRAY[{mentions}]::pg_catalog.regclass[], {slices})",
        _TRAINED,
    ),
    Call("link_entities({text}, {linker}, 0)"),
    Call("link_table({documents}, 'text', {linker}, mentions => {mentions}, min_score => 0)"),
    Call("evaluate_linker({linker}, {documents}, {mentions})"),
    Call("linker_errors({linker}, {documents}, {mentions}, slices => {slices})"),
    Call("weak_labels({linker})"),
    Call("tune_linker({linker}, {documents}, {mentions})", _TRAINED, for_owner=True),
    Call("extend_linker({first_linker}, relations => {relations})", _TRAINED, for_owner=True),
    Call("compress_linker({linker})", _TRAINED, for_owner=True),
    Call("compare_links({documents}, 'text', {first_linker}, {linker})"),
    Call("embed_entities({linker}, {new_table})", _NEW),
    Call("embed_mentions({text}, {linker}, 0)"),
    Call("embed_mentions_in({documents}, 'text', {linker}, mentions => {mentions}, min_score => 0)"),
    Call("pin_model({linker})", _VERSIONS, **_ADMIN),
    Call("unpin_model({embedder})", _VERSIONS, **_ADMIN),
    Call("roll_back_model({embedder})", _VERSIONS, **_ADMIN),
    Call("grant_model({linker}, 'public')", _GRANTS, **_ADMIN),
    Call("revoke_model({linker}, 'public')", _GRANTS, **_ADMIN),
    Call("drop_model({index})", _VERSIONS, **_ADMIN),
]
QUERIES = [call for call in CALLS if not call.wrote]
OPEN_CALLS = [call for call in CALLS if not call.for_owner]


def results(connection, calls):
    return {call.template: call.run(connection) for call in calls}


def build(db, owner, analyst):
    """All is the owner's. The analyst may read and use it all, and make tables."""
    db.execute(f"CREATE TABLE canary (); CREATE SCHEMA {SCHEMA} AUTHORIZATION {owner}; SET ROLE {owner}")
    columns = f"{identifier(KEY)} int PRIMARY KEY, {identifier(NAME)} text, town text"
    for name, rows in zip("ab", firms(60), strict=True):
        db.table(table(name), columns, rows)
    db.table(table("gold"), "left_id int, right_id int", [(number, number) for number in range(60)])
    db.table(table("entities"), gazetteer.ENTITY_COLUMNS, gazetteer.ENTITIES)
    db.table(table("aliases"), "alias text, entity_id text, count int", gazetteer.ALIASES)
    db.table(table("relations"), "subject text, relation text, object text", gazetteer.RELATIONS)
    documents, mentions = gazetteer.labelled(12, seed=0)
    db.table(table("documents"), "id int PRIMARY KEY, text text", documents)
    db.table(table("mentions"), "document_id int, start_pos int, length int, entity_id text", mentions)
    db.table(table("slices"), "slice text, entity_id text", [(ODD, "paris_tx")])
    for template in (
        "block_into({pairs}, {a}, {b}, 3)",
        "train_embedder({embedder}, ARRAY[{a}]::regclass[], 'sif')",
        "train_embedder({embedder}, ARRAY[{a}, {b}]::regclass[], 'sif')",
        "pin_model({embedder})",
        "embed_table({b}, {embedder}, {vector})",
        "train_linker({linker}, {entities}, {aliases}, NULL, {documents}, options => {briefly})",
        "extend_linker({linker}, relations => {relations})",
        "embed_entities({linker}, {entity_vectors})",
        "create_block_index({index}, {b})",
    ):
        db.execute(Call(template).sql)
    # The index gets a delta, and then a backlog.
    change = f"UPDATE {table('b')} SET town = 'Ely' WHERE {identifier(KEY)} = "
    db.execute(f"{change} 1; {Call('refresh_block_index({index})').sql}; {change} 2")
    db.execute(f"GRANT ALL ON SCHEMA {SCHEMA} TO {analyst}")
    db.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA {SCHEMA} TO {analyst}")
    for name in MODELS:
        db.execute("SELECT grant_model(%s, %s)", name + ODD, analyst)
    db.execute("RESET ROLE")


def filter_rows(db, condition):
    """Row security on every table, by a function that finds its helper through the caller's search_path."""
    db.execute(f"""
        CREATE FUNCTION public.helper(n int) RETURNS boolean LANGUAGE plpgsql
        AS $$BEGIN RETURN {condition}; END$$;
        CREATE FUNCTION public.visible(n int) RETURNS boolean LANGUAGE sql AS 'SELECT helper(n)'""")
    for name, number in ROW_NUMBERS.items():
        db.execute(f"ALTER TABLE {table(name)} ENABLE ROW LEVEL SECURITY")
        db.execute(f"CREATE POLICY sift ON {table(name)} USING (public.visible({number}))")


#: Rows that refer to each other have the same number.
ROW_NUMBERS = {
    **dict.fromkeys("ab", identifier(KEY)),
    **dict.fromkeys(("gold", "pairs"), "left_id"),
    "entities": "CASE id WHEN 'elko' THEN 0 ELSE 1 END",
    "aliases": "CASE entity_id WHEN 'beijing' THEN 0 ELSE 1 END",
    "relations": "CASE subject WHEN 'elko' THEN 0 ELSE 1 END",
    "documents": "id",
    "mentions": "document_id",
    "slices": "1",
}


def delete_a_third(db):
    for name, number in ROW_NUMBERS.items():
        db.execute(f"DELETE FROM {table(name)} WHERE {number} % 3 = 0")


def damaged_chunks(data):
    """SQL that restores every model from a dump in which each chunk has become this expression of `data`."""
    return f"""CREATE TEMPORARY TABLE dumped AS
               SELECT name, version, position, pgentity.read_blob(blob) AS data FROM pgentity.stored_chunk;
               DELETE FROM pgentity.stored_chunk;
               INSERT INTO pgentity.chunk SELECT name, version, position, {data} FROM dumped"""


def state(db):
    """All that a call could leave behind."""
    relations = db.rows("""SELECT oid::regclass::text, relkind, relnatts, relhastriggers FROM pg_class
                           WHERE oid >= 16384 AND relkind <> 't' ORDER BY 1""")
    return relations, [
        db.value(f"SELECT md5(string_agg(md5(t::text), '' ORDER BY md5(t::text))) FROM {name} t")
        for name, kind, _, _ in relations
        if kind == "r"
    ]
