"""The extension's functions for SQLAlchemy 2, under their own names and with their own arguments.

A table function gives a FROM clause whose keys have the models' types. Any other gives a value to select.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from pgvector.sqlalchemy import VECTOR
from sqlalchemy import BigInteger, FromClause, Function, SQLColumnExpression, Text, cast
from sqlalchemy.dialects.postgresql import JSONB

from pgentity.sqlalchemy import shapes
from pgentity.sqlalchemy.calls import Name, Names, Source, call, key_of, rows

#: A value, or a column of a table to the left in a join.
Input = str | SQLColumnExpression[Any]


def _two_tables(left: Source, right: Source, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The models' keys are passed, so that the keys which come back are those that are cast."""
    key, right_key = arguments.get("key"), arguments.get("right_key")
    if right_key is None and "index" not in (arguments.get("options") or ()):
        right_key = key
    keys = {"key": key_of(left, key), "right_key": key_of(right, right_key)}
    if key is None and not keys["right_key"]:
        keys["key"] = []  # Alone, it would become the default of the right key.
    return {"left_table": left, "right_table": right, **arguments, **keys}


def block_tables(
    left_table: Source, right_table: Source, k: int | None = None, **arguments: Unpack[shapes.Blocking]
) -> FromClause[shapes.Pairs]:
    """For each left row, up to k right rows that may describe the same thing."""
    given = _two_tables(left_table, right_table, arguments)
    keys = {"left_id": given["key"], "right_id": given["right_key"]}
    return rows(call("block_tables", k=k, **given), shapes.Pairs, keys)


def dedupe_table(
    source: Source, k: int | None = None, **arguments: Unpack[shapes.Deduping]
) -> FromClause[shapes.Pairs]:
    """Pairs of rows in one table that may describe the same thing, each pair once."""
    arguments["key"] = key = key_of(source, arguments.get("key"))
    function = call("dedupe_table", source=source, k=k, **arguments)
    return rows(function, shapes.Pairs, {"left_id": key, "right_id": key})


def block_lookup(
    index_name: str,
    record: Input | Mapping[str, Any],
    k: int | None = None,
    *,
    min_score: float | None = None,
    source: Source | None = None,
    key: Names | None = None,
) -> FromClause[shapes.Matches]:
    """The rows of an indexed table that are like a text or a mapping. `source` gives `id` its type."""
    function = call("block_lookup", index_name=index_name, record=record, k=k, min_score=min_score)
    return rows(function, shapes.Matches, {"id": key_of(source, key)}, lateral=True)


def cluster_pairs(
    pairs: Source,
    *,
    same_table: bool,
    min_score: float | None = None,
    one_to_one: bool | None = None,
    previous: Source | None = None,
    source: Source | None = None,
    key: Names | None = None,
) -> FromClause[shapes.Clusters]:
    """An entity id for every id in a table of pairs. `source` and `key` give `id` its type."""
    limits = {"min_score": min_score, "one_to_one": one_to_one, "previous": previous}
    function = call("cluster_pairs", pairs=pairs, same_table=same_table, **limits)
    return rows(function, shapes.Clusters, {"id": key_of(source, key)})


def evaluate_blocking(
    pairs: Source,
    gold: Source,
    *,
    same_table: bool,
    left_table: Source | None = None,
    right_table: Source | None = None,
) -> FromClause[shapes.Recalls]:
    """Recall and precision at each k."""
    tables = {"pairs": pairs, "gold": gold, "left_table": left_table, "right_table": right_table}
    return rows(call("evaluate_blocking", same_table=same_table, **tables), shapes.Recalls)


def suggest_k(
    left_table: Source,
    right_table: Source,
    target_recall: float | None = None,
    **arguments: Unpack[shapes.Suggesting],
) -> FromClause[shapes.Suggestion]:
    """The smallest k that is estimated to reach a recall."""
    given = _two_tables(left_table, right_table, arguments)
    return rows(call("suggest_k", target_recall=target_recall, **given), shapes.Suggestion)


def describe_columns(
    left_table: Source, right_table: Source | None = None, **arguments: Unpack[shapes.Describing]
) -> FromClause[shapes.Descriptions]:
    """Each column's kind, counterpart, placeholders and weight."""
    given = _two_tables(left_table, left_table if right_table is None else right_table, arguments)
    return rows(call("describe_columns", **given), shapes.Descriptions)


