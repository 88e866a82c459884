"""Trains the ranker that ships, and for each training domain one that never saw that domain.

    python -m bench.matching.train_ranker FOLDER [--ship]

The benchmarks take FOLDER as --rankers. With --ship, the one that saw every domain goes into the package.
"""

import argparse
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from pgentity_engine.ranking.kinship import kinship

from bench.matching.scenarios import TRAINING_SETS, Scenario, scenarios
from pgentity_engine.core.job import Job
from pgentity_engine.matching.direct import direct_call
from pgentity_engine.matching.fitting.fit import Auto
from pgentity_engine.matching.retrieval.lexical import Lexical
from pgentity_engine.matching.retrieval.tfidf import Vectors
from pgentity_engine.matching.scoring.evidence import PAIR_INPUTS
from pgentity_engine.matching.scoring.levels import Levels
from pgentity_engine.matching.scoring.network import ROW_INPUTS, SHIPPED, Network, Ranker, logits
from pgentity_engine.matching.scoring.reranker import Scores, logistic
from pgentity_engine.matching.scoring.rivals import CONTEXT_INPUTS, Judged, Rivals
from pgentity_engine.matching.scoring.training import Batch, Lesson, descend, fit, new_network, surprise
from pgentity_engine.matching.scoring.word_alignment import Alignment
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.wire import SEPARATOR

_MEMBERS, _HIDDEN = 3, [32, 16]
_PAIR_LESSON = Lesson(steps=4500, rate=1e-2, ordering=3, caution=1)
_CONTEXT_LESSON = Lesson(steps=2000, rate=1e-2, ordering=1, caution=0.3)
_ROW_STEPS, _KEPT, _RESTRAINT = 1200, 10, 0.01
_GENERATED_SHARE, _THIN_WEIGHT = 0.6, 0.4
_ROWS, _BATCH, _WIDTH = 150_000, 128, 16


