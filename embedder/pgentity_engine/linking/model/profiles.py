"""What the catalogue says about each entity in words: the tokens of its title and of its description."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pgentity_engine.linking.catalogue.ragged import Ragged
from pgentity_engine.linking.model.encoder import Encoder
from pgentity_engine.linking.text.templates import phrasebook
from pgentity_engine.linking.text.words import plain_title

#: A word suggests a kind when it is this similar to one of the kind's keywords.
_KEYWORD_SIMILARITY = 0.62
_HINT_SIMILARITY = 0.35
#: A description tends to say what a thing is before it says anything else.
_DECAY_PER_TOKEN = 0.02


@dataclass
class Profiles:
    titles: Ragged
    #: The title's qualifier, the description and the names of the types.
    abouts: Ragged
    #: Each token's inverse frequency among the entities, from 0 to 1.
    rarity: np.ndarray
    #: Each entity's kind in the phrasebook, or 0 where its words do not say.
    kinds: np.ndarray
    #: For each token, how strongly it hints at each kind.
    hints: np.ndarray

    @classmethod
    def build(cls, titles: list[str], abouts: list[str], encoder: Encoder) -> "Profiles":
        title_tokens, about_tokens = _tokens(titles, abouts, encoder)
        uses = np.add(
            *(np.bincount(it.values, minlength=len(encoder.static)) for it in (title_tokens, about_tokens))
        )
        rarity = 1 - np.log1p(uses) / np.log(max(len(titles), uses.max()) + 100)
        rarity *= [spelling.lstrip("#").isalnum() for spelling in encoder.spellings]
        return cls(
            title_tokens,
            about_tokens,
            rarity.astype(np.float32),
            _kinds(about_tokens, encoder),
            _hints(encoder),
        )

    def extended(self, titles: list[str], abouts: list[str], encoder: Encoder) -> "Profiles":
        """With more entities. Words stay as rare as training found them."""
        title_tokens, about_tokens = _tokens(titles, abouts, encoder)
        return replace(
            self,
            titles=Ragged.joined([self.titles, title_tokens]),
            abouts=Ragged.joined([self.abouts, about_tokens]),
            kinds=np.append(self.kinds, _kinds(about_tokens, encoder)),
        )

    def vectors(self, entities: np.ndarray, encoder: Encoder) -> Tensor:
        """For each entity, the summed static vectors of its title, and those of the rest."""
        return torch.stack([encoder.summed(it.take(entities)) for it in (self.titles, self.abouts)], 1)


def _tokens(titles: list[str], abouts: list[str], encoder: Encoder) -> tuple[Ragged, Ragged]:
    plain = [plain_title(title) for title in titles]
    qualified = [
        f"{title.removeprefix(name)} {about}"
        for title, name, about in zip(titles, plain, abouts, strict=True)
    ]
    return encoder.tokens(plain), encoder.tokens(qualified)


def _vectors(words: list[str], encoder: Encoder) -> Tensor:
    return functional.normalize(encoder.summed(encoder.tokens([f" {word}" for word in words])))


def _hints(encoder: Encoder) -> np.ndarray:
    tokens = functional.normalize(encoder.static)
    hints = np.zeros((len(tokens), len(phrasebook().kinds)), np.float32)
    for number, kind in enumerate(phrasebook().kinds[1:], 1):
        similarity = (tokens @ _vectors(kind.keywords + kind.cues, encoder).T).amax(1)
        hints[:, number] = (similarity - _HINT_SIMILARITY).clamp(0, _HINT_SIMILARITY) / _HINT_SIMILARITY
    return hints


def _kinds(abouts: Ragged, encoder: Encoder) -> np.ndarray:
    keywords = [(word, number) for number, kind in enumerate(phrasebook().kinds) for word in kind.keywords]
    vectors = _vectors([word for word, _ in keywords], encoder)
    used = np.flatnonzero(np.bincount(abouts.values))
    similarity, nearest = (functional.normalize(encoder.static[used]) @ vectors.T).max(1)
    kind_of = np.array([number for _, number in keywords])[nearest.numpy()]
    place = np.zeros(len(encoder.static), np.int32)
    place[used] = np.arange(len(used))
    tokens = place[abouts.values]
    telling = np.flatnonzero((similarity.numpy() >= _KEYWORD_SIMILARITY)[tokens])
    tokens, owners = tokens[telling], np.searchsorted(abouts.bounds, telling, "right") - 1
    strength = similarity.numpy()[tokens] - _DECAY_PER_TOKEN * (telling - abouts.bounds[owners])
    order = np.argsort(-strength, kind="stable")
    owners, strongest = np.unique(owners[order], return_index=True)
    kinds = np.zeros(len(abouts), np.int32)
    kinds[owners] = kind_of[tokens[order[strongest]]]
    return kinds
