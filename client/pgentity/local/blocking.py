"""`pgentity block` and `pgentity dedupe`."""

from argparse import Namespace
from typing import Any

from pgentity.local.file_table import FileTable
from pgentity.local.output import Output, key_type
from pgentity.local.session import LocalSession, local_session
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.methods import METHODS, VECTOR
from pgentity_engine.protocol.option_checks import options_object
from pgentity_plpython.matching import blocking, candidates
from pgentity_plpython.tables import Table

_LISTS = ("columns", "partition_by")


def block(args: Namespace) -> None:
    inputs = [args.left, args.right, args.labels, args.rule_pairs]
    output = Output(args, inputs)
    with local_session(args, inputs, candidates.Candidates if args.into else None) as session:
        session.check_input = output.check_keys
        _require_possible(session, args)
        arguments, left, right = _arguments(session, args)
        if args.into:
            into = candidates.dedupe_into if args.right is None else candidates.block_into
            count = int(next(into(session, args.into, **arguments))[0])
        else:
            columns = {
                "left_id": key_type(left, left.key(args.key)),
                "right_id": key_type(right, right.key(args.right_key or args.key, "right_key")),
                **candidates.Candidates.values,
            }
            find: Any = blocking.dedupe_table if args.right is None else blocking.block_tables
            rows = find(session, **arguments)
    if not args.into:
        count = output.write(columns, rows)
    output.report(count, "pair")


def _require_possible(session: LocalSession, args: Namespace) -> None:
    files = [name for name in (args.left, args.right) if name in session.files]
    if files and args.into:
        raise InputError(f'--into needs tables, and "{files[0]}" is a file', "Write a file with --output.")
    for name, value in vars(args).items():
        if name.startswith("right_") and value is not None and args.right is None:
            raise InputError(f"--{name.replace('_', '-')} needs a second input")
    if "index" in options_object(args.options):
        raise InputError("a block index can be used in SQL only")
    for method in map(str.strip, args.method.split("+")):
        if method not in METHODS:
            hint = f"The methods are: {', '.join(METHODS)}. A stored embedder can be used in SQL only."
            raise InputError(f'unknown method "{method}"', hint)
        if method == VECTOR and (
            files or not session.query("SELECT FROM pg_catalog.pg_extension WHERE extname = 'vector'")
        ):
            raise InputError('method "vector" needs tables, in a database that has pgvector')


def _arguments(session: LocalSession, args: Namespace) -> tuple[dict[str, Any], Table, Table]:
    """Those of block_tables or dedupe_table, and the two tables."""
    arguments = {name: getattr(args, name) for name in ("k", "method", "key", "min_score", "options")}
    given = session.open(args.left, args.key or "id", numbered=args.number_rows)
    left = right = blocking.as_table(session, given, args.left)
    arguments |= {name: _names(getattr(args, name), left) for name in _LISTS}
    if args.right is None:
        arguments["source"] = given
    else:
        heading, numbered = args.right_key or args.key or "id", args.number_rows and not args.right_key
        other = session.open(args.right, heading, numbered=numbered)
        right = blocking.as_table(session, other, args.right)
        arguments |= {"left_table": given, "right_table": other, "right_key": args.right_key}
        arguments |= {f"right_{name}": _names(getattr(args, f"right_{name}"), right) for name in _LISTS}
    if args.number_rows and not any(isinstance(table, FileTable) for table in (left, right)):
        raise InputError("--number-rows is for files, as the rows of a table have no order")
    for name in ("labels", "rule_pairs"):
        named = getattr(args, name)
        arguments[name] = None if named is None else session.open(named, "left_id", flag="is_match")
    return arguments, left, right


def _names(given: list[str] | None, table: Table) -> list[str] | None:
    """Each is a column's name, or else several between commas."""
    if given is None:
        return None
    return [
        name for text in given for name in ([text] if table.find(text) else map(str.strip, text.split(",")))
    ]
