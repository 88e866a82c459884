"""The `pgentity` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from pgentity import passwords
from pgentity.local.commands import add_commands
from pgentity.platforms import say
from pgentity_engine import __version__
from pgentity_engine.protocol.errors import Error

# Our own, and those that cannot lead away from the embedded server or keep a client out of it.
_KEPT_VARIABLES = (
    "PGENTITY_",
    "PG_COLOR",
    "PGAPPNAME",
    "PGCLIENTENCODING",
    "PGDATESTYLE",
    "PGOPTIONS",
    "PGTZ",
    "PGUSER",
)


def _up(args: argparse.Namespace) -> None:
    from pgentity.server import Server

    print(Server(args.dir).up(args.port, args.postgres))


def _down(args: argparse.Namespace) -> None:
    from pgentity.server import Server

    server = Server(args.dir)
    print("Stopped." if server.down() else f"No server is running in {server.folder}.", file=sys.stderr)


def _psql(args: argparse.Namespace) -> None:
    from psycopg.conninfo import conninfo_to_dict

    from pgentity.server import Server

    server = Server(args.dir)
    psql, parts = str(server.program("psql")), conninfo_to_dict(server.require_dsn())
    # As defaults, so that psql's own arguments override just the parts that they name.
    variables = {"PGHOST": "host", "PGPORT": "port", "PGUSER": "user", "PGDATABASE": "dbname"}
    defaults = {name: str(parts[part]) for name, part in variables.items()}
    if os.environ.get("PGUSER") not in (None, defaults["PGUSER"]):
        say(
            "PGUSER does not apply to the embedded server. The role is postgres, unless you name one with -U."
        )
    os.execve(psql, [psql, *args.psql], os.environ | defaults)


def _install(args: argparse.Namespace) -> None:
    from pgentity.installation import PostgreSQL, install

    postgres = PostgreSQL(args.pg_config)
    install(postgres)
    print(f"Installed pgentity {__version__} for PostgreSQL {postgres.major}. Next, as a superuser:")
    print("  CREATE EXTENSION pgentity CASCADE;")


def _doctor(args: argparse.Namespace) -> None:
    from pgentity.doctor import examine

    sys.exit(0 if examine(args.dir, args.pg_config, args.dsn) else 1)


def _demo(args: argparse.Namespace) -> None:
    from pgentity.demo import show
    from pgentity.server import Server

    show(Server(args.dir).up())
    folder = f" --dir {args.dir}" if args.dir else ""
    print(f"The server is still running: `pgentity psql{folder}` opens it, `pgentity down{folder}` stops it.")


def _report(args: argparse.Namespace) -> None:
    from pgentity.report import write_linker_report, write_report
    from pgentity.server import Server

    dsn = Server(args.dir).require_dsn() if args.dsn is None else args.dsn
    if args.linker is not None:
        tables = {"documents": args.table, "mentions": args.gold, "slices": args.slices}
        write_linker_report(dsn, args.output, args.linker, tables, spans_given=not args.find_spans)
    elif args.slices or args.find_spans:
        raise Error("--slices and --find-spans are for a report on a linker", "Name one with --linker.")
    else:
        tables = {"pairs": args.table, "gold": args.gold, "left_table": args.left, "right_table": args.right}
        named = ("key", "right_key", "same_table", "min_score", "one_to_one")
        write_report(dsn, args.output, tables, **{name: getattr(args, name) for name in named})
    print(args.output)


def _forget_other_servers() -> None:
    """libpq would apply PGHOSTADDR, PGSERVICE and their kin even to the embedded server's address."""
    for name in [*os.environ]:
        if name.startswith("PG") and not name.startswith(_KEPT_VARIABLES):
            del os.environ[name]


def _fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 1")
    return float(text)


def _port(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 65535:
        raise argparse.ArgumentTypeError(f"{text} is not a port from 1 to 65535")
    return int(text)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(passwords.hidden(message))


def _parser() -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = _Parser(
        prog="pgentity", description="Entity matching and linking in PostgreSQL."
    )
    parser.add_argument("--version", action="version", version=f"pgentity {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    embedded = argparse.ArgumentParser(add_help=False)
    embedded.add_argument(
        "--dir",
        type=Path,
        help="the embedded server's folder (default: $PGENTITY_DIR, else your data folder)",
    )

    def command(
        run: object, name: str, about: str, *parents: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        subparser = commands.add_parser(
            name, help=about, description=about, parents=parents, allow_abbrev=False
        )
        subparser.set_defaults(run=run)
        return subparser

    command(_demo, "demo", "show pgentity at work on real data", embedded)
    up = command(_up, "up", "start the embedded server and print its connection string", embedded)
    up.add_argument("--port", type=_port, help="also listen on this loopback port, with a generated password")
    up.add_argument("--postgres", type=int, choices=range(15, 19), help="the major version of a new server")
    command(_down, "down", "stop the embedded server, and keep its data", embedded)
    command(_psql, "psql", "open psql on the embedded server; other arguments go to psql", embedded)
    add_commands(command, embedded)
    report = command(_report, "report", "write an HTML page about candidate pairs or a linker", embedded)
    report.add_argument("table", help="the pairs, as block_into makes them; or with --linker, the documents")
    report.add_argument("-o", "--output", type=Path, default="report.html", help="default: report.html")
    report.add_argument("--dsn", help="read from this server, not the embedded one")
    report.add_argument("--gold", help="a table of the true pairs, or with --linker of the true mentions")
    report.add_argument("--min-score", type=_fraction, default=0.5, help="as in cluster_pairs (default: 0.5)")
    report.add_argument("--one-to-one", action="store_true", help="as in cluster_pairs")
    linking = report.add_argument_group("for a linker")
    linking.add_argument("--linker", help="the stored linker to judge")
    linking.add_argument("--slices", help="as in evaluate_linker")
    linking.add_argument("--find-spans", action="store_true", help="judge it with no spans given")
    origin = report.add_argument_group("for a table that block_into did not make")
    origin.add_argument("--left", help="the table of left_id")
    origin.add_argument("--right", help="the table of right_id")
    origin.add_argument("--key", help="as in block_tables")
    origin.add_argument("--right-key", help="as in block_tables")
    origin.add_argument("--same-table", action=argparse.BooleanOptionalAction, help="as in cluster_pairs")
    install = command(_install, "install", "add the extension to a PostgreSQL that you have")
    install.add_argument("--pg-config", default="pg_config", help="that server's pg_config")
    doctor = command(_doctor, "doctor", "say what is wrong with a set-up", embedded)
    doctor.add_argument("--pg-config", help="examine this installation, not the embedded one")
    doctor.add_argument("--dsn", help="examine this running server, not the embedded one")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    args, others = parser.parse_known_args(arguments)
    if others and args.run is not _psql:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    args.psql = others
    if arguments is None:
        # Imports make a great many objects that live on, and so collecting often is wasted work.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # Being told to stop tidies up as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if getattr(args, "dsn", None) is None:
            _forget_other_servers()
        else:
            passwords.require_well_formed(args.dsn)
        args.run(args)
    except Error as error:
        sys.exit(passwords.hidden(f"error: {error}" + (f"\nhint: {error.hint}" if error.hint else "")))
    except BrokenPipeError:
        # The reader, such as head, has all that it wants.
        os._exit(128 + signal.SIGPIPE)
    except OSError as error:
        sys.exit(passwords.hidden(f"error: {error}"))
    except KeyboardInterrupt:
        # A plain exit would wait for the engine's threads.
        os._exit(128 + signal.SIGINT)