@dataclass
class Example:
    """The pools of one scenario."""

    domain: str
    thin: bool
    same: bool
    records: np.ndarray
    inputs: np.ndarray
    labels: np.ndarray
    vectors: Vectors

    def judged(self, network: Network) -> tuple[Judged, Rivals]:
        inputs = torch.from_numpy(self.inputs).float().numpy()
        cosines = inputs[..., 0].copy()
        pool = Judged(self.records, logits(network, inputs), cosines, cosines.copy())
        work = Alignment.create(int(self.vectors.features.max(initial=0)) + 1, self.vectors.most, 1)
        kinship(self.vectors, pool.records, pool.logits, work, pool.kinship)
        rivals = Rivals(len(self.vectors.norms) // 2, self.same)
        rivals.see(pool)
        return pool, rivals

    def context_inputs(self, network: Network) -> np.ndarray:
        pool, rivals = self.judged(network)
        inputs = np.zeros((*self.records.shape, CONTEXT_INPUTS), np.float16)
        inputs[self.records >= 0] = _half(rivals.inputs(pool, rivals.tables()))
        return inputs

    def rows(self, ranker: Ranker) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row network's inputs, and the logits and labels of each row's best pairs."""
        (pool, rivals), levels = self.judged(ranker.pair), Levels()
        levels.see(*pool[:3])
        logit, inputs = Scores(ranker, rivals, rivals.tables(), levels.shapes()).in_context(pool)
        best, short = np.argsort(-logit, axis=1)[:, :_KEPT], ((0, 0), (0, max(_KEPT - logit.shape[1], 0)))
        logit, labels = (np.take_along_axis(it, best, axis=1) for it in (logit, self.labels))
        return inputs, np.pad(logit, short), np.pad(labels, short, constant_values=-1)


def _half(values: np.ndarray) -> np.ndarray:
    return torch.from_numpy(values).half().numpy()


def _example(scenario: Scenario) -> Example | None:
    left, right = scenario.left, scenario.right or scenario.left
    job = Job()
    job.settings["threads"] = 1
    records = left.table.texts(SEPARATOR), scenario.right and right.table.texts(SEPARATOR)
    task = Task(direct_call(*records, (left.table.columns, right.table.columns), job))
    if not (len(task.left) and len(task.right)):
        return None
    auto = Auto(task, {"lexical": Lexical(task)}, Ranker([], [], []))
    queries = auto.lexical.queries(np.arange(len(task.left)))
    pool = auto.pool(queries)
    # A large job has a shallower pool, and the ranker must be at home with either.
    found = pool.best(pool.records.shape[1] if len(task.left) % 4 else 12).records
    if (found < 0).all():
        return None
    matches = left.entities[task.left.first][:, None] == right.entities[task.right.first][found]
    inputs = _half(auto.judge.inputs(queries.corpus, queries.chosen, found))
    labels = np.where(found < 0, -1, matches).astype(np.int8)
    return Example(
        scenario.domain, scenario.thin, task.same, found, inputs, labels, auto.lexical.index.right.vectors
    )


def _batches(examples: list[Example], inputs: Iterator[np.ndarray], width: int) -> Iterator[Batch]:
    """Rows with their matches and mostly their closest non-matches. A small scenario gives fewer rows."""
    random = np.random.default_rng(0)
    sizes = np.sqrt([min(len(it.labels), 600) for it in examples]) * [
        _THIN_WEIGHT**it.thin for it in examples
    ]
    generated = np.array([it.domain == "generated" for it in examples])
    shares = sizes * np.where(
        generated, _GENERATED_SHARE / sizes[generated].sum(), (1 - _GENERATED_SHARE) / sizes[~generated].sum()
    )
    kept, labels = np.zeros((_ROWS, _WIDTH, width), np.float16), np.full((_ROWS, _WIDTH), -1, np.int8)
    start = 0
    for example, given, count in zip(examples, inputs, random.multinomial(_ROWS, shares), strict=True):
        rows = random.integers(len(given), size=count)
        known = example.labels[rows]
        priority = random.random(known.shape) + (known == 1) - 9 * (known < 0) + 2 * given[rows, :, 0]
        places = np.argsort(-priority, axis=1)[:, :_WIDTH]
        part = slice(start, start + count), slice(places.shape[1])
        kept[part], labels[part] = given[rows[:, None], places], np.take_along_axis(known, places, axis=1)
        start += count
    while True:
        rows = random.integers(_ROWS, size=_BATCH)
        yield kept[rows], labels[rows]


def _row_batches(examples: list[Example], ranker: Ranker) -> Iterator[tuple[np.ndarray, ...]]:
    """Draws mostly the rows that have a match or seem to, and weighs them back."""
    inputs, logit, labels = zip(*(it.rows(ranker) for it in examples), strict=True)
    matter = [
        0.02 + np.maximum((known == 1).any(axis=1), logistic(it[:, 0]))
        for it, known in zip(logit, labels, strict=True)
    ]
    chances = np.concatenate([it / it.sum() * np.sqrt(min(it.sum(), 300)) for it in matter])
    arrays = [*map(np.concatenate, (inputs, logit, labels, matter))]
    for rows in np.random.default_rng(0).choice(
        len(chances), (_ROW_STEPS, 2 * _BATCH), p=chances / chances.sum()
    ):
        yield tuple(it[rows] for it in arrays)


def _row_loss(
    shift: torch.Tensor, inputs: torch.Tensor, logit: torch.Tensor, labels: torch.Tensor, matter: torch.Tensor
) -> torch.Tensor:
    return (surprise(logit + shift[..., None], labels) / matter + _RESTRAINT * shift**2).sum()


def train(examples: list[Example]) -> Ranker:
    batches = _batches(examples, (it.inputs for it in examples), PAIR_INPUTS)
    pair = fit(new_network(_MEMBERS, [PAIR_INPUTS, *_HIDDEN]), batches, _PAIR_LESSON)
    # The context network orders a row, and thin tables would only distract it.
    full = [it for it in examples if not it.thin]
    batches = _batches(full, (it.context_inputs(pair) for it in full), CONTEXT_INPUTS)
    context = fit(new_network(_MEMBERS, [CONTEXT_INPUTS, *_HIDDEN]), batches, _CONTEXT_LESSON)
    batches = _row_batches(examples, Ranker(pair, context, []))
    row = descend(new_network(_MEMBERS, [ROW_INPUTS, *_HIDDEN]), _row_loss, batches, _ROW_STEPS, rate=1e-2)
    return Ranker(pair, context, row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ship", action="store_true")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    examples = [*filter(None, map(_example, scenarios()))]
    print(f"{len(examples)} scenarios, {sum(it.labels.size for it in examples):,} pairs", flush=True)
    for held_out in [None, *TRAINING_SETS]:
        path = args.folder / (f"without_{held_out}.safetensors" if held_out else "all.safetensors")
        path.write_bytes(train([it for it in examples if it.domain != held_out]).to_bytes())
        print(path, flush=True)
    if args.ship:
        shutil.copyfile(args.folder / "all.safetensors", SHIPPED)


if __name__ == "__main__":
    main()
