"""Opens an index of format 1, whose networks took other features, by fitting a Matcher to its stored records.

That writes nothing, so it works on a replica. A rebuild stores the index in today's format.
"""

from dataclasses import replace

from pgentity_engine.core.job import Job
from pgentity_engine.core.stored import Stored, unpack_strings
from pgentity_engine.matching.index.building import fit_on_records
from pgentity_engine.matching.matcher import Matcher
from pgentity_engine.matching.retrieval.text_index import ColumnWeights
from pgentity_engine.protocol.requests import TableDescription


def migrated(stored: Stored, about: TableDescription, job: Job) -> Matcher:
    """Its examples were not kept, but what they taught was: the columns' weights, and the order in dates."""
    matcher = fit_on_records(unpack_strings(stored.tensors["records"]), about, {}, job)
    orders = dict(stored.description["dates"][0])
    queries = tuple(
        replace(column, day_first=orders.get(at, column.day_first))
        for at, column in enumerate(matcher.schema.left)
    )
    weights = ColumnWeights(stored.tensors["query_weights"], stored.tensors["row_weights"])
    return replace(matcher, schema=matcher.schema._replace(left=queries), column_weights=weights)
