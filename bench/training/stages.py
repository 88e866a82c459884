"""Trains the networks that score a pair by itself, and then the one that sets it beside its rivals."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import embedding

from bench.training.examples import FIELD_STEPS, WIDTH, Example
from bench.training.optimisation import LossWeights, descend, new_network, ranking_loss
from bench.training.scenarios import GENERATED
from pgentity_engine.matching.fitting.field_statistics import DEPTH, QUERIES, with_statistics
from pgentity_engine.matching.scoring.features import (
    COLUMN_FEATURES,
    CONTEXT_FEATURES,
    COSINE,
    FIELD,
    LEVEL,
    RECORD_FEATURES,
    RIVALS,
)
from pgentity_engine.matching.scoring.network import (
    Member,
    Network,
    Ranker,
    context_logits,
    logistic,
    pair_logits,
    tunings,
)
from pgentity_engine.matching.scoring.pair_scorer import Scored
from pgentity_engine.matching.scoring.prior import NO_PRIOR, USUAL_SHARE
from pgentity_engine.matching.scoring.rivals import Rivals, each_alone

_FIELD_UNITS, _SAID, _PAIR_UNITS, _CONTEXT_UNITS = 48, 24, (64, 32), (48, 24)
# For each member: the hidden units of its column network, and the noise on that network's inputs.
# The plain one holds up on free text, and the deep one knows more of kinds.
_MEMBERS = [((), 0.15), ((96,), 0.25)]
_PAIR_LOSS, _CONTEXT_LOSS = LossWeights(ordering=0.7, caution=0.1), LossWeights(ordering=0.5, caution=0.05)
_EXAMPLES_A_STEP, _ROWS_AN_EXAMPLE, _CONTEXT_BATCH, _CONTEXT_ROWS = 24, 6, 256, 250_000
# The shares of training that are done with no statistics of matches, and with each query by itself.
_UNFITTED, _ALONE = 0.35, 0.15
# The share of jobs whose logits are shifted, as by a new kind of table, so that the prior learns to tell.
_ASTRAY = 0.3
# The share that is done with the statistics of wrong matches, as EM may settle on look-alikes.
_MISLED = 0.2
_NOISY = np.array([name not in LEVEL._fields for name in COLUMN_FEATURES])
_WORDY = [*map(COLUMN_FEATURES.index, ("text", "title", "free_text"))]
_MODES = np.cumsum([_UNFITTED, _MISLED])
# How much more often than a common row a rare one may be drawn, and a match that looks like none.
_MOST_RARITY, _MISSED = 8, 3
# How much more often a real scenario is drawn than a generated one.
_REAL_WEIGHT = 5
# The power of a job's prior odds that is taken back, so that unrelated rows do not sink a plain duplicate.
_TEMPERING = 0.45


def new_ranker() -> Ranker:
    random = np.random.default_rng(0)
    members = [
        Member(
            new_network(random, len(COLUMN_FEATURES), *units, _FIELD_UNITS + 2 * _SAID),
            new_network(random, len(FIELD), _FIELD_UNITS, _SAID)[::2],
            new_network(random, len(RECORD_FEATURES) + 2 * _SAID, *_PAIR_UNITS, 1),
        )
        for units, _ in _MEMBERS
    ]
    return Ranker(members, new_network(random, len(CONTEXT_FEATURES), *_CONTEXT_UNITS, 1))


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).float()


def _logits(
    member: Member,
    records: np.ndarray,
    fields: np.ndarray,
    levels: np.ndarray,
    columns: np.ndarray,
    first: np.ndarray,
) -> torch.Tensor:
    """`columns` are those of some examples, end to end, and `first` is where each row's example starts."""
    cells = levels + len(LEVEL) * (first[:, None] + np.arange(len(levels))[:, None, None])
    tuned = [embedding(torch.from_numpy(cells), part) for part in tunings(member, _tensor(columns))]
    return pair_logits(member, _tensor(records), _tensor(fields).div_(FIELD_STEPS), tuned, torch)


def _example_logits(
    ranker: Ranker, example: Example, columns: np.ndarray, rows: int | None = None, width: int = WIDTH
) -> np.ndarray:
    members = [Member(*([*map(torch.from_numpy, network)] for network in each)) for each in ranker.members]
    logits = []
    for start in range(0, len(example.records[:rows]), 128):
        part = np.s_[start : min(start + 128, rows or 1 << 30), :width]
        records = example.records[part]
        first = np.zeros(len(records), np.int64)
        given = records, example.fields[:, *part], example.levels[:, *part], columns, first
        logits.append(sum(_logits(member, *given) for member in members) / len(members))
    return np.where(example.candidates[:rows, :width] >= 0, torch.cat(logits).numpy(), -np.inf)