def explain_pairs(
    pairs: Source,
    left_table: Source | None = None,
    right_table: Source | None = None,
    **arguments: Unpack[shapes.Explaining],
) -> FromClause[shapes.Terms]:
    """The terms of evidence that add up to each pair's score. The tables, if given, type the ids."""
    if left_table is None:
        return rows(call("explain_pairs", pairs=pairs, right_table=right_table, **arguments), shapes.Terms)
    given = _two_tables(left_table, left_table if right_table is None else right_table, arguments)
    keys = {"left_id": given["key"], "right_id": given["right_key"]}
    function = call("explain_pairs", pairs=pairs, **given | {"right_table": right_table})
    return rows(function, shapes.Terms, keys)


def explain_pair(
    left_table: Source,
    right_table: Source,
    left_id: Any,
    right_id: Any,
    **arguments: Unpack[shapes.TwoTables],
) -> FromClause[shapes.Evidence]:
    """Two rows side by side, with the evidence of each column. A composite key is its row literal."""
    ids = {"left_id": cast(left_id, Text), "right_id": cast(right_id, Text)}
    function = call("explain_pair", **ids, **_two_tables(left_table, right_table, arguments))
    return rows(function, shapes.Evidence, lateral=True)


def _links(function: str, shape: type, entities: Source | None = None, **arguments: Any) -> Any:
    """Over the table `source`, or else laterally over one text."""
    keys = dict.fromkeys(("entity_id", "old_entity_id", "new_entity_id"), key_of(entities, "id"))
    if "source" in arguments:
        keys["source_id"] = arguments["key"] = key_of(arguments["source"], arguments.get("key"))
    return rows(call(function, **arguments), shape, keys, lateral="source" not in arguments)


def link_entities(
    input: Input, linker: str | None = None, *, top: int | None = None, **arguments: Unpack[shapes.Linking]
) -> FromClause[shapes.Links]:
    """The mentions in a text, and what they mean."""
    return _links("link_entities", shapes.Links, input=input, linker=linker, top=top, **arguments)


def link_table(
    source: Source,
    text_column: Name,
    linker: str | None = None,
    *,
    top: int | None = None,
    options: Mapping[str, Any] | None = None,
    **arguments: Unpack[shapes.LinkingTable],
) -> FromClause[shapes.SourceLinks]:
    """link_entities for every row of a table, in batches."""
    return _links(
        "link_table",
        shapes.SourceLinks,
        source=source,
        text_column=text_column,
        linker=linker,
        top=top,
        options=options,
        **arguments,
    )


def compare_links(
    source: Source,
    text_column: Name,
    old_linker: str,
    new_linker: str,
    **arguments: Unpack[shapes.LinkingTable],
) -> FromClause[shapes.LinkChanges]:
    """The mentions on which two linkers, or two versions of one, differ."""
    linkers: dict[str, Any] = {"old_linker": old_linker, "new_linker": new_linker, **arguments}
    return _links("compare_links", shapes.LinkChanges, source=source, text_column=text_column, **linkers)


def embed_mentions(
    input: Input, linker: str | None = None, **arguments: Unpack[shapes.Linking]
) -> FromClause[shapes.MentionVectors]:
    """The mentions in a text, each with a vector."""
    return _links("embed_mentions", shapes.MentionVectors, input=input, linker=linker, **arguments)


def embed_mentions_in(
    source: Source, text_column: Name, linker: str | None = None, **arguments: Unpack[shapes.LinkingTable]
) -> FromClause[shapes.SourceMentionVectors]:
    """embed_mentions for every row of a table, in batches."""
    shape = shapes.SourceMentionVectors
    return _links(
        "embed_mentions_in", shape, source=source, text_column=text_column, linker=linker, **arguments
    )


def compare_neighbours(
    left_table: Source,
    right_table: Source,
    old_method: str,
    new_method: str,
    k: int | None = None,
    **arguments: Unpack[shapes.TwoTables],
) -> FromClause[shapes.PairChanges]:
    """The pairs on which two methods, or two versions of an embedder, differ."""
    given = _two_tables(left_table, right_table, arguments)
    function = call("compare_neighbours", old_method=old_method, new_method=new_method, k=k, **given)
    return rows(function, shapes.PairChanges, {"left_id": given["key"], "right_id": given["right_key"]})


def stale_vectors(
    source: Source, into_column: Name | None = None, key: Names | None = None
) -> FromClause[shapes.StaleRows]:
    """The rows that embed_table would write again, and why."""
    key = key_of(source, key)
    return rows(
        call("stale_vectors", source=source, into_column=into_column, key=key), shapes.StaleRows, {"id": key}
    )


