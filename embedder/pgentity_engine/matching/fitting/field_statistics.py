"""Learns what each field's agreement means in these tables: by chance, and among their likely matches."""

from dataclasses import replace

import numpy as np

from pgentity_engine.matching.columns.words import Words
from pgentity_engine.matching.fitting.corrections import fit_corrections
from pgentity_engine.matching.neighbours import union
from pgentity_engine.matching.retrieval.lexical import LexicalIndex
from pgentity_engine.matching.scoring.features import COLUMN_FEATURES, COSINE, LEVEL, LEVEL_STATISTICS
from pgentity_engine.matching.scoring.fields import (
    UNPAIRED,
    Fields,
    Frequencies,
    kinds_of,
    residual_information,
)
from pgentity_engine.matching.scoring.network import Ranker, logistic, one_blas_thread
from pgentity_engine.matching.scoring.pair_scorer import PairScorer
from pgentity_engine.matching.scoring.prior import clearness

#: The queries whose candidates stand in for labelled pairs, and the candidates of each.
QUERIES, DEPTH = 800, 8
_BUDGET, _RANDOM_PAIRS, _PROFILED = 3000, 600, 2000
# The likely matches at which a field's statistics count half.
_FEW = 15
_UNPAIRED, _BESIDE, _FIELDS, _LEVEL, _BY_CHANCE = map(
    COLUMN_FEATURES.index, ["unpaired", "beside_text", "fields", "empty", "by_chance"]
)