class Fitted(NamedTuple):
    """An example after a round of the product's EM."""

    example: Example
    columns: np.ndarray
    #: The same if the closest pairs were all matches.
    misled: np.ndarray
    #: The running sum of the rows' chances of being drawn, and their weights then.
    ends: np.ndarray
    weights: np.ndarray


def unfitted(example: Example) -> Fitted:
    logits = 25 * (_cosines(example) - 0.6)
    chances, weights = _row_chances(example, logits)
    return Fitted(example, example.columns, _statistics(example, logits), np.cumsum(chances), weights)


def refitted(ranker: Ranker, example: Example) -> Fitted:
    columns = _statistics(example, _example_logits(ranker, example, example.columns, QUERIES, DEPTH))
    chances, weights = _row_chances(example, _example_logits(ranker, example, columns, width=3))
    return unfitted(example)._replace(columns=columns, ends=np.cumsum(chances), weights=weights)


def _cosines(example: Example) -> np.ndarray:
    return example.records[..., COSINE].astype(np.float32) * (example.candidates >= 0)


def _statistics(example: Example, logits: np.ndarray) -> np.ndarray:
    some = np.s_[:QUERIES, :DEPTH]
    paired = example.candidates[some] >= 0
    logits, levels = np.where(paired, logits[some], -np.inf), example.levels[:, *some][:, paired]
    return with_statistics(example.columns, levels, logits, _cosines(example)[some])


