"""block_lookup, and block_tables with an index."""

from __future__ import annotations

import sys

from pgentity_engine.protocol import operations
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.option_checks import LookupOptions, parse_options
from pgentity_plpython.backend.arguments import limit_pairs, limit_text, neighbour_count, optional_number
from pgentity_plpython.index import queries
from pgentity_plpython.index.backlog import Backlog
from pgentity_plpython.index.indexed_table import Copied
from pgentity_plpython.index.stored_index import StoredIndex
from pgentity_plpython.tables import Table, as_table, records_at_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterator
    from typing import Any

    from pgentity_engine.protocol import requests
    from pgentity_engine.protocol.requests import Operation, Request, Summary
    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.session import Reply, Session

# How much deeper each search goes, while the rows that it proposes turn out to be gone or hidden.
_SCALES = (1, 8, 64)
_PAIRS_AT_ONCE = 100_000
_QUICK_ROWS = 60_000
# An exact search passes so many indexed rows in the time that reading and scoring one row takes.
_POSTINGS_A_ROW = 1000
# Under row security, scores are learned from so many of the caller's rows, which each look-up must read.
_VISIBLE_ROWS = 2000


def block_lookup(
    session: Session, index_name: str | None, record: str | None, is_json: bool, k: Any, min_score: Any
) -> Iterator[list[str]]:
    search = _Search(StoredIndex(session, index_name), k, min_score, exact=False)
    if record is not None:
        limit_text(session, "record", record)
        convert = queries.from_json if is_json else queries.from_text
        yield from search.run([("", convert(record, search.source, search.index.summary["text_column"]))])


def block_by_index(
    session: Session,
    left_table: Table | str | None,
    right_table: Table | str | None,
    method: str | None,
    columns: list[str] | None,
    right_columns: list[str] | None,
    key: str | None,
    right_key: str | None,
    k: Any,
    min_score: Any,
    options: dict[str, Any],
    **others: Any,
) -> Iterator[list[str]]:
    chosen = parse_options(LookupOptions, options)
    if method != "auto":
        raise InputError(f'a block index holds what method auto learned, and cannot serve "{method}"')
    for argument in (argument for argument, value in others.items() if value is not None):
        raise InputError(f"{argument} cannot be used with a block index", "Leave out one or the other.")
    search = _Search(StoredIndex(session, name := chosen.index), k, min_score, chosen.exact)
    left, right, source = as_table(session, left_table, "left_table"), search.source.table, search.source
    if as_table(session, right_table, "right_table").oid != right.oid:
        raise InputError(f'block index "{name}" is on "{right.name}", which must be the right_table')
    if right_key is not None and right.key(right_key) != source.key:
        raise InputError(f'right_key is not the key of block index "{name}"', "Leave it out.")
    if right_columns is not None and right.named(right_columns, "right_columns") != source.columns:
        raise InputError(f'right_columns are not the columns of block index "{name}"', "Leave them out.")
    left_key = source.key if key is None and left.oid == right.oid else left.key(key)
    if left.oid == right.oid:
        search.fields["left_key"] = left.key_sql(left_key)
    record = queries.table_sql(left, columns, left_key, source, search.index.summary["text_column"])
    spool = session.spool()
    rows = left.copy(spool, "left", {"record": record}, left_key, records_at_once(source.columns))
    limit_pairs(session, k, rows, search.index.summary["rows"])
    return search.run(list(zip(spool.strings("left.key"), spool.strings("left.record"), strict=True)))


