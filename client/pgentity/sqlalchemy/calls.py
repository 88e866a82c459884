"""From Python arguments to a call of the extension, and from its text keys back to typed ones."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, get_args, get_type_hints

from pgvector.sqlalchemy import VECTOR
from sqlalchemy import (
    BigInteger,
    ColumnClause,
    ColumnElement,
    Double,
    Function,
    Integer,
    TableClause,
    Text,
    cast,
    column,
    func,
    inspect,
    literal,
    select,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, REGCLASS, array
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Mapper, QueryableAttribute
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.visitors import InternalTraversal
from sqlalchemy.types import NullType, TypeEngine

from pgentity.sqlalchemy.autoflush import ExtensionCall

#: A mapped class, a Table, or a name as you would write it in SQL.
Source = type | TableClause | str
#: A mapped attribute, a Column, or the name that the database has for it.
Name = QueryableAttribute[Any] | ColumnClause[Any] | str
Names = Name | Sequence[Name]
Key = list[ColumnClause[Any]]
Count = Annotated[int, "bigint"]

_TYPES: dict[Any, Any] = {
    Any: Text,
    str: Text,
    int: Integer,
    Count: BigInteger,
    float: Double,
    list[float]: VECTOR,
    Sequence[str]: ARRAY(Text),
}
#: The arguments that are of type regclass.
_TABLES = {
    *("left_table", "right_table", "source", "rule_pairs", "labels", "examples", "pairs", "gold", "previous"),
    *("entities", "aliases", "relations", "documents", "mentions", "slices"),
}
_quote = postgresql.dialect(paramstyle="named").identifier_preparer.quote


class _Regclass(ColumnElement[Any]):
    """Names a table when the query is compiled, by which time a schema_translate_map is known."""

    type = REGCLASS()
    inherit_cache = True
    _traverse_internals: ClassVar[Any] = [("table", InternalTraversal.dp_clauseelement)]  # type: ignore[misc]

    def __init__(self, table: TableClause) -> None:
        self.table = table


@compiles(_Regclass)
def _compile_regclass(element: _Regclass, compiler: SQLCompiler, **options: Any) -> str:
    if not compiler.preparer.schema_for_object(element.table):
        return compiler.process(cast(literal(_quote(element.table.name)), REGCLASS), **options)
    # A schema is translated only where it stands as an identifier, as it does in the name of the row type.
    row_type = f"pg_typeof(NULL::{compiler.preparer.format_table(element.table)})"
    return f"(SELECT typrelid::regclass FROM pg_catalog.pg_type WHERE oid = {row_type})"


def _table(source: Any) -> TableClause:
    found = inspect(source, raiseerr=False)
    if isinstance(found, Mapper) and found.inherits and not found.concrete:
        raise TypeError(f"{source.__name__} inherits its rows from another class, so pass a table or a view")
    table = found.local_table if isinstance(found, Mapper) else found
    if not isinstance(table, TableClause):
        raise TypeError(
            f"pgentity reads a mapped class, a Table or a table's name, not {type(source).__name__}."
            " Put a query or a DataFrame in a view or a temporary table first."
        )
    return table


def regclass(source: Source) -> ColumnElement[Any]:
    return cast(literal(source), REGCLASS) if isinstance(source, str) else _Regclass(_table(source))


def _column(name: Name) -> ColumnClause[Any]:
    found = column(name) if isinstance(name, str) else getattr(name, "expression", name)
    if not isinstance(found, ColumnClause):
        raise TypeError(f"{name} is not a column. Put an expression in a view or a generated column.")
    return found


def _columns(names: Names) -> Key:
    if isinstance(names, str) or not isinstance(names, Sequence):
        return [_column(names)]
    return [_column(name) for name in names]


def key_of(source: Any, names: Names | None = None) -> Key:
    """The columns that identify a row, typed as `source` has them. Empty if only the database knows."""
    named_only = source is None or isinstance(source, str)
    known = {} if named_only else {field.name: field for field in _table(source).columns}
    if names is None:
        return [] if named_only else [*inspect(source).primary_key] or _find(known, "id")
    if isinstance(names, str) and not _find(known, names):
        names = [part.strip() for part in names.split(",")]
    return [(_find(known, field.name) or [field])[0] for field in _columns(names)]


def _find(known: Mapping[str, ColumnClause[Any]], name: str) -> Key:
    alike = [field for other, field in known.items() if other.lower() == name.lower()]
    return [known[name]] if name in known else alike * (len(alike) == 1)


def _argument(name: str, value: Any) -> ColumnElement[Any]:
    """By the extension's conventions for naming arguments, and else by the value's type."""
    if name.endswith(("columns", "partition_by")):
        return literal([field.name for field in _columns(value)], ARRAY(Text))
    if name.endswith(("key", "_column")):
        return literal(", ".join(field.name for field in _columns(value)))
    if name in ("sources", "labelling_functions"):
        return cast(array([regclass(source) for source in value]), ARRAY(REGCLASS))
    if name in _TABLES:
        return regclass(value)
    if isinstance(value, Mapping):
        return literal(dict(value), JSONB)
    if isinstance(value, list | tuple):
        return array([cast(member, Text) for member in value], type_=Text)
    return value.expression if hasattr(value, "expression") else literal(value)


def call(function: str, returns: TypeEngine[Any] | None = None, /, **arguments: Any) -> Function[Any]:
    """Every value is bound. An argument that is None, or a key that is empty, has the extension's default."""
    named = [
        column(name).op("=>", precedence=100)(_argument(name, value))
        for name, value in arguments.items()
        if value is not None and not (name.endswith("key") and isinstance(value, list) and not value)
    ]
    return ExtensionCall(function, *named, type_=returns)


@cache
def _declared(shape: type) -> list[tuple[str, Any]]:
    hints = get_type_hints(shape, include_extras=True)
    return [(name, _TYPES[get_args(hint)[0]]) for name, hint in hints.items()]


def rows(
    function: Function[Any], shape: type, keys: Mapping[str, Key] | None = None, lateral: bool = False
) -> Any:
    """The function's result, with the columns of `shape`. `keys` has the key behind each column of ids."""
    result = function.table_valued(*(column(*declared) for declared in _declared(shape)))
    whole, parts = [], []
    for name, value in result.c.items():
        key = (keys or {}).get(name, [])
        whole.append((_as_type_of(value, key[0]) if len(key) == 1 else value).label(name))
        for number, part in enumerate(key if len(key) > 1 else (), 1):
            text = func.pgentity.key_part(value, number, type_=Text)
            parts.append(_as_type_of(text, part).label(f"{name.removesuffix('id')}key_{part.name}"))
    query = select(*whole, *parts)
    return query.lateral() if lateral else query.subquery()


def _as_type_of(value: ColumnElement[Any], key: ColumnClause[Any]) -> ColumnElement[Any]:
    return value if isinstance(key.type, NullType) else cast(value, key.type)
