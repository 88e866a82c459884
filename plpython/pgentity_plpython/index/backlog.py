"""The rows that a look-up must read from the table, because the stored index does not know them.

A look-up cannot refresh the index, as it only reads. But after a bulk write it can lend the changed rows to
its worker, which keeps them as a layer over the index. Later look-ups read only what no layer covers.
"""

from __future__ import annotations

from pgentity_plpython.index.change_log import oids
from pgentity_plpython.index.indexed_table import Copied, locators_of
from pgentity_plpython.index.stored_index import FEW_KEYS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.index.change_log import Member
    from pgentity_plpython.index.indexed_table import IndexedTable
    from pgentity_plpython.index.stored_index import StoredIndex

# When more of the rows than this have changed, most of what the stored index proposes is out of date.
_SHARE_FOR_WHOLE = 0.25

_CALLER = """
SELECT relrowsecurity AS secured, has_table_privilege(oid, 'SELECT') AS reads_all_columns,
       NOT row_security_active(oid) AND pg_current_xact_id_if_assigned() IS NULL AS sees_what_all_do,
       current_setting('pgentity.first_' || $2, true) AS first,
       current_setting('pgentity.last_' || $2, true) AS last
FROM pg_class WHERE oid = $1::oid
"""
_FILLED = """
SELECT oid FROM pg_class WHERE oid = ANY ($1::oid[]) AND NOT pg_is_other_temp_schema(relnamespace)
  AND (relkind = 'f' OR pg_relation_size(oid) > 0)
"""
_BEING_WRITTEN = """
t.ctid OPERATOR(pg_catalog.>=) $1::pg_catalog.tid AND t.ctid OPERATOR(pg_catalog.<=) $2::pg_catalog.tid
AND pg_catalog.int4le(pg_catalog.age(t.xmin), 0)
"""


class Backlog:
    def __init__(self, index: StoredIndex, source: IndexedTable, one_snapshot: bool) -> None:
        self._index, self._source, self._session = index, source, index.session
        self._members = index.log.members(source.table)
        self.changes = index.changes(self._members)
        (self._caller,) = self._session.query(_CALLER, str(source.table.oid), index.log.tag)
        #: Whether the table has row security, for anyone.
        self.secured: bool = self._caller["secured"]
        # Others will use a layer, so it must hold just what the log's batches say, all of it committed.
        self._may_lend = one_snapshot and self._caller["sees_what_all_do"]
        self._is_large = self._size([*self.changes.batches]) > FEW_KEYS

    def unlogged(self) -> list[str | None] | None:
        """The rows whose changes no log holds, or None if the whole table must be read."""
        if not self._members[0].intact:
            return None
        first, last = self._caller["first"], self._caller["last"]
        conditions: list[tuple[str, ...]] = [(_BEING_WRITTEN, first, last)] if first else []
        if strangers := self._filled([member for member in self._members if not member.intact]):
            conditions.append((self._source.rows_of(strangers),))
        found: list[str | None] = []
        for condition in conditions:
            # They name system columns, which a grant of some columns does not cover.
            if (
                rows := self._source.locators(*condition) if self._caller["reads_all_columns"] else None
            ) is None:
                return None
            found += rows
        return found

    def announce(self, spool: Spool) -> None:
        """Tells the engine which batches the caller sees, so that it can say which its layers lack."""
        if self._is_large:
            spool.write_strings("log", self.changes.batches)

    def lend(self, spool: Spool, proposals: Spool) -> bool:
        """Adds the rows of a new layer to the spool, if the reply to `announce` calls for one."""
        if not (self._may_lend and self._size(proposals.strings("uncovered")) > FEW_KEYS):
            return False
        source, batches = self._source, proposals.strings("since_whole")
        is_whole = self._size(batches) > max(_SHARE_FOR_WHOLE * self._index.summary["rows"], FEW_KEYS)
        if is_whole or (keys := self._index.log.keys_in(batches)) is None:
            copied = source.copy(spool, "layer", source.stored)
        else:
            copied = Copied(spool, "layer", [source.read(keys, source.stored)])
            spool.write_strings("layer.superseded", source.respelt(keys))
            spool.write_strings("layer.covers", batches)
        spool.write_strings("layer.bad", locators_of(copied.bad.values()))
        return True

    def logged(self, proposals: Spool) -> list[str | None] | None:
        """The logged rows that the proposals take no account of, or None if they may be any."""
        if not self._is_large:
            return self.changes.keys
        keys = self._index.log.keys_in(proposals.strings("uncovered"))
        return None if keys is None else keys + proposals.strings("bad")

    def _size(self, batches: Sequence[str]) -> float:
        return sum(self.changes.batches[batch] or float("inf") for batch in batches)

    def _filled(self, members: list[Member]) -> list[Member]:
        filled = {row["oid"] for row in self._session.query(_FILLED, oids(members))} if members else set()
        return [member for member in members if member.oid in filled]
