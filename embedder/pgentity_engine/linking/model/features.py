"""Measures each candidate against its mention and its text, as numbers that hold for any entity."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from pgentity_engine.linking.catalogue.aliases import Aliases
from pgentity_engine.linking.catalogue.entities import Catalogue
from pgentity_engine.linking.catalogue.ragged import Ragged
from pgentity_engine.linking.model.encoder import Encoder
from pgentity_engine.linking.model.profiles import Profiles
from pgentity_engine.linking.model.tensors import summed

STANDING_FEATURES = 9
USAGE_FEATURES = 6
#: Of `wording`, `meaning` and `topic`.
TEXT_FEATURES = 23


class Rivals:
    """The candidates of a batch, which lie mention by mention."""

    def __init__(self, entities: Ragged, rows: np.ndarray) -> None:
        self.entities = entities.values.astype(np.int64)
        self.distinct, self.which = np.unique(self.entities, return_inverse=True)
        self.owners = entities.owners()
        #: Each one's row in the alias table, or -1.
        self.rows = rows
        self.starts = entities.bounds[:-1]

    def of_alias(self, column: np.ndarray) -> np.ndarray:
        return np.where(self.rows >= 0, column[self.rows], 0)

    def best(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.starts)[self.owners]

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts)[self.owners]


class Scope(NamedTuple):
    """Stretches of text as tokens, and the stretch that each mention lies in."""

    tokens: Ragged
    homes: np.ndarray


class Scopes(NamedTuple):
    #: The name that was looked up, and the words in the text. They differ in some made-up examples.
    name: Scope
    written: Scope
    sentence: Scope
    passage: Scope


def standing(rivals: Rivals, catalogue: Catalogue, aliases: Aliases) -> list[np.ndarray]:
    """The prior that the user's counts and popularity give."""
    counts, exact = rivals.of_alias(aliases.counts).astype(np.float64), rivals.rows >= 0
    fame, degree = catalogue.fame[rivals.entities], np.log1p(catalogue.graph.degrees[rivals.entities])
    contends = exact | (rivals.total(exact * 1) == 0)
    popularity = (1 + catalogue.popularity[rivals.entities]) * contends
    share = popularity / rivals.total(popularity)
    return [
        np.log1p(counts) / 2,
        counts / (rivals.total(counts) + 1e-6),
        fame / 2,
        catalogue.popularity[rivals.entities] == 0,
        share,
        np.log(share + 1e-4) / 5 + 1,
        popularity == rivals.best(popularity),
        degree / 4,
        (degree - rivals.best(degree)) / 4,
    ]


def usage(rivals: Rivals, alias_documents: np.ndarray, entity_documents: np.ndarray) -> list[np.ndarray]:
    """The prior that labelled documents give."""
    return [
        feature
        for documents in (alias_documents, entity_documents)
        for feature in (np.log1p(documents) / 2, documents / (rivals.total(documents) + 1), documents > 0)
    ]


def wording(rivals: Rivals, profiles: Profiles, encoder: Encoder, scopes: Scopes) -> list[np.ndarray]:
    """How the words of a title and a description recur around the mention."""
    size, features = len(rivals.entities), []
    name, sentence, passage = map(_holder, (scopes.name, scopes.sentence, scopes.passage))
    for texts in profiles.titles, profiles.abouts:
        taken = texts.take(rivals.entities)
        tokens, candidates = taken.values, taken.owners()
        mentions = rivals.owners[candidates]
        weights = profiles.rarity[tokens] * ~name(mentions, tokens)
        numeric = encoder.numeric[tokens] & (weights > 0)
        whole = np.bincount(candidates, weights, size)
        for holds in sentence, passage:
            held = holds(mentions, tokens)
            shared = np.bincount(candidates, weights * held, size)
            features += [np.log1p(2 * shared), shared / (whole + 0.1)]
            features.append(np.bincount(candidates, numeric & held, size) > 0)
    return features


def meaning(rivals: Rivals, profiles: torch.Tensor, encoder: Encoder, scopes: Scopes) -> list[np.ndarray]:
    """Cosines of static vectors. Running every description through the encoder would take minutes.

    `profiles` has the two vectors of each distinct entity.
    """
    named = encoder.summed(scopes.name.tokens)
    contexts = torch.stack([named, *_around(scopes, encoder.static, scopes.sentence, scopes.passage)], 1)
    # The floor keeps a text that is nothing but the name from being scaled up out of rounding errors.
    here = functional.normalize(contexts, dim=2, eps=0.1).numpy()[rivals.owners, None]
    there = functional.normalize(profiles, dim=2).numpy()[rivals.which, :, None]
    title, about = 3 * np.vecdot(there, here).transpose(1, 2, 0)
    return [title[0] / 3, title[1], title[2], *about, about[2] - rivals.best(about[2])]


def topic(rivals: Rivals, profiles: Profiles, scopes: Scopes) -> list[np.ndarray]:
    """Whether the sentence speaks of things of the candidate's kind, or of some other kind."""
    hints = np.log1p(_around(scopes, torch.from_numpy(profiles.hints), scopes.sentence)[0].numpy())
    kinds = profiles.kinds[rivals.entities]
    own, best = hints[rivals.owners, kinds], hints.max(1)[rivals.owners]
    return [kinds > 0, own, (best - own) * (kinds > 0), (own >= best) & (own > 0)]


def _holder(scope: Scope) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Tells, for pairs of a mention and a token, whether the mention's stretch has the token."""
    present = np.sort(np.append(scope.tokens.owners() << 32 | scope.tokens.values, 1 << 62))

    def holds(mentions: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        wanted = scope.homes[mentions] << 32 | tokens
        return present[np.searchsorted(present, wanted)] == wanted

    return holds


def _around(scopes: Scopes, vectors: torch.Tensor, *wider: Scope) -> list[torch.Tensor]:
    """For each mention, the summed vectors of the rest of its stretch in each of the wider scopes."""
    own = summed(vectors, scopes.written.tokens)
    return [summed(vectors, scope.tokens)[scope.homes] - own for scope in wider]
