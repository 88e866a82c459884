"""The stamp beside a stored vector, which tells whether that is still what its embedder would give.

A stamp is a hash of the embedder, the row's text and the vector. So it needs no trigger and no catalogue, it
survives a dump, and a change to any of the three is seen. Its header is the embedder's fingerprint, which
tells the version even of a vector that was copied to another table.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pgentity_plpython.models import Model
    from pgentity_plpython.session import Session
    from pgentity_plpython.tables import Column, Table

STAMP = "_stamp"
# Only a column whose comment starts with this is ever written.
MARK = "Kept by pgentity's embed_table. "
STAMP_MARK = "Tells whether the row's vector is current. "
# Sets a stamp apart from a user's own bytea of that name.
_MAGIC = "7067"
# A stamp is added right after its vectors, which finds it even if they have been renamed since.
_NEXT_STAMP = """
SELECT name FROM (
  SELECT attname AS name, col_description(attrelid, attnum) AS comment FROM pg_attribute
  WHERE attrelid = $1::oid AND attnum > $2::int AND NOT attisdropped ORDER BY attnum LIMIT 1) next
WHERE starts_with(comment, $3)
"""


def pgvector_schema(session: Session) -> str:
    sql = "SELECT extnamespace::pg_catalog.regnamespace::pg_catalog.text AS name FROM pg_catalog.pg_extension"
    return session.query(f"{sql} WHERE extname = 'vector'")[0]["name"]


def record_hash_sql(model: Model, record: str) -> str:
    """A hash of a record and of the embedder. A usable model's digest is hexadecimal."""
    salted = f"pg_catalog.textcat('{model.digest}', {record})"
    return f"pg_catalog.sha256(pg_catalog.convert_to({salted}, 'UTF8'))"


def stamp_sql(model: Model, record_hash: str, vector: str, pgvector: str) -> str:
    content = f"pg_catalog.byteacat({record_hash}, COALESCE({pgvector}.vector_send({vector}), ''))"
    hashed = f"pg_catalog.substr(pg_catalog.sha256({content}), 1, 12)"
    return f"pg_catalog.byteacat({header_sql(model)}, {hashed})"


def same_sql(stamp: str, other: str) -> str:
    return f"(pg_catalog.byteaeq({stamp}, {other}) IS TRUE)"


def header_sql(model: Model) -> str:
    header = f"pg_catalog.textcat('{_MAGIC}', pgentity.fingerprint('{model.digest}'))"
    return f"pg_catalog.decode({header}, 'hex')"


def stamp_of(table: Table, column: Column) -> Column | None:
    """The stamp beside a column, if it holds vectors and the caller may read both."""
    if not column.readable or table.render.type(column.type)["name"] != "vector":
        return None
    name = stamp_name(table, column.name)
    stamp = next((other for other in table.columns if other.name == name and other.readable), None)
    return stamp if stamp and table.render.type(stamp.type)["name"] == "bytea" else None


def stamp_name(table: Table, name: str) -> str:
    for column in (column for column in table.columns if column.name == name):
        for row in table.session.query(_NEXT_STAMP, str(table.oid), str(column.number), MARK + STAMP_MARK):
            return row["name"]
    return name + STAMP


def fingerprints(table: Table, column: Column) -> set[str]:
    """Of the models that made a column's vectors, by its comment and its stamps. A user's have none."""
    sql = """SELECT fingerprint FROM pgentity.marked_column
             WHERE relation = $1::pg_catalog.oid AND number = $2::int"""
    rows = table.session.query(sql, str(table.oid), str(column.number))
    if stamp := stamp_of(table, column):
        magic = same_sql(f"pg_catalog.substr({stamp.sql}, 1, 2)", f"pg_catalog.decode('{_MAGIC}', 'hex')")
        rows += table.session.on_tables(
            f"SELECT DISTINCT pg_catalog.encode(pg_catalog.substr({stamp.sql}, 3, 6), 'hex') AS fingerprint"
            f" FROM {table.quoted} t WHERE {column.sql} IS NOT NULL AND {magic}"
            f" AND pg_catalog.int4eq(pg_catalog.length({stamp.sql}), 20)"
        )
    return {row["fingerprint"] for row in rows}
