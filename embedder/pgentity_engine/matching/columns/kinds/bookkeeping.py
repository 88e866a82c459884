"""Columns that say how a row was stored, and nothing about its subject."""

import re

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.protocol.wire import SEPARATOR

_EVENTS = names(
    """created updated modified inserted deleted loaded imported ingested synced extracted scraped crawled
    changed edited create update insert load import sync creation modification erstellt geandert angelegt
    aktualisiert cree modifie creado actualizado modificado creacion criado atualizado aangemaakt gewijzigd"""
)
_STAMPS = names("at on by date time ts dt timestamp datetime utc last am von le en em op fecha de user id")
_MACHINERY = names(
    """etl dw dwh airbyte fivetran sdc dbt rowversion rowid rownum rownumber rowhash batchid sourcefile
    sourcesystem sysperiod ctid xmin mtime ctime createdat updatedat lastmodified lastupdated unnamed"""
)
_KEYS = names("id pk key row index idx seq sequence uuid guid oid recid recordid uniqueid sk")
_INTEGER = re.compile(r"[0-9]{1,9}")


def _detect(sample: Sample) -> bool:
    if sample.named(_MACHINERY) or (sample.named(_EVENTS) and set(sample.header) <= _EVENTS | _STAMPS):
        return True
    return sample.variety == 1 and sample.length < 6 and (sample.called(_KEYS) or _counts_rows(sample))


def _counts_rows(sample: Sample) -> bool:
    if len(sample.column) < 20 or not all(map(_INTEGER.fullmatch, sample.counts)):
        return False
    numbers = [*map(int, sample.counts)]
    return min(numbers) <= 1 + 20 * sample.rows // len(numbers) and max(numbers) <= 1.1 * sample.rows


def _blank(text: str, column: Column) -> str:
    return SEPARATOR * text.count(SEPARATOR)


BOOKKEEPING = Kind("bookkeeping", _detect, lambda text, column: text)
IGNORE = Kind("ignore", lambda sample: False, _blank, placeholders=())
