"""pgentity.jobs."""

from __future__ import annotations

from pgentity_engine.protocol.wire import to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from pgentity_plpython.backend.engine import Backend


def list_jobs(session: Backend) -> Iterator[list[str]]:
    """Sifted here and not in the view, as anyone may call pgentity.read."""
    for job in session.jobs():
        if session.query("SELECT WHERE pg_has_role($1::oid, 'USAGE')", str(job["role"])):
            yield [to_json(job)]
