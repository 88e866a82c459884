"""Measures each candidate against its mention and its text. Each list of names is the layout of an array."""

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
from pgentity_engine.linking.text.templates import ANY_KIND

CONTEXT_FEATURES = """count count_share popularity no_popularity popularity_share log_popularity_share
    most_popular degree degree_behind title_sentence_idf title_sentence_share title_sentence_number
    title_passage_idf title_passage_share title_passage_number gloss_sentence_idf gloss_sentence_share
    gloss_sentence_number gloss_passage_idf gloss_passage_share gloss_passage_number title_name_cosine
    title_sentence_cosine title_passage_cosine gloss_name_cosine gloss_sentence_cosine gloss_passage_cosine
    gloss_passage_behind has_kind kind_hints kind_hints_behind kind_is_hinted""".split()  # noqa: SIM905
#: These come from labelled documents, and training often hides them.
USAGE_FEATURES = [f"{of}_{name}" for of in ("alias", "entity") for name in ("documents", "share", "used")]

Features = dict[str, np.ndarray]


class BatchCandidates:
    """The candidates of a batch, which lie mention by mention."""

    def __init__(self, entities: Ragged, rows: np.ndarray) -> None:
        self.entities = entities.values.astype(np.int64)
        self.distinct, self.which = np.unique(self.entities, return_inverse=True)
        #: Each one's mention, and its row in the alias table or -1.
        self.owners, self.rows = entities.owners(), rows
        self._starts = entities.bounds[:-1]

    def of_alias(self, column: np.ndarray) -> np.ndarray:
        return np.where(self.rows >= 0, column[self.rows], 0)

    def best(self, values: np.ndarray) -> np.ndarray:
        """For each candidate, the largest value among those of its mention."""
        return np.maximum.reduceat(values, self._starts)[self.owners]

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._starts)[self.owners]


class Scope(NamedTuple):
    """Stretches of text as tokens, and the stretch that each mention lies in."""

    tokens: Ragged
    homes: np.ndarray


class Scopes(NamedTuple):
    #: The name that was looked up, and the words in the text. They differ in some synthetic examples.
    name: Scope
    written: Scope
    sentence: Scope
    passage: Scope


def priors(candidates: BatchCandidates, catalogue: Catalogue, aliases: Aliases) -> Features:
    """How likely each candidate is before any text is read, by the user's counts and popularity."""
    counts, exact = candidates.of_alias(aliases.counts).astype(np.float64), candidates.rows >= 0
    entities, degree = candidates.entities, np.log1p(catalogue.graph.degrees[candidates.entities])
    # Where the name is an alias, entities with merely similar names take no share.
    popularity = np.where(exact | ~candidates.best(exact), 1 + catalogue.popularity[entities], 0)
    share = popularity / candidates.total(popularity)
    return {
        "count": np.log1p(counts) / 2,
        "count_share": counts / (candidates.total(counts) + 1e-6),
        "popularity": catalogue.popularity_z[entities] / 2,
        "no_popularity": catalogue.popularity[entities] == 0,
        "popularity_share": share,
        "log_popularity_share": np.log(share + 1e-4) / 5 + 1,
        "most_popular": popularity == candidates.best(popularity),
        "degree": degree / 4,
        "degree_behind": (degree - candidates.best(degree)) / 4,
    }


def usage(candidates: BatchCandidates, of: str, documents: np.ndarray) -> Features:
    """The prior from the number of labelled documents that use each candidate's alias, or its entity."""
    logarithm, share = np.log1p(documents) / 2, documents / (candidates.total(documents) + 1)
    return {f"{of}_documents": logarithm, f"{of}_share": share, f"{of}_used": documents > 0}


def overlap(candidates: BatchCandidates, profiles: Profiles, encoder: Encoder, scopes: Scopes) -> Features:
    """The tokens of a title or a gloss that recur around the mention, by IDF, apart from the name's own."""
    size, features = len(candidates.entities), {}
    in_name, in_sentence, in_passage = map(_holder, (scopes.name, scopes.sentence, scopes.passage))
    for field, texts in ("title", profiles.titles), ("gloss", profiles.glosses):
        taken = texts.take(candidates.entities)
        tokens, owners = taken.values, taken.owners()
        mentions = candidates.owners[owners]
        weights = np.where(in_name(mentions, tokens), 0, profiles.idf[tokens])
        numeric, whole = encoder.numeric[tokens] & (weights > 0), np.bincount(owners, weights, size)
        for scope, holds in ("sentence", in_sentence), ("passage", in_passage):
            held = holds(mentions, tokens)
            shared = np.bincount(owners[held], weights[held], size)
            features[f"{field}_{scope}_idf"] = np.log1p(2 * shared)
            features[f"{field}_{scope}_share"] = shared / (whole + 0.1)
            features[f"{field}_{scope}_number"] = np.bincount(owners, numeric & held, size) > 0
    return features


def cosines(candidates: BatchCandidates, vectors: torch.Tensor, encoder: Encoder, scopes: Scopes) -> Features:
    """Of static vectors, as encoding every gloss would take minutes. `vectors` are `Profiles.vectors`."""
    named = summed(encoder.static, scopes.name.tokens)
    contexts = torch.stack([named, *_around(scopes, encoder.static, scopes.sentence, scopes.passage)], 1)
    # The floor keeps a text that is nothing but the name from being scaled up out of rounding errors.
    here = functional.normalize(contexts, dim=2, eps=0.1).numpy()[candidates.owners, None]
    there = functional.normalize(vectors, dim=2).numpy()[candidates.which, :, None]
    names = (f"{part}_{of}_cosine" for part in ("title", "gloss") for of in ("name", "sentence", "passage"))
    features = dict(zip(names, 3 * np.vecdot(there, here).reshape(len(here), -1).T, strict=True))
    features["title_name_cosine"] /= 3
    gloss = features["gloss_passage_cosine"]
    return features | {"gloss_passage_behind": gloss - candidates.best(gloss)}


def topic(candidates: BatchCandidates, profiles: Profiles, scopes: Scopes) -> Features:
    """Whether the sentence speaks of things of the candidate's kind, or of some other kind."""
    hints = np.log1p(_around(scopes, torch.from_numpy(profiles.hints), scopes.sentence)[0].numpy())
    kinds = profiles.kinds[candidates.entities]
    own, best, known = hints[candidates.owners, kinds], hints.max(1)[candidates.owners], kinds != ANY_KIND
    behind, hinted = np.where(known, best - own, 0), (own >= best) & (own > 0)
    return {"has_kind": known, "kind_hints": own, "kind_hints_behind": behind, "kind_is_hinted": hinted}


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