class _Search:
    """The index proposes keys, and only what the caller then reads from the table is scored."""

    def __init__(self, index: StoredIndex, k: Any, min_score: Any, exact: bool) -> None:
        self.index, self.source, self._session = index, index.source(), index.session
        self._backlog = Backlog(index, self.source, one_snapshot=not self._session.writes)
        self._delta = self._backlog.changes.delta
        self._visible = self.source.first_records(_VISIBLE_ROWS) if self._backlog.secured else None
        self.fields = {"record": self.source.record}
        self._k = neighbour_count(self._session, k)
        side: requests.TableDescription = {
            "columns": index.summary["columns"],
            "named": index.summary["named"],
        }
        self._request: requests.LookupRequest = {
            "index": index.base.digest,
            "delta": self._delta.digest if self._delta else None,
            "examples": index.summary["examples"],
            "index_options": index.summary.get("options", {}),
            "index_columns": index.summary["columns"],
            "scale": 1,
            "k": k,
            "methods": ["auto"],
            "min_score": optional_number("min_score", min_score),
            "options": {"exact": exact},
            "left": side,
            "right": side,
        }

    def run(self, asked: list[tuple[str, str]]) -> Iterator[list[str]]:
        """Takes the keys and records of the queries, in key order."""
        if self._visible is None or len(self._visible) == _VISIBLE_ROWS:
            asked = yield from self._by_index(asked)
        if asked:
            spool = self._spool(asked)
            copied = self.source.copy(spool, "right", self.fields)
            yield from self._score(spool, copied, copied.count + len(asked) * self._k, self._request).rows()

    def _by_index(self, asked: list[tuple[str, str]]) -> Generator[list[str], None, list[tuple[str, str]]]:
        """Returns the queries for which the whole table must be read."""
        unlogged = self._backlog.unlogged()
        for scale in _SCALES:
            short: list[tuple[str, str]] = []
            step = _PAIRS_AT_ONCE // (max(self._k, 10) * scale) + 1
            for start in range(0, len(asked), step):
                part = asked[start : start + step]
                if unlogged is None or not (reply := self._by_proposals(part, scale, unlogged)):
                    quoted = self.index.name.replace("'", "''")
                    self._session.notice(
                        f'block index "{self.index.name}" is too far behind to help, so the whole table is'
                        f" read. Its owner can run: SELECT refresh_block_index('{quoted}');"
                    )
                    return short + asked[start:]
                yield from reply.rows()
                short += [part[row] for row in reply.summary["short"]]
            asked = short
        return asked

    def _by_proposals(
        self, asked: list[tuple[str, str]], scale: int, unlogged: list[str | None]
    ) -> Reply[requests.ScoreSummary] | None:
        work, spool = len(asked) * self._k * scale, self._spool(asked)
        if self._request["options"]["exact"]:
            work += len(asked) * self.index.summary["rows"] // _POSTINGS_A_ROW
        self._backlog.announce(spool)
        request: requests.LookupRequest = {**self._request, "scale": scale}
        proposals = self._engine(operations.PROPOSE_ROWS, request, spool, work).spool
        if self._backlog.lend(spool, proposals):
            proposals = self._engine(operations.PROPOSE_ROWS, request, spool, work).spool
        if (logged := self._backlog.logged(proposals)) is None:
            return None
        keys = proposals.strings("keys")
        rows = self.source.read(keys + logged + unlogged, self.fields)
        spool.write("proposals", next(proposals.frames("proposals")))
        spool.write("right.place", b"".join([row["place"].to_bytes(8, sys.byteorder) for row in rows]))
        return self._score(spool, Copied(spool, "right", [rows]), work, request, proposed=len(keys))

    def _score(
        self, spool: Spool, copied: Copied, work: int, lookup: requests.LookupRequest, proposed: int = 0
    ) -> Reply[requests.ScoreSummary]:
        if self._visible:
            spool.write_strings("visible", self._visible)
        request: requests.ScoreRequest = {**lookup, "proposed": proposed, "bad_rows": [*copied.bad]}
        reply = self._engine(operations.SCORE_ROWS, request, spool, work)
        for row in reply.summary["bad_matches"]:
            raise self.source.table.bad_key(self.source.key, copied.bad[row]["key"])
        return reply

    def _spool(self, asked: list[tuple[str, str]]) -> Spool:
        spool = self._session.spool()
        spool.write_strings("left.key", (key for key, _ in asked))
        spool.write_strings("left.record", (record for _, record in asked))
        return spool

    def _engine(
        self, operation: Operation[Request, Summary], request: Request, spool: Spool, work: int
    ) -> Reply[Summary]:
        parts = [part for part in (self.index.base, self._delta) if part]
        return self._session.run(operation, request, spool, quick=work < _QUICK_ROWS, models=parts)
