"""Reads a table as the caller: finds its key and columns, and copies its rows into a spool."""

from __future__ import annotations

from collections import Counter

from pgentity_engine.protocol.errors import InputError, PrivilegeError
from pgentity_engine.protocol.interval import Interval
from pgentity_engine.protocol.settings import require_within
from pgentity_engine.protocol.wire import SEPARATOR
from pgentity_plpython.tables.rendering import Renderer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.session import Session

#: A longer value is read `condensed`.
LONGEST_VALUE = 4000
_START, _END, _HASH = 3000, 980, 16
ROWS_AT_ONCE = 10_000
_VALUES_AT_ONCE = 25_000
_MOST_ARGUMENTS = 90  # PostgreSQL's functions take 100.

_RELATION = """
SELECT pg_catalog.quote_ident(n.nspname) || '.' || pg_catalog.quote_ident(c.relname) AS quoted,
       n.nspname AS schema, c.relname AS name, c.relkind AS kind,
       c.relhassubclass AND c.relkind <> 'p' AS inherited,
       (SELECT k.conkey FROM pg_catalog.pg_constraint k WHERE k.conrelid = c.oid AND k.contype = 'p') AS key
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = $1::pg_catalog.oid
"""
_COLUMNS = """
SELECT attname AS name, pg_catalog.quote_ident(attname) AS quoted, attnum AS number, atttypid AS type,
       attcollation <> 0::pg_catalog.oid AS collatable,
       pg_catalog.has_column_privilege(attrelid, attnum, 'SELECT') AS readable
FROM pg_catalog.pg_attribute
WHERE attrelid = $1::pg_catalog.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


class Column:
    def __init__(self, row: dict[str, Any]) -> None:
        self.name: str = row["name"]
        self.quoted: str = row["quoted"]
        self.number: int = row["number"]
        self.type: int = row["type"]
        self.readable: bool = row["readable"]
        #: The column in a query of `Table.copy`. The user's collation has no say in how it sorts.
        self.sql: str = (
            f'(t.{self.quoted} COLLATE pg_catalog."C")' if row["collatable"] else f"t.{self.quoted}"
        )


class Table:
    def __init__(self, session: Session, oid: str | int | None, argument: str) -> None:
        if oid is None:
            raise InputError(f"{argument} must not be NULL", sqlstate="22004")
        rows = session.query(_RELATION, str(oid))
        if not rows or rows[0]["kind"] not in "rvmpf":
            raise InputError(f"{argument} must be a table or a view")
        self.session = session
        self.render = Renderer(session)
        self.oid = int(oid)
        self.quoted: str = rows[0]["quoted"]
        self.name = f"{rows[0]['schema']}.{rows[0]['name']}"
        self.path = [rows[0]["schema"], rows[0]["name"]]
        self.columns = [Column(row) for row in session.query(_COLUMNS, str(oid))]
        numbered = {column.number: column for column in self.columns}
        self._primary_key = [numbered[number] for number in rows[0]["key"] or ()]
        self._inherited: bool = rows[0]["inherited"]
        if self.columns and not any(column.readable for column in self.columns):
            raise PrivilegeError(f'permission denied for relation "{self.name}"')

    def find(self, name: str | None) -> Column | None:
        """The column of that name, or else the only one that has it in another letter case."""
        exact = [column for column in self.columns if column.name == name]
        alike = exact or [column for column in self.columns if name and column.name.lower() == name.lower()]
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str | None) -> Column:
        if not (column := self.find(name)):
            known = ", ".join(column.name for column in self.columns if column.readable)
            raise InputError(f'relation "{self.name}" has no column "{name}"', f"Its columns are: {known}.")
        if not column.readable:
            raise PrivilegeError(f'permission denied for column "{column.name}" of relation "{self.name}"')
        return column

    def named(self, names: Sequence[Any], argument: str) -> list[Column]:
        if not all(isinstance(name, str) for name in names):
            raise InputError(f"{argument} must be a list of column names, with no NULL")
        return [self.column(name) for name in names]

    @property
    def has_key(self) -> bool:
        return bool(self._primary_key or self.find("id"))

    def is_keyed_by(self, columns: Sequence[Column]) -> bool:
        """Whether they are sure to be distinct and not NULL. A primary key does not bind a table's heirs."""
        return {*columns} == {*self._primary_key} and not self._inherited

    def key(self, name: str | None, argument: str = "key") -> list[Column]:
        if name is not None:
            parts = [name] if self.find(name) else [part.strip() for part in name.split(",")]
        elif self._primary_key:
            parts = names_of(self._primary_key)
        elif self.find("id"):
            parts = ["id"]
        else:
            raise InputError(
                f'relation "{self.name}" has no primary key and no column named "id"',
                f"Name the column that identifies a row: {argument} => 'order_no'.",
            )
        return self.named(parts, argument)

    def content(self, names: Sequence[str] | None, apart: Sequence[Column], argument: str) -> list[Column]:
        """The named columns, or by default all that are readable and not set `apart`."""
        if names is not None:
            chosen = list(dict.fromkeys(self.named(names, argument)))
        else:
            usable = [
                column
                for column in self.columns
                if column.readable and not self.render.is_opaque(column.type)
            ]
            chosen = [column for column in usable if column not in apart]
            # A list of names has nothing but its key.
            chosen = chosen or [column for column in usable if self.render.type(column.type)["textual"]]
        if not chosen:
            hint = f"Name them: {argument} => ARRAY['name']."
            raise InputError(f'relation "{self.name}" has no columns to compare', hint)
        what = f'relation "{self.name}" has {{}} columns to compare'
        require_within(self.session.settings, "max_columns", len(chosen), what)
        return chosen

    def key_sql(self, key: Sequence[Column]) -> str:
        parts = [self.render.exact(column.sql, column.type) for column in key]
        return parts[0] if len(parts) == 1 else f"ROW({', '.join(parts)})::pg_catalog.text"

    def as_keys(self, *names: str) -> dict[str, str]:
        """The fields that `copy` needs to read each of these columns exactly."""
        return {name: self.key_sql([self.column(name)]) for name in names}

    def text_sql(self, column: Column) -> str:
        """No more of a text than `copy` needs in order to refuse it, as a backend must stay small."""
        most = self.session.settings["max_text_length"] + 1
        return f"pg_catalog.substr({self.render.exact(column.sql, column.type)}, 1, {most})"

    def record_sql(self, columns: Sequence[Column]) -> str:
        return record_sql([self.value_sql(column) for column in columns])

    def value_sql(self, column: Column) -> str:
        return self.condensed_sql(self.render.content(column.sql, column.type), column.type)

    def condensed_sql(self, value: str, kind: int) -> str:
        """What `condensed` would make of the content of a value of some type."""
        if not self.render.may_be_long(kind):
            return value
        # One that takes work to render is rendered once.
        text = value if self.render.type(kind)["textual"] else "rendered.text"
        digest = f"pg_catalog.encode(pg_catalog.sha256(pg_catalog.convert_to({text}, 'UTF8')), 'hex')"
        parts = (
            self.render.start(text, _START),
            self.render.end(text, _END),
            f"pg_catalog.left({digest}, {_HASH})",
        )
        long = f"pg_catalog.int4gt(pg_catalog.octet_length({text}), {LONGEST_VALUE})"
        beyond = f"pg_catalog.textne(pg_catalog.substr({text}, {LONGEST_VALUE + 1}, 1), '')"
        sql = f"""CASE WHEN {long} AND {beyond} THEN pg_catalog.concat_ws(' ', {", ".join(parts)})
                  ELSE {text} END"""
        return sql if text is value else f"(SELECT {sql} FROM (SELECT {value} AS text OFFSET 0) rendered)"

    def partition_sql(self, columns: Sequence[Column]) -> str:
        parts = [self.render.by_value(column.sql, column.type) for column in columns]
        return f"ROW({', '.join(parts)})::pg_catalog.text"

    def copy(
        self,
        spool: Spool,
        side: str,
        fields: dict[str, str],
        key: Sequence[Column] = (),
        batch: int = ROWS_AT_ONCE,
    ) -> int:
        """Writes each field, an SQL expression of type text, as the column `side.field`; returns the rows.

        A field of type bytea, which must not be NULL, is written end to end.
        With a key, rows go in key order, `side.key` is written too, and a NULL or repeated key is refused.
        """
        count, last = 0, None
        for rows in self.batches(fields, key, batch):
            for field in rows[0]:
                values = [row[field] for row in rows]
                if isinstance(values[0], bytes):
                    spool.write(f"{side}.{field}", b"".join(values))
                    continue
                self.check_lengths(values)
                if field == "key" and key:
                    self.check_keys(key, values, last)
                    last = values[-1]
                spool.write_strings(f"{side}.{field}", values)
            count += len(rows)
        return count

    def batches(
        self, fields: dict[str, str], key: Sequence[Column], size: int
    ) -> Iterator[list[dict[str, Any]]]:
        """With a key, rows come in its order, and have the field `key` too."""
        selected, order = dict(fields), ""
        if key:
            selected["key"] = f"CASE WHEN NOT {any_null(key)} THEN {self.key_sql(key)} END"
            order = f" ORDER BY {', '.join(column.sql for column in key)}"
        select = ", ".join(f'{sql} AS "{field}"' for field, sql in selected.items())
        count, interval = 0, Interval()
        for rows in self.session.batches(f"SELECT {select} FROM {self.quoted} t{order}", size):
            yield rows
            count += len(rows)
            if interval.passed():
                self.session.notice(f"reading {self.name}: {count:,} rows")

    def check_lengths(self, values: list[str | None]) -> None:
        longest = max(map(len, filter(None, values)), default=0)
        what = f'relation "{self.name}" has a text of {{}} characters or more'
        require_within(self.session.settings, "max_text_length", longest, what)

    def check_keys(self, key: Sequence[Column], values: list[str | None], last: str | None) -> None:
        distinct = set(values)
        if None in distinct:
            raise self.bad_key(key, None)
        if len(distinct) < len(values) or last in distinct:
            raise self.bad_key(key, Counter([last, *values]).most_common(1)[0][0])

    def bad_key(self, key: Sequence[Column], value: str | None) -> InputError:
        """The error for a key that is NULL, or that has this value more than once."""
        what = f'key ({", ".join(names_of(key))}) of relation "{self.name}"'
        hint = "Every row needs a key of its own. Fix the rows, or name another column with key =>."
        if value is None:
            return InputError(f"{what} is NULL in a row", hint, "22004")
        return InputError(f'{what} has the value "{value}" more than once', hint)