def _row_chances(example: Example, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How often each row is drawn, and its weight then.

    Rows that may have a match count most, and above all those that agree in an unusual way, as a table's one
    pair of twins does. That goes by what the networks see and not by the truth, so it biases no probability.
    """
    rows, best = np.arange(len(logits)), logits.argmax(axis=1)
    interest = 0.02 + logistic(logits[rows, best] / 2)
    outcomes = np.digitize(example.levels[:, rows, best], [LEVEL.unlike, LEVEL.partial, LEVEL.close])
    telling = example.columns[:, 0, COLUMN_FEATURES.index("weight")] > 0.2
    patterns = np.unique(4 ** np.arange(telling.sum()) @ outcomes[telling], return_inverse=True)[1]
    counts = np.bincount(patterns, interest)
    interest *= np.sqrt(counts.max() / (counts[patterns] + 1)).clip(1, _MOST_RARITY)
    matched = example.matches.any(axis=1)
    extra = np.where(matched & (logits[rows, best] < -2), _MISSED, 1)
    # The one exception: where few rows have a match, those that do count for more.
    interest *= np.where(matched, (USUAL_SHARE / matched.mean().clip(0.004, USUAL_SHARE)) ** _TEMPERING, 1)
    return interest * extra / (interest @ extra), (interest @ extra) / interest.sum() / extra


def _chances(examples: list[Example]) -> np.ndarray:
    """A small scenario is drawn less often, as it would be learned by heart."""
    sizes = np.array(
        [
            (1 if example.family == GENERATED else _REAL_WEIGHT) * min(len(example.records), 400) ** 0.4
            for example in examples
        ]
    )
    return sizes / sizes.sum()


def _blurred(random: np.random.Generator, columns: np.ndarray, jitter: float) -> np.ndarray:
    """There are far fewer jobs than pairs, so exact features of the columns would tell which job it is."""
    columns = columns + jitter * random.normal(size=len(_NOISY)).astype(np.float32) * _NOISY * (columns != 0)
    if random.random() < 0.5:
        columns[..., _WORDY] = columns[..., random.permutation(_WORDY)]
    return columns


def train_member(start: Ranker, fitted: list[Fitted], steps: int, rate: float, nth: int) -> Member:
    random = np.random.default_rng([steps, nth])
    draws = random.choice(
        len(fitted), (steps, _EXAMPLES_A_STEP), p=_chances([each.example for each in fitted])
    )

    def loss(networks: list[Network], step: int) -> torch.Tensor:
        # Examples of about one width go through the networks together.
        groups = defaultdict(list)
        for number in draws[step]:
            example, columns, misled, ends, weights = fitted[number]
            rows = np.searchsorted(ends, random.random(_ROWS_AN_EXAMPLE) * ends[-1])
            columns = (example.columns, misled, columns)[np.digitize(random.random(), _MODES)]
            columns = _blurred(random, columns, _MEMBERS[nth][1])
            groups[np.searchsorted([2, 5, 8], len(columns))].append((example, rows, columns, weights[rows]))
        logits, *rest, weight = map(
            torch.cat, zip(*(_group(Member(*networks), group) for group in groups.values()), strict=True)
        )
        return (ranking_loss(_PAIR_LOSS, logits, *rest) * weight).mean()

    return Member(*descend(start.members[nth], loss, steps, rate))


def _group(
    member: Member, group: list[tuple[Example, np.ndarray, np.ndarray, np.ndarray]]
) -> list[torch.Tensor]:
    """The logits of some examples' rows, their cosines, which match, which are pairs, and their weights."""
    width, size = max(len(columns) for _, _, columns, _ in group), _ROWS_AN_EXAMPLE
    fields = np.zeros((width, size * len(group), WIDTH, len(FIELD)), np.int8)
    levels = np.zeros(fields.shape[:-1], np.uint8)
    table = np.zeros((width * len(group), len(LEVEL), len(COLUMN_FEATURES)), np.float32)
    table[..., COLUMN_FEATURES.index("empty")] = 1
    for nth, (example, rows, columns, _) in enumerate(group):
        part = np.s_[: len(columns), nth * size : (nth + 1) * size]
        fields[part], levels[part] = example.fields[:, rows], example.levels[:, rows]
        table[nth * width :][: len(columns)] = columns
    parts = (
        (each.records[rows], each.matches[rows], each.candidates[rows] >= 0, weights)
        for each, rows, _, weights in group
    )
    records, matches, paired, weights = map(np.concatenate, zip(*parts, strict=True))
    logits = _logits(member, records, fields, levels, table, np.repeat(np.arange(len(group)) * width, size))
    return [
        logits,
        _tensor(records[..., COSINE]),
        torch.from_numpy(matches),
        torch.from_numpy(paired),
        _tensor(weights),
    ]


def _context_features(ranker: Ranker, fitted: Fitted, alone: bool, random: np.random.Generator) -> np.ndarray:
    example = fitted.example
    logits = _example_logits(ranker, example, example.columns if alone else fitted.columns)
    if random.random() < _ASTRAY:
        noise = random.uniform(0, 1.5) * random.normal(size=logits.shape)
        logits = (random.uniform(0.7, 1.15) * logits + random.normal(-0.5, 2) + noise).astype(np.float32)
    best, second = np.argsort(-logits, axis=1, kind="stable")[:, :2].T
    rows, cosines = np.arange(len(logits)), _cosines(example)
    similarities = example.similarities[rows, best].astype(np.float32)
    similarities[rows, best] = np.where(
        example.candidates[rows, second] < 0, cosines[rows, best], similarities[rows, second]
    )
    scored = Scored(
        example.candidates, logits.clip(-30), cosines, similarities, np.full(len(rows), -1, np.int32)
    )
    if alone:
        scored, rivals = each_alone(scored)
    else:
        (rivals := Rivals(example.right_rows, example.one_table)).add(scored)
    features = np.zeros((*logits.shape, len(CONTEXT_FEATURES)), np.float32)
    features[example.candidates >= 0] = rivals.features(scored, NO_PRIOR if alone else rivals.prior())
    return features


def train_context(start: Ranker, fitted: list[Fitted], steps: int, rate: float) -> Ranker:
    random, parts = np.random.default_rng(0), []
    # Scoring every pair is the slow part, and half of the generated jobs teach as much.
    fitted = [each for at, each in enumerate(fitted) if at % 2 or each.example.family != GENERATED]
    for each, count in zip(
        fitted, random.multinomial(_CONTEXT_ROWS, _chances([each.example for each in fitted])), strict=True
    ):
        example = each.example
        alone = not example.one_table and (not example.is_whole or random.random() < _ALONE)
        if not (alone or example.is_whole):
            continue
        features, paired = _context_features(start, each, alone, random), example.candidates >= 0
        chances, weights = _row_chances(example, np.where(paired, 6 * features[..., RIVALS.logit], -30))
        rows = random.choice(len(chances), count, p=chances / chances.sum())
        weights = weights[rows].astype(np.float32)
        parts.append(
            (torch.from_numpy(features[rows]).half().numpy(), example.matches[rows], paired[rows], weights)
        )
    features, matches, paired, weights = (
        torch.from_numpy(np.concatenate(part)) for part in zip(*parts, strict=True)
    )

    def loss(networks: list[Network], step: int) -> torch.Tensor:
        rows = torch.from_numpy(random.integers(len(features), size=_CONTEXT_BATCH))
        given = features[rows].float()
        losses = ranking_loss(
            _CONTEXT_LOSS,
            context_logits(networks[0], given),
            given[..., RIVALS.cosine],
            matches[rows],
            paired[rows],
        )
        return (losses * weights[rows]).mean()

    return start._replace(context=descend([start.context], loss, steps, rate)[0])
