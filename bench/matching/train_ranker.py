"""Trains the ranker that ships, and for each training domain one that never saw that domain.

    python -m bench.matching.train_ranker FOLDER [--ship]

The benchmarks take FOLDER as --rankers. With --ship, the one that saw every domain goes into the package.
"""

import argparse
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

from bench.matching.direct import task_of
from bench.matching.scenarios import TRAINING_SETS, Scenario, scenarios
from pgentity_engine.core.job import Job
from pgentity_engine.matching.fitting.fit import fit
from pgentity_engine.matching.neighbours import Neighbours
from pgentity_engine.matching.retrieval.candidates import retrieve
from pgentity_engine.matching.retrieval.tfidf import Vectors
from pgentity_engine.matching.scoring import training
from pgentity_engine.matching.scoring.features import CONTEXT_FEATURES, COSINE, PAIR_FEATURES, ROW_FEATURES
from pgentity_engine.matching.scoring.network import SHIPPED, Network, Ranker, logits, write_ranker
from pgentity_engine.matching.scoring.pair_scorer import Scored, top_similarities
from pgentity_engine.matching.scoring.reranker import Reranker, logistic
from pgentity_engine.matching.scoring.rivals import Rivals

_MEMBERS, _HIDDEN, _RATE = 3, [32, 16], 1e-2
_PAIR_STEPS, _PAIR_LOSS = 4500, training.LossWeights(ordering=3, caution=1)
_CONTEXT_STEPS, _CONTEXT_LOSS = 2000, training.LossWeights(ordering=1, caution=0.3)
_ROW_STEPS, _KEPT, _RESTRAINT = 1200, 10, 0.01
_GENERATED_SHARE, _THIN_WEIGHT = 0.6, 0.4
_ROWS, _BATCH, _WIDTH = 150_000, 128, 16