def describe_fields(index: LexicalIndex, columns: np.ndarray, ranker: Ranker) -> PairScorer:
    """A scorer that knows all that the tables show before any pair is taken for a match."""
    text, schema = index.text, index.tokens.schema
    fields = Fields.of(columns, schema)._replace(
        residual=residual_information(text.right.words, columns[:, 1])
    )
    features = np.zeros((len(columns), len(LEVEL), len(COLUMN_FEATURES)), np.float32)
    corrections, frequencies = np.zeros(features.shape[:2], np.float32), Frequencies.of(text.right.words)
    scorer = PairScorer(ranker, fields, frequencies, index.task.one_table, features, corrections)

    profiles = [
        np.column_stack([weights, _profile(corpus.words)])
        for weights, corpus in zip(text.column_weights, (text.left, text.right), strict=True)
    ]
    for field, (pair, kinds) in enumerate(zip(columns, kinds_of(columns, schema), strict=True)):
        for kind in kinds:
            features[field, :, COLUMN_FEATURES.index(kind)] += 1 / len(kinds)
        is_part = UNPAIRED not in pair and (columns == pair).sum() > 2
        own = [profile[at] for profile, at in zip(profiles, pair, strict=True) if at != UNPAIRED]
        features[field, :, _UNPAIRED:_BESIDE] = [UNPAIRED in pair, is_part, *np.mean(own, axis=0)]
    paired_kinds = features[..., :_UNPAIRED] * (1 - features[..., _UNPAIRED, None])
    features[..., _BESIDE:_FIELDS] = (paired_kinds.sum(axis=0) - paired_kinds).clip(max=1) / 2
    features[..., _FIELDS] = np.log(len(columns)) / 2
    features[..., _LEVEL:_BY_CHANCE] = np.eye(len(LEVEL))

    queries = index.random_queries(_RANDOM_PAIRS // 6).chosen
    others = np.random.default_rng(0).integers(len(index.task.right), size=(len(queries), 6))
    if index.task.self_join:
        others[others == queries[:, None]] = -1
    levels = scorer.comparer(text, text.left)(queries, others).levels
    features[..., _BY_CHANCE] = _log_shares(_tally(levels, np.ones(levels.shape[1])))
    return scorer


def _profile(words: Words) -> np.ndarray:
    """For each column: how often it is filled, its share of distinct values, their entropy and length."""
    some = np.s_[:: words.records // _PROFILED + 1]
    wholes, lengths = (
        part.reshape(-1, words.columns)[some].T for part in (words.wholes, np.diff(words.values))
    )
    profile = np.zeros((words.columns, 4))
    for column, values in enumerate(wholes):
        counts = np.unique(values[values != 0], return_counts=True)[1]
        if filled := counts.sum():
            entropy = -(counts @ np.log(counts / filled)) / filled
            length = np.log(max(lengths[column].sum() / filled, 1))
            profile[column] = filled / len(values), len(counts) / filled, entropy / 6, length / 3
    return profile


def learn_from_pairs(scorer: PairScorer, index: LexicalIndex) -> PairScorer:
    """A round of EM, by which Winkler (1988) fits Fellegi and Sunter's model. More rounds change nothing."""
    task, queries = index.task, index.random_queries(QUERIES)
    if task.labels:
        queries = index.queries(np.union1d(queries.records, task.labels.sample()))
    found = index.nearest(queries, DEPTH, _BUDGET).best(DEPTH)
    records = union(found, task.labels.partners(queries.records)).records if task.labels else found.records
    paired = records >= 0
    compared = scorer.comparer(index.text, queries.corpus)(queries.chosen, records)
    matches, others = (
        task.labels.of(queries.records, records) if task.labels else np.zeros((2, *paired.shape), bool)
    )
    logits, cosines = np.full(paired.shape, -np.inf, np.float32), np.zeros(paired.shape, np.float32)
    cosines[paired] = compared.records[:, COSINE]
    with one_blas_thread():
        logits[paired] = scorer.logits(compared)
        logits[matches], logits[others] = 20, -20
        scorer = replace(scorer, columns=with_statistics(scorer.columns, compared.levels, logits, cosines))
        if task.labels:
            known = matches[paired], others[paired]
            scorer = replace(
                scorer, corrections=fit_corrections(compared.levels, scorer.logits(compared), *known)
            )
    return scorer


def with_statistics(
    columns: np.ndarray, levels: np.ndarray, logits: np.ndarray, cosines: np.ndarray
) -> np.ndarray:
    """`logits` has a row for each query, with minus infinity where `levels` has no pair."""
    paired, odds = np.isfinite(logits), np.exp(logits.clip(-30, 20), dtype=np.float64)
    # A row counts once however many matches it has, and its look-alikes as they come first.
    likely = odds / (1 + odds.sum(axis=1, keepdims=True))
    rivals = logistic(-logits) * paired / (1 + np.argsort(np.argsort(-logits, kind="stable")))
    clear = (clearness(cosines)[:, None] * cosines) ** 2 * (cosines == cosines.max(axis=1, keepdims=True))
    among_matches, among_rivals, among_clear = (
        _tally(levels, part[paired]) for part in (likely, rivals, clear)
    )
    seen = among_matches[:, LEVEL.unlike :].sum(axis=1, keepdims=True)
    contradict = among_matches[:, LEVEL.unlike : LEVEL.partial].sum(axis=1, keepdims=True)
    columns, trust = columns.copy(), seen / (seen + _FEW)
    out = columns[..., -len(LEVEL_STATISTICS) :]
    out[..., LEVEL_STATISTICS.among_matches] = trust * _log_shares(among_matches)
    out[..., LEVEL_STATISTICS.among_rivals] = trust * _log_shares(among_rivals)
    out[..., LEVEL_STATISTICS.among_clear] = clear.sum() / (clear.sum() + _FEW / 3) * _log_shares(among_clear)
    out[..., LEVEL_STATISTICS.clear_share] = 2 * np.sqrt(clear.sum() / (len(clear) + 3 * _FEW))
    out[..., LEVEL_STATISTICS.matches_equal] = among_matches[:, LEVEL.equal, None] / (seen + _FEW)
    out[..., LEVEL_STATISTICS.matches_contradict] = np.sqrt(trust * contradict / (seen + _FEW))
    out[..., LEVEL_STATISTICS.matches_seen] = trust
    return columns


def _tally(levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.array([np.bincount(field, weights, len(LEVEL)) for field in levels], np.float64)


def _log_shares(counts: np.ndarray) -> np.ndarray:
    """Of each level among the pairs whose values are both known, around 0. An unknown level says nothing."""
    known = counts[:, LEVEL.unlike :] + 0.3
    logs = np.log(known / known.sum(axis=1, keepdims=True) + 0.002) / 2 + 1
    return np.pad(logs, ((0, 0), (LEVEL.unlike, 0)))
