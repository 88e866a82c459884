"""The Session of the command line: files and perhaps a connection on one side, the engine on the other."""

import os
import re
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from stat import S_ISDIR
from typing import TYPE_CHECKING, Any

from pgentity.local.engine import Engine
from pgentity.local.file_table import FileTable
from pgentity.local.formats import PARQUET, UNSUPPORTED, Reader, content_suffix, looks_like_file, suffix
from pgentity.local.progress import Progress
from pgentity_engine.protocol.errors import Error, InputError
from pgentity_engine.protocol.requests import Operation, Request, Summary
from pgentity_engine.protocol.wire import Spool
from pgentity_plpython.backend.reply import SpooledReply
from pgentity_plpython.matching.candidates import KeptTable
from pgentity_plpython.session import Fetchable, Reply
from pgentity_plpython.tables.target import Target

if TYPE_CHECKING:
    from pgentity.local.database import Database


class LocalSession:
    writes = True

    def __init__(self, args: Namespace, files: list[str], stack: ExitStack) -> None:
        self._args, self.files, self._stack = args, files, stack
        self._encodings = _encodings(args.encoding, files)
        self.progress = stack.enter_context(closing(Progress(args.quiet)))
        self._engine = Engine(args.set, self.progress)
        self.settings = self._engine.settings
        self._database: Database | None = None
        #: Sees the input of each operation first, and may refuse it.
        self.check_input: Callable[[Spool], None] = lambda inputs: None

    def connect(self, table: str, kept: type[KeptTable] | None) -> None:
        """`table` is one that the job needs. With `kept`, the job will write --into."""
        from pgentity.local.database import connected

        self._database = self._stack.enter_context(connected(self._dsn(table)))
        if kept:
            self.progress.show(f"waiting for {self._args.into}")
        self._database.begin(
            bool(kept), Target(self, self._args.into, kept.maker).lock_sql() if kept else None
        )

    def _dsn(self, table: str) -> str:
        if self._args.dsn is not None:
            return self._args.dsn
        from pgentity.server import Server

        if not (server := Server(self._args.dir)).running():
            raise InputError(
                f'"{table}" is not a file, and there is no server to look for it in',
                "For a table, give --dsn, or start the embedded server with `pgentity up`.",
            )
        return server.require_dsn()

    def open(self, name: str, heading: str | None, **how: Any) -> FileTable | str:
        """A file as a table, or a table's OID. `heading` is a column by which to know a file's header."""
        if name not in self.files:
            return self._connected().find(name)
        encoding = self._encodings.get(os.path.realpath(name), self._encodings.get(None))
        reader = _open_file(name, heading, encoding, self._args.delimiter, self.progress.notice)
        return FileTable(self, name, self._stack.enter_context(closing(reader)), self.progress, **how)

    def _connected(self) -> "Database":
        if not self._database:
            raise InputError("these arguments need tables on a server, not files")
        return self._database

    def query(self, sql: str, *parameters: str | bytes | None) -> list[dict[str, Any]]:
        self.progress.tick()
        return self._connected().query(sql, *parameters)

    on_tables = query

    def batches(self, sql: str, size: int = 10_000) -> Iterator[list[dict[str, Any]]]:
        count = 0
        for rows in self._connected().batches(sql, size):
            self.progress.show("reading", count := count + len(rows))
            yield rows

    def notice(self, message: str) -> None:
        """These tell how far a table has been read, as the bar does."""
        if not self.progress.draws:
            self.progress.report(message)

    def spool(self) -> Spool:
        return Spool.create(tempfile.gettempdir(), self.settings["spool_mb"])

    def run(
        self,
        operation: Operation[Request, Summary],
        request: Request,
        inputs: Spool,
        *,
        quick: bool = False,
        models: Sequence[Fetchable] = (),
    ) -> Reply[Summary]:
        self.check_input(inputs)
        for model in models:
            for chunk in model.chunks(self):
                inputs.write(model.digest, chunk)
        outputs = self.spool()
        self._engine.perform(operation, request, inputs, outputs)
        self.progress.show("writing")
        return SpooledReply(outputs)


@contextmanager
def local_session(
    args: Namespace, inputs: Sequence[str | None], kept: type[KeptTable] | None = None
) -> Iterator[LocalSession]:
    """Connects if any input is a table. With `kept`, the job may write such a table."""
    names = [name for name in inputs if name is not None]
    files = [name for name in names if looks_like_file(name) or (args.dsn is None and os.path.isfile(name))]
    pipes = [os.path.realpath(name) for name in files if Path(name).is_fifo()]
    if len(set(pipes)) < len(pipes):
        raise InputError("one pipe is named as two inputs, and can be read only once", "Save it as a file.")
    try:
        with ExitStack() as stack:
            session = LocalSession(args, files, stack)
            if tables := [name for name in names if name not in files]:
                session.connect(tables[0], kept)
            yield session
    except Error as error:
        # The shared code speaks of relations, and of the arguments of SQL functions.
        message = str(error)
        for name in files:
            message = message.replace(f'relation "{name}"', f'file "{name}"')
        raise Error(message, error.hint and _with_flags(error.hint), error.sqlstate) from None


def _open_file(
    name: str, heading: str | None, encoding: str | None, delimiter: str | None, notice: Callable[[str], None]
) -> Reader:
    """With no `heading`, the file has no header, and each line is one text."""
    try:
        is_folder = S_ISDIR(os.stat(name).st_mode)
    except FileNotFoundError:
        raise InputError(f'there is no file "{name}"') from None
    if is_folder:
        raise InputError(f'"{name}" is a folder', "Name one file, with all the rows in it.")
    if (kind := content_suffix(name)) in UNSUPPORTED:
        raise InputError(f'cannot read {kind} files, such as "{name}"', "Save it as CSV or Parquet.")
    if suffix(name) in PARQUET:
        from pgentity.local.parquet import ParquetReader

        return ParquetReader(name)
    from pgentity.local.delimited import DelimitedReader, LineReader

    if heading is None:
        return LineReader(name, encoding)
    return DelimitedReader(name, encoding, delimiter, heading, notice)


def _with_flags(hint: str) -> str:
    hint = re.sub(r"A superuser can .*pgentity.configure\('(\w+)', ...\)", r"Use --set \1=VALUE", hint)
    hint = re.sub(r"call pgentity.configure\('(\w+)', '(\w+)'\)", r"use --set \1=\2", hint)
    return re.sub(
        r"\b([a-z_]+) =>(?: (?:ARRAY\[)?'(\w+)'\]?)?",
        lambda found: f"--{found[1].replace('_', '-')} {found[2] or ''}".strip(),
        hint,
    )


def _encodings(given: list[str], files: list[str]) -> dict[str | None, str]:
    """By each file's real path. None stands for all other files."""
    encodings: dict[str | None, str] = {}
    for file, _, encoding in (choice.rpartition("=") for choice in given):
        if file and os.path.realpath(file) not in map(os.path.realpath, files):
            raise InputError(f'--encoding names the file "{file}", which is not an input')
        encodings[os.path.realpath(file) if file else None] = encoding
    return encodings
