"""Keeps passwords out of messages. libpq and argparse both quote what they cannot parse."""

import re

from pgentity_engine.protocol.errors import InputError

_IN_URL = re.compile(r"(://[^\s:/@]*:)\S*@")
_IN_KEYWORDS = re.compile(r"(password\s*=\s*)('(?:\\.|[^'])*'|\S+)", re.IGNORECASE)


def hidden(message: str) -> str:
    return _IN_KEYWORDS.sub(r"\1***", _IN_URL.sub(r"\1***@", message))


def require_well_formed(dsn: str) -> None:
    """An unescaped password is split among the host, port and database, which error messages show."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        parts = conninfo_to_dict(dsn)
        hosts = str(parts.get("host", "")).split(",")
        sound = (
            re.fullmatch(r"[0-9,]*", str(parts.get("port", "")))
            and not any("@" in host[1:] and host[0] != "/" for host in hosts)
            and not re.match(r"[a-z]+://[^/]*/[^?]*@", dsn)
        )
    except (ProgrammingError, UnicodeError):
        sound = False
    if not sound:
        raise InputError(
            "--dsn is not a valid connection string (it is not shown, as it may hold a password)",
            "Write postgresql://user@host:5432/database, and give the password in PGPASSWORD or ~/.pgpass. "
            "In a URL, characters such as @, / and % must be percent-encoded.",
        )
