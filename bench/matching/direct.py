"""Matching in this process, with no server."""

from typing import Any

import numpy as np

from bench.datasets import Table
from pgentity_engine.core.job import Job
from pgentity_engine.matching.direct import direct_call
from pgentity_engine.matching.operations import find_pairs
from pgentity_engine.matching.pairs import Pairs
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.wire import SEPARATOR


def task_of(left: Table, right: Table | None, job: Job | None = None, **request: Any) -> Task:
    tables = {"left": left, "right": right}
    request |= {side: {"columns": table.columns, "named": False} for side, table in tables.items() if table}
    return Task(direct_call(left.texts(SEPARATOR), right and right.texts(SEPARATOR), job, **request))


def all_pairs(task: Task) -> Pairs:
    return Pairs(*map(np.concatenate, zip(*find_pairs(task), strict=True)))