def evaluate_linker(
    linker: str, documents: Source, mentions: Source, **arguments: Unpack[shapes.Judging]
) -> FromClause[shapes.Slices]:
    """Precision, recall and F1 against labelled mentions."""
    function = call("evaluate_linker", linker=linker, documents=documents, mentions=mentions, **arguments)
    return rows(function, shapes.Slices)


def linker_errors(
    linker: str,
    documents: Source,
    mentions: Source,
    *,
    entities: Source | None = None,
    **arguments: Unpack[shapes.Judging],
) -> FromClause[shapes.LinkerErrors]:
    """Each mention where a linker and the labels differ. `entities` gives the ids of entities their type."""
    function = call("linker_errors", linker=linker, documents=documents, mentions=mentions, **arguments)
    keys = dict.fromkeys(("entity_id", "linked_id"), key_of(entities, "id"))
    return rows(function, shapes.LinkerErrors, {"document_id": key_of(documents, "id"), **keys})


def weak_labels(
    linker: str | None = None, *, documents: Source | None = None, entities: Source | None = None
) -> FromClause[shapes.WeakLabels]:
    """What a linker taught itself. `documents` and `entities` only give the ids their types."""
    keys = {"document_id": key_of(documents, "id"), "entity_id": key_of(entities, "id")}
    return rows(call("weak_labels", linker=linker), shapes.WeakLabels, keys)


def embed(input: Input | Sequence[Input | None], embedder: str) -> Function[list[float]]:
    """The unit vector of a text or of a row's values, as pgvector's type."""
    return call("embed", VECTOR(), input=input, embedder=embedder)


def block_into(
    target: str,
    left_table: Source,
    right_table: Source,
    k: int | None = None,
    **arguments: Unpack[shapes.Blocking],
) -> Function[int]:
    """Keeps the pairs of block_tables in a table, and gives their number."""
    given = _two_tables(left_table, right_table, arguments)
    return call("block_into", BigInteger(), target=target, k=k, **given)


def dedupe_into(
    target: str, source: Source, k: int | None = None, **arguments: Unpack[shapes.Deduping]
) -> Function[int]:
    """Keeps the pairs of dedupe_table in a table, and gives their number."""
    arguments["key"] = key_of(source, arguments.get("key"))
    return call("dedupe_into", BigInteger(), target=target, source=source, k=k, **arguments)


def create_block_index(
    name: str,
    source: Source,
    *,
    columns: Names | None = None,
    key: Names | None = None,
    examples: Source | None = None,
    options: Mapping[str, Any] | None = None,
) -> Function[dict[str, Any]]:
    """Indexes a table for block_lookup, and gives a summary."""
    reading = {"columns": columns, "key": key_of(source, key), "examples": examples}
    return call("create_block_index", JSONB(), name=name, source=source, options=options, **reading)


def train_embedder(
    name: str, sources: Sequence[Source], *, columns: Names | None = None, **arguments: Unpack[shapes.Method]
) -> Function[dict[str, Any]]:
    """Trains and stores an embedder, and gives a summary."""
    return call("train_embedder", JSONB(), name=name, sources=sources, columns=columns, **arguments)


def embed_table(
    source: Source,
    embedder: str,
    into_column: Name | None = None,
    *,
    columns: Names | None = None,
    key: Names | None = None,
    index: bool | None = None,
    options: Mapping[str, Any] | None = None,
) -> Function[int]:
    """Adds or refreshes a column of vectors, and gives the number of rows written."""
    writing = {"into_column": into_column, "columns": columns, "key": key, "index": index}
    return call("embed_table", BigInteger(), source=source, embedder=embedder, options=options, **writing)


def train_linker(
    name: str,
    entities: Source,
    aliases: Source | None = None,
    relations: Source | None = None,
    documents: Source | None = None,
    mentions: Source | None = None,
    options: Mapping[str, Any] | None = None,
    labelling_functions: Sequence[Source] = (),
    slices: Source | None = None,
) -> Function[dict[str, Any]]:
    """Trains and stores a linker, and gives a summary."""
    tables = {"aliases": aliases, "relations": relations, "documents": documents, "mentions": mentions}
    guides = {"labelling_functions": labelling_functions or None, "slices": slices}
    return call("train_linker", JSONB(), name=name, entities=entities, options=options, **tables, **guides)
