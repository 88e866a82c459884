"""Calls on lists of records, with no database: for warming up, and for fitting on a sample."""

from collections.abc import Sequence
from typing import Any, cast

from pgentity_engine.core.call import Call
from pgentity_engine.core.job import Job
from pgentity_engine.protocol.wire import SEPARATOR

_BATCH = 10_000


def direct_call(
    left_records: Sequence[str], right_records: Sequence[str] | None, job: Job | None = None, **given: Any
) -> Call[Any]:
    """A call as block_tables would make it, or with no right records as dedupe_table would.

    Keys are row numbers. `given` takes the place of any part of the request.
    """
    job = job or Job()
    request = {
        "k": 10,
        "methods": ["auto"],
        "min_score": None,
        "options": {},
        "unordered": right_records is None,
    }
    spool = job.spool()
    for side, records in ("left", left_records), ("right", right_records):
        if records is not None:
            width = records[0].count(SEPARATOR) + 1 if records else 1
            request[side] = {"columns": [*map(str, range(width))], "named": False}
            for start in range(0, len(records), _BATCH):
                spool.write_strings(f"{side}.key", map(str, range(len(records))[start : start + _BATCH]))
                spool.write_strings(f"{side}.record", records[start : start + _BATCH])
    return Call(cast(Any, request | given), spool, job.spool(), job, lambda digest: None, {})
