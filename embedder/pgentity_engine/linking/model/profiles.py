"""What the catalogue says about each entity in words: the tokens of its title and of its gloss."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pgentity_engine.linking.catalogue.ragged import Ragged
from pgentity_engine.linking.model.encoder import Encoder
from pgentity_engine.linking.model.tensors import summed
from pgentity_engine.linking.text.templates import load_templates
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
    glosses: Ragged
    #: Each token's inverse document frequency among the entities, from 0 to 1.
    idf: np.ndarray
    #: Each entity's kind in the templates, or ANY_KIND where its words do not say.
    kinds: np.ndarray
    #: For each token, how strongly it hints at each kind.
    hints: np.ndarray

    @classmethod
    def build(cls, titles: list[str], glosses: list[str], encoder: Encoder) -> "Profiles":
        title_tokens, gloss_tokens = _tokens(titles, glosses, encoder)
        uses = np.bincount(title_tokens.values, minlength=len(encoder.static))
        uses += np.bincount(gloss_tokens.values, minlength=len(encoder.static))
        idf = 1 - np.log1p(uses) / np.log(max(len(titles), uses.max()) + 100)
        idf *= [spelling.lstrip("#").isalnum() for spelling in encoder.spellings]
        kinds = _kinds(gloss_tokens, encoder)
        return cls(title_tokens, gloss_tokens, idf.astype(np.float32), kinds, _hints(encoder))

    def extended(self, titles: list[str], glosses: list[str], encoder: Encoder) -> "Profiles":
        """With more entities. Words stay as rare as training found them."""
        title_tokens, gloss_tokens = _tokens(titles, glosses, encoder)
        tokens = Ragged.joined([self.titles, title_tokens]), Ragged.joined([self.glosses, gloss_tokens])
        return Profiles(*tokens, self.idf, np.append(self.kinds, _kinds(gloss_tokens, encoder)), self.hints)

    def vectors(self, entities: np.ndarray, encoder: Encoder) -> Tensor:
        """For each entity, the summed static vectors of its title, and those of its gloss."""
        fields = self.titles, self.glosses
        return torch.stack([summed(encoder.static, tokens.take(entities)) for tokens in fields], 1)


def _tokens(titles: list[str], glosses: list[str], encoder: Encoder) -> tuple[Ragged, Ragged]:
    plain = [plain_title(title) for title in titles]
    parts = zip(titles, plain, glosses, strict=True)
    qualified = [f"{title.removeprefix(name)} {gloss}" for title, name, gloss in parts]
    return encoder.tokens(plain), encoder.tokens(qualified)


def _vectors(words: list[str], encoder: Encoder) -> Tensor:
    return functional.normalize(summed(encoder.static, encoder.tokens([f" {word}" for word in words])))


def _hints(encoder: Encoder) -> np.ndarray:
    tokens = functional.normalize(encoder.static)
    hints = np.zeros((len(tokens), len(load_templates().kinds)), np.float32)
    for number, kind in enumerate(load_templates().kinds[1:], 1):
        similarity = (tokens @ _vectors(kind.keywords + kind.cues, encoder).T).amax(1)
        hints[:, number] = (similarity - _HINT_SIMILARITY).clamp(0, _HINT_SIMILARITY) / _HINT_SIMILARITY
    return hints


def _kinds(glosses: Ragged, encoder: Encoder) -> np.ndarray:
    numbered = enumerate(load_templates().kinds)
    keywords = [(word, number) for number, kind in numbered for word in kind.keywords]
    vectors = _vectors([word for word, _ in keywords], encoder)
    used = np.flatnonzero(np.bincount(glosses.values))
    similarity, nearest = (functional.normalize(encoder.static[used]) @ vectors.T).max(1)
    kind_of = np.array([number for _, number in keywords])[nearest.numpy()]
    place = np.zeros(len(encoder.static), np.int32)
    place[used] = np.arange(len(used))
    tokens = place[glosses.values]
    telling = np.flatnonzero((similarity.numpy() >= _KEYWORD_SIMILARITY)[tokens])
    tokens, owners = tokens[telling], np.searchsorted(glosses.bounds, telling, "right") - 1
    strength = similarity.numpy()[tokens] - _DECAY_PER_TOKEN * (telling - glosses.bounds[owners])
    order = np.argsort(-strength, kind="stable")
    owners, strongest = np.unique(owners[order], return_index=True)
    kinds = np.zeros(len(glosses), np.int32)
    kinds[owners] = kind_of[tokens[order[strongest]]]
    return kinds
