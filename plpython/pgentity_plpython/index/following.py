"""Has a block index follow its table: puts triggers where they are missing, and records states."""

from __future__ import annotations

from pgentity_engine.protocol.errors import Error, InputError, PrivilegeError
from pgentity_engine.protocol.wire import to_json
from pgentity_plpython.index.change_log import oids
from pgentity_plpython.models import store
from pgentity_plpython.sealed import write_as_definer
from pgentity_plpython.tables import names_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pgentity_plpython.index.change_log import ChangeLog
    from pgentity_plpython.index.indexed_table import IndexedTable

_FAMILY_FACTS = """
SELECT pg_has_role(relowner, 'USAGE') AS owned, row_security_active(oid) AS filtered,
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = oid AND attgenerated = 'v') AS virtual,
       EXISTS (SELECT FROM pgentity.family(oid) JOIN pg_foreign_table ON ftrelid = relation) AS has_foreign
FROM pg_class WHERE oid = $1::oid
"""


class Following:
    """Make it before any row is read, and `finish` last, as writers may wait from then on."""

    def __init__(self, source: IndexedTable, log: ChangeLog) -> None:
        self._source, self._log, self._session = source, log, source.table.session
        self._placement = _placement(source)
        self._members = log.members(source.table, self._placement)
        top, name = self._members[0], source.table.name
        if not top.lasting:
            raise InputError(
                f'"{name}" is not a lasting table, so an index cannot follow its changes',
                "Index a table, or call block_tables with no index, which reads any view.",
            )
        if not top.followable:
            raise InputError(
                f'"{name}" is a partition or a child of another table', "Index the table at the top."
            )
        self._unlogged = [member for member in self._members if member.followable and not member.logged]
        # An older snapshot would miss the rows that are committed just before the triggers are made.
        if self._unlogged and not store.sees_commits(self._session):
            if not top.logged:
                hint = "Use a READ COMMITTED transaction."
                raise Error("a block index cannot be attached at this isolation level", hint, "25000")
            self._unlogged = []
        self._rows_of_unlogged = source.rows_of(self._unlogged) if top.logged else "true"
        self._writes = _Writes(source, self._rows_of_unlogged) if self._unlogged else None

    def take_changes(self) -> list[str | None] | None:
        """Empties the log. Returns its keys and those of new partitions, or None if any row may differ."""
        keys = self._log.take(self._members)
        trusted = {member.oid for member in self._members if member.intact and member.logged}
        if keys is None or not self._members[0].logged or trusted != self._log.recorded():
            return None
        added = self._source.locators(self._rows_of_unlogged) if self._unlogged else []
        return None if added is None else list(dict.fromkeys(keys + added))

    def finish(self, patience: str) -> None:
        session, tag = self._session, self._log.tag
        states = {member.oid: member.state for member in self._members if member.logged}
        lock = "SELECT WHERE pgentity.lock_gently($1::oid[], 'SHARE ROW EXCLUSIVE', $2::interval)"
        if self._writes and write_as_definer(session, lock, oids(self._unlogged), patience):
            place = "SELECT pgentity.place_triggers($1, $2::oid, $3::jsonb)"
            for member in self._unlogged:
                write_as_definer(session, place, tag, str(member.oid), self._placement)
            now = {
                member.oid: member.state for member in self._log.members(self._source.table, self._placement)
            }
            for member in (member for member in self._unlogged if member.oid in now):
                triggers = {fact: now[member.oid][fact] for fact in ("triggers", "placed")}
                states[member.oid] = member.state | triggers
            self._log.add(self._writes.since())
        elif self._writes:
            session.notice(
                f'"{self._source.table.name}" was too busy to be given triggers, so look-ups read more of it'
                " until refresh_block_index is called again"
            )
        # Triggers stay behind on a table that has been renamed, and on a partition that has left.
        write_as_definer(
            session, "SELECT pgentity.drop_triggers($1, $2::oid[], '0')", tag, oids(self._members)
        )
        self._log.record(self._placement, states)


def _placement(source: IndexedTable) -> str:
    """The argument of pgentity.place_triggers, for a caller who may have them placed."""
    table = source.table
    (facts,) = table.session.query(_FAMILY_FACTS, str(table.oid))
    # That owner could make the same triggers, and would see every row.
    if not facts["owned"]:
        raise PrivilegeError(f'must be owner of table "{table.name}"')
    if facts["filtered"]:
        raise PrivilegeError(
            f'row security hides rows of "{table.name}" from its owner, so the index would lack them',
            "Use a role that has BYPASSRLS.",
        )
    key, virtual = names_of(source.key), {*facts["virtual"]}
    if virtual.intersection(key):
        raise InputError("the key of a block index cannot be a virtual column")
    # A trigger cannot see a virtual column, only those that it may be made from.
    derived = virtual.intersection(names_of(source.columns))
    watched = table.columns if derived else [*source.key, *source.columns]
    names = list(dict.fromkeys(column.name for column in watched if column.name not in virtual))
    return to_json({"key": key, "watched": names, "by_row": facts["has_foreign"]})


class _Writes:
    """Finds the rows that are written from now on, by the transactions that they came from.

    Deleted rows need no finding, as a look-up reads what it returns from the table.
    """

    def __init__(self, source: IndexedTable, among: str) -> None:
        self._source, session = source, source.table.session
        sql = "SELECT pg_snapshot_xmin(pg_current_snapshot())::xid AS oldest"
        self._oldest = session.query(sql)[0]["oldest"]
        self._recent = (
            f"{among} AND pg_catalog.int4le(pg_catalog.age(t.xmin), pg_catalog.age($1::pg_catalog.xid))"
        )
        sql = f"""SELECT DISTINCT t.xmin::pg_catalog.text AS writer
                  FROM {source.table.quoted} t WHERE {self._recent}"""
        self._seen = to_json({row["writer"]: True for row in session.on_tables(sql, self._oldest)})

    def since(self) -> list[str | None] | None:
        seen = "pg_catalog.jsonb_exists((SELECT $2::pg_catalog.jsonb), t.xmin::pg_catalog.text)"
        return self._source.locators(f"{self._recent} AND NOT {seen}", self._oldest, self._seen)
