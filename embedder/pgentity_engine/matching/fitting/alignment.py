"""Finds the column of the other table that corresponds to each, by its content, its name and its kind."""

import numpy as np

from pgentity_engine.matching.fitting.pilot import Pilot
from pgentity_engine.matching.retrieval.lexical import LexicalIndex
from pgentity_engine.matching.retrieval.text_index import Corpus
from pgentity_engine.matching.scoring.features import FIELD, LEVEL
from pgentity_engine.matching.scoring.fields import UNPAIRED

# These bound the cost: the fields that are compared, and the pairs of rows that try them.
_MOST_FIELDS, _TRIAL_PAIRS = 24, 150
_ENOUGH_LIFT, _SAME_NAME, _SAME_KIND = 0.12, 0.3, 0.15
# How much more of a column's words a longer column must hold in matches than by chance, to contain it.
_CONTAINED = 0.2
#: Kinds whose columns correspond to one another, if to any.
_RELATED = [
    ("date", "birth_date"),
    ("person_name", "given_name", "family_name"),
    *((kind,) for kind in ("amount", "coordinate", "email", "phone", "address", "postcode", "organisation")),
]


def align_columns(index: LexicalIndex, pilot: Pilot) -> tuple[np.ndarray, np.ndarray]:
    """Returns the columns that correspond one to one, the most telling first, and then all the fields.

    A column that is left over may share a counterpart: a year with the title that holds it, a given name with
    the full name, or a second date with the only date of the other table. Else it is a field by itself.
    """
    masses = _mass(index.text.left), _mass(index.text.right)
    tops = [np.argsort(-mass, kind="stable")[:_MOST_FIELDS] for mass in masses]
    if index.task.self_join:
        return np.column_stack(tops), np.column_stack(tops)
    tried, (left, right) = (
        np.array([(one, other) for one in tops[0] for other in tops[1]]),
        index.tokens.schema,
    )
    lift, contained = _lift(index, pilot, tried)
    related = np.array([_are_related(left[one].kind, right[other].kind) for one, other in tried])
    lift += [_SAME_NAME * (left[one].name.lower() == right[other].name.lower()) for one, other in tried]
    lift += [_SAME_KIND * (left[one].kind == right[other].kind) for one, other in tried] * related
    aligned: list[tuple[int, int]] = []
    for best in np.argsort(-lift, kind="stable"):
        one, other = tried[best]
        if (lift[best] > _ENOUGH_LIFT or not aligned) and not any(one == a or other == b for a, b in aligned):
            aligned.append((one, other))
    aligned.sort(key=lambda pair: -min(masses[0][pair[0]], masses[1][pair[1]]))
    fields = list(aligned)
    for side, columns in enumerate(tops):
        for column in (column for column in columns if all(field[side] != column for field in fields)):
            fit = np.where(
                tried[:, side] == column, contained[side] + related * (_CONTAINED + lift.clip(0)), -1
            )
            alone = (UNPAIRED, column) if side else (column, UNPAIRED)
            fields += [tuple(tried[fit.argmax()]) if fit.max() >= _CONTAINED else alone]
    return np.array(aligned), np.array(fields[:_MOST_FIELDS])


def _are_related(one: str, other: str) -> bool:
    parts = {one, other} == {"given_name", "family_name"}
    return not parts and any(one in kinds and other in kinds for kinds in _RELATED)


def _lift(index: LexicalIndex, pilot: Pilot, tried: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """How much more each pair of columns agrees in likely matches than by chance, as text or as numbers.

    Then the same for the share of the left value that is found in the right one, and the reverse.
    """
    compared, shape = pilot.compare(index, tried, _TRIAL_PAIRS), (len(tried), -1, 2)
    features, known = (
        compared.fields.reshape(*shape, len(FIELD)),
        (compared.levels > LEVEL.one_sided).reshape(shape),
    )

    def beyond_chance(agreement: np.ndarray) -> np.ndarray:
        return -np.diff((agreement * known).sum(axis=1) / (known.sum(axis=1) + 3))[:, 0]

    text = features[..., FIELD.letters_low] * features[..., FIELD.letters_high]
    number = np.sqrt(np.maximum(features[..., FIELD.relative_gap].clip(0), features[..., FIELD.equal]))
    within = features[..., FIELD.within]
    coverage = [
        compared.coverage[:, tried[:, side] + side * index.tokens.left.columns].T for side in range(2)
    ]
    contained = [beyond_chance(within * part.reshape(shape).clip(0)) for part in coverage]
    return np.maximum(beyond_chance(text), beyond_chance(number)), contained


def _mass(corpus: Corpus) -> np.ndarray:
    """Each column's part in the squared length of a record's vector."""
    running = np.concatenate([[0], np.cumsum(corpus.weights**2, dtype=np.float64)])
    return np.diff(running[corpus.words.values]).reshape(-1, corpus.words.columns).mean(axis=0)