@dataclass
class Example:
    """The candidates of one scenario."""

    domain: str
    thin: bool
    self_join: bool
    records: np.ndarray
    features: np.ndarray
    matches: np.ndarray
    vectors: Vectors

    def scored(self, network: Network) -> tuple[Scored, Rivals]:
        features = torch.from_numpy(self.features).float().numpy()
        cosines, copies = features[..., COSINE].copy(), np.full(len(features), -1, np.int32)
        scored = Scored(self.records, logits(network, features), cosines, cosines.copy(), copies)
        slots = np.zeros(int(self.vectors.features.max(initial=0)) + 1, np.uint16)
        weights = np.zeros(self.vectors.most + 1, np.float32)
        top_similarities(self.vectors, scored.records, scored.logits, slots, weights, scored.top_similarities)
        rivals = Rivals(len(self.vectors.norms) // 2, self.self_join)
        rivals.add(scored)
        return scored, rivals

    def context_features(self, network: Network) -> np.ndarray:
        scored, rivals = self.scored(network)
        features = np.zeros((*self.records.shape, len(CONTEXT_FEATURES)), np.float16)
        features[self.records >= 0] = _half(rivals.features(scored, rivals.table_features()))
        return features

    def rows(self, ranker: Ranker) -> tuple[np.ndarray, ...]:
        """The row network's features. For each row's best places: logits, matches, and which are pairs."""
        scored, rivals = self.scored(ranker.pair)
        reranker = Reranker(ranker, rivals, rivals.table_features(), rivals.levels.shapes())
        logit, features = reranker.in_context(scored)
        best, short = np.argsort(-logit, axis=1)[:, :_KEPT], ((0, 0), (0, max(_KEPT - logit.shape[1], 0)))
        parts = logit, self.matches, self.records >= 0
        return features, *(np.pad(np.take_along_axis(part, best, axis=1), short) for part in parts)


def _new_network(features: list[str]) -> Network:
    """Members that start apart disagree where they have seen no data, so their mean is the safer guess."""
    random, network = np.random.default_rng(0), []
    for inputs, outputs in pairwise([len(features), *_HIDDEN, 1]):
        network += [
            random.normal(0, inputs**-0.5, (_MEMBERS, inputs, outputs)),
            np.zeros((_MEMBERS, 1, outputs)),
        ]
    return [tensor.astype(np.float32) for tensor in network]


def _half(values: np.ndarray) -> np.ndarray:
    return torch.from_numpy(values).half().numpy()


def _example(scenario: Scenario) -> Example | None:
    left, right = scenario.left, scenario.right or scenario.left
    job = Job()
    job.settings["threads"] = 1
    task = task_of(left.table, scenario.right and right.table, job)
    if not (len(task.left) and len(task.right)):
        return None
    matcher, indexes = fit(task)
    queries, text = indexes.lexical.queries(np.arange(len(task.left))), indexes.lexical.text
    pool = Neighbours(*retrieve(indexes, queries, matcher.plan)[:2])
    # A large job has a shallower pool, and the ranker must be at home with either.
    found = pool.best(pool.records.shape[1] if len(task.left) % 4 else 12).records
    if (found < 0).all():
        return None
    matches = left.entities[task.left.first][:, None] == right.entities[task.right.first][found]
    features = _half(matcher.pair_scorer.features(text, queries, found))
    return Example(
        scenario.domain,
        scenario.thin,
        task.self_join,
        found,
        features,
        matches & (found >= 0),
        text.right.vectors,
    )


def _batches(
    examples: list[Example], features: Iterator[np.ndarray], width: int
) -> Iterator[tuple[np.ndarray, ...]]:
    """Rows with their matches and mostly their closest non-matches. A small scenario gives fewer rows."""
    random = np.random.default_rng(0)
    sizes = np.sqrt([min(len(example.records), 600) for example in examples])
    sizes *= [_THIN_WEIGHT if example.thin else 1 for example in examples]
    generated = np.array([example.domain == "generated" for example in examples])
    shares = sizes * np.where(
        generated, _GENERATED_SHARE / sizes[generated].sum(), (1 - _GENERATED_SHARE) / sizes[~generated].sum()
    )
    kept, (targets, paired) = np.zeros((_ROWS, _WIDTH, width), np.float16), np.zeros((2, _ROWS, _WIDTH), bool)
    start = 0
    for example, given, count in zip(examples, features, random.multinomial(_ROWS, shares), strict=True):
        rows = random.integers(len(given), size=count)
        matches, gaps = example.matches[rows], example.records[rows] < 0
        priority = random.random(gaps.shape) + matches - 9 * gaps + 2 * given[rows, :, COSINE]
        places = np.argsort(-priority, axis=1)[:, :_WIDTH]
        part = slice(start, start + count), slice(places.shape[1])
        kept[part] = given[rows[:, None], places]
        targets[part], paired[part] = (np.take_along_axis(mask, places, axis=1) for mask in (matches, ~gaps))
        start += count
    while True:
        rows = random.integers(_ROWS, size=_BATCH)
        yield kept[rows], targets[rows].astype(np.float32), paired[rows]


def _row_batches(examples: list[Example], ranker: Ranker) -> Iterator[tuple[np.ndarray, ...]]:
    """Draws mostly the rows that have a match or seem to, and weighs them back."""
    features, logit, matches, paired = zip(*(example.rows(ranker) for example in examples), strict=True)
    matter = [
        0.02 + np.maximum(known.any(axis=1), logistic(best[:, 0]))
        for best, known in zip(logit, matches, strict=True)
    ]
    chances = np.concatenate([rows / rows.sum() * np.sqrt(min(rows.sum(), 300)) for rows in matter])
    arrays = [*map(np.concatenate, (features, logit, matches, paired, matter))]
    for rows in np.random.default_rng(0).choice(
        len(chances), (_ROW_STEPS, 2 * _BATCH), p=chances / chances.sum()
    ):
        yield tuple(array[rows] for array in arrays)


def _row_loss(shift: torch.Tensor, *batch: torch.Tensor) -> torch.Tensor:
    _, logit, matches, paired, matter = batch
    return (
        training.log_loss(logit + shift[..., None], matches.float(), paired) / matter + _RESTRAINT * shift**2
    ).sum()


def train(examples: list[Example]) -> Ranker:
    batches = _batches(examples, (example.features for example in examples), len(PAIR_FEATURES))
    loss = partial(training.ranking_loss, _PAIR_LOSS)
    pair = training.train(_new_network(PAIR_FEATURES), loss, batches, _PAIR_STEPS, _RATE)
    # The context network orders a row, and thin tables would only distract it.
    full = [example for example in examples if not example.thin]
    batches = _batches(full, (example.context_features(pair) for example in full), len(CONTEXT_FEATURES))
    loss = partial(training.ranking_loss, _CONTEXT_LOSS)
    context = training.train(_new_network(CONTEXT_FEATURES), loss, batches, _CONTEXT_STEPS, _RATE)
    batches = _row_batches(examples, Ranker(pair, context, []))
    return Ranker(
        pair, context, training.train(_new_network(ROW_FEATURES), _row_loss, batches, _ROW_STEPS, _RATE)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ship", action="store_true")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    examples = [*filter(None, map(_example, scenarios()))]
    print(
        f"{len(examples)} scenarios, {sum(example.records.size for example in examples):,} pairs", flush=True
    )
    for held_out in [None, *TRAINING_SETS]:
        path = args.folder / (f"without_{held_out}.safetensors" if held_out else "all.safetensors")
        path.write_bytes(write_ranker(train([example for example in examples if example.domain != held_out])))
        print(path, flush=True)
    if args.ship:
        shutil.copyfile(args.folder / "all.safetensors", SHIPPED)


if __name__ == "__main__":
    main()