def as_table(session: Session, given: Table | str | None, argument: str) -> Table:
    """SQL gives an OID. The command line gives a file as a Table."""
    return given if isinstance(given, Table) else Table(session, given, argument)


def names_of(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]


def records_at_once(columns: Sequence[Column]) -> int:
    """However long its values are, a batch of so many records has at most 100 million characters."""
    return min(ROWS_AT_ONCE, _VALUES_AT_ONCE // len(columns))


def any_null(columns: Sequence[Column]) -> str:
    return f"pg_catalog.num_nulls({', '.join(column.sql for column in columns)})::pg_catalog.bool"


def condensed(value: str) -> str:
    """A long value as its start, its end and a hash, so that no two pass for copies of each other."""
    if len(value) <= LONGEST_VALUE:
        return value
    from hashlib import sha256

    return f"{value[:_START]} {value[-_END:]} {sha256(value.encode()).hexdigest()[:_HASH]}"


def record_of(values: Sequence[str | None]) -> str:
    """What `record_sql` would make of these values."""
    return SEPARATOR.join([condensed(value or "").replace(SEPARATOR, " ") for value in values])


def record_sql(values: Sequence[str]) -> str:
    """Joins SQL expressions of type text into one record, with SEPARATOR between them."""
    # Unlike substr, the cast counts no characters in a value that has few enough bytes.
    cut = [f"COALESCE({value}, '')::pg_catalog.varchar({LONGEST_VALUE})" for value in values]
    parts = [f"pg_catalog.replace({value}, E'\\x1f', ' ')" for value in cut]
    while len(parts) > 1:
        groups = [parts[start : start + _MOST_ARGUMENTS] for start in range(0, len(parts), _MOST_ARGUMENTS)]
        parts = [f"pg_catalog.concat_ws(E'\\x1f', {', '.join(group)})" for group in groups]
    return parts[0]
