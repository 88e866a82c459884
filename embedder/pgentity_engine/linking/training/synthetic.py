"""Synthetic examples: makes labelled texts out of the catalogue alone.

Each sets an entity among things that a real text would put near it: its neighbours in the graph, words like
those of its description, sentences that suit its kind. Others show what not to link.
"""

import math
import random
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from operator import itemgetter

import numpy as np
from torch.nn import functional

from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.text.tables import NO_ENTITY, Document, Span
from pgentity_engine.linking.text.templates import ANY_KIND, HELD_OUT_EVERY, Kind, load_templates
from pgentity_engine.linking.text.words import FUNCTION_WORDS, acronym_of, key_of, plain_title

#: A stretch of text, with a span if it is a name. The span's offsets are filled in last.
Piece = tuple[str, Span | None]

_ORDINARY_WORD = re.compile(r"[A-Za-z]{3,}")
_LOWER_WORD = re.compile(r"\b[a-z]{4,}\b")
_TOPIC_WORDS = 12_000


class Synthesiser:
    def __init__(self, linker: Linker, glosses: list[str], listed: Sequence[tuple[str, int, float]]) -> None:
        """`glosses` and the user's `listed` aliases are as `Entries` has them. A linker keeps neither."""
        knowledge, encoder, seed = linker.knowledge, linker.encoder, linker.options.seed
        self.knowledge, self.glosses, self.encoder = knowledge, glosses, encoder
        self.catalogue, self.kinds = knowledge.catalogue, knowledge.profiles.kinds
        self.templates, self.random, self.held_out = load_templates(), random.Random(seed), False
        self.subjects: Sequence[int] = ()
        self.listed = defaultdict(list)
        for alias, entity, count in listed:
            self.listed[entity].append((alias, count))
        names = knowledge.aliases.names.entities
        shared = np.repeat(names.sizes() > 1, names.sizes())
        ambiguous = np.bincount(names.values, shared, len(self.catalogue)) > 0
        # Texts are mostly about popular entities, but there is most to learn from those that share a name.
        weights, titles = (1 + self.catalogue.popularity) ** 0.6, self.catalogue.titles
        self._popular = list(accumulate(weights))
        self._instructive = list(accumulate(weights**0.5 * np.where(ambiguous, 1.1, 0.1)))
        self._confusable = list(accumulate(0.1 if " " in plain_title(title) else 1 for title in titles))
        words = [token for token in encoder.whole_words() if len(encoder.spellings[token]) > 3]
        self._tokens = {encoder.spellings[token]: token for token in words}
        self._topic_tokens = words[:_TOPIC_WORDS]
        self._topic_vectors = functional.normalize(encoder.static[self._topic_tokens])
        self._related: dict[int, list[str]] = {}

    def make(self, count: int, held_out: bool = False, about: Sequence[int] = ()) -> list[Document]:
        """Held-out texts use other sentences, so that they show how the model copes with new wording."""
        self.held_out, self.subjects = held_out, about
        return [self._document(number) for number in range(count)]

    def _document(self, number: int) -> Document:
        sentences = self._story() if self._chance(0.75) else []
        # The larger the catalogue, the more of a text's words and names match it by chance.
        expected = 0.5 * math.log10(100 + len(self.catalogue))
        for _ in range(round(self.random.expovariate(1 / expected)) if sentences else 1):
            sentences.insert(self.random.randint(0, len(sentences)), self._distraction())
        lower, text, spans = self._chance(0.08), "", []
        for sentence in sentences:
            opening = True
            for piece, span in filter(itemgetter(0), sentence):
                written = piece.lower() if lower else piece[0].upper() + piece[1:] if opening else piece
                if span:
                    looked_up = _cased_like(span.looked_up, written)
                    spans.append(Span(len(text), len(text) + len(written), span.entity, looked_up))
                text, opening = text + written, False
            text += " " if text[-1] in '.?"' else "\n"
        return Document(str(number), text.rstrip(), spans)

    def _story(self) -> list[list[Piece]]:
        entity = self._entity(self.random.choices((self._popular, self._instructive, None), (3, 5, 2))[0])
        if self.subjects:
            entity = self.random.choice(self.subjects)
        name, neighbours = self._name(entity), self.catalogue.graph.neighbours[entity]
        first = [name]
        if len(neighbours) and self._chance(0.2):
            first += [(", ", None), self._name(self.random.choice(neighbours))]
        sentences = [self._about(entity, first) if self._chance(0.25) else self._suiting(entity, first)]
        if self._chance(0.25):
            sentences.append(self._suiting(entity, [self._shortened(name)]))
        for _ in range(self.random.choice((0, 0, 1, 2, 3) if len(neighbours) else (0, 0, 0, 1))):
            other = self._companion(entity)
            if self._chance(0.15):
                first = [self._name(other), (" and ", None), name]
                sentences.append(self._suiting(other, first))
            else:
                place = self.random.randint(0, len(sentences))
                sentences.insert(place, self._suiting(other, [self._name(other)]))
        return sentences

    def _companion(self, entity: int) -> int:
        """A neighbour, a neighbour's neighbour, or something unrelated."""
        graph = self.catalogue.graph
        if not len(near := graph.neighbours[entity]) or self._chance(0.15):
            return self._entity(self._popular)
        hub = self.random.choices(near, (1 + graph.degrees[near]) ** -0.3)[0]
        return self.random.choice(graph.neighbours[hub]) if self._chance(0.55) else hub

    def _distraction(self) -> list[Piece]:
        """A sentence with nothing to link, though it seems to have."""
        entity = self._entity(self._confusable if self._chance(0.9) else self._popular)
        name, draw = plain_title(self.catalogue.titles[entity]), self.random.random()
        kinds = self.templates.kinds
        person = next(kind for kind in kinds if "person" in kind.keywords)
        if draw < 0.25:
            return self._ordinary(name)
        if draw < 0.31:
            stranger = self._pick(self.templates.strangers), Span(0, 0)
            return self._filled(self._pick(self.random.choice(kinds).sentences), [stranger])
        if draw < 0.52 and " " not in name:
            before, after = self._pick(self.templates.longer_names).split("{}")
            part = self._disguised((name, Span(0, 0)), person)
            longer = [(before, None), part, (after, None)]
            kind = kinds[ANY_KIND] if self._chance(0.3) else person
            pieces = self._filled(self._pick(kind.sentences), longer)
            again = [(" ", None), *self._filled(self._pick(person.sentences), [part])]
            return pieces + again if before and self._chance(0.5) else pieces
        names = self.knowledge.aliases.names
        meant = {self.kinds[names.entities.values[row]] for row in names.rows(key_of(name))}
        others = [kind for number, kind in enumerate(kinds) if number != ANY_KIND and number not in meant]
        if ANY_KIND in meant:
            # An entity of no known kind suits any sentence, unless its name is used as an everyday noun.
            everyday = not name.islower() and name.lower() in self.encoder.vocabulary
            others = [kind for kind in others if everyday and not kind.proper]
        if not others or (" " in name and self._chance(0.8)):
            return self._ordinary(name)
        weights = [len(kind.sentences) * (4 if kind is person else 1) for kind in others]
        kind = self.random.choices(others, weights)[0]
        written = name if kind.proper or (self._chance(0.3) and ANY_KIND not in meant) else name.lower()
        if self._chance(min(0.4, len(self.catalogue) ** 0.5 / 500)):
            written = self._varied(written)
        return self._filled(self._pick(kind.sentences), [self._disguised((written, Span(0, 0)), kind)])

    def _disguised(self, name: Piece, kind: Kind) -> Piece:
        """Often swaps a name for a typical one, so that the sentence is learned and not the name."""
        text, span = name
        if not (span and kind.names and text.isalpha() and self._chance(0.5)):
            return name
        return _cased_like(self._pick(kind.names), text), span._replace(looked_up=text)

    def _filled(self, sentence: str, name: list[Piece]) -> list[Piece]:
        """A sentence around a name, reworded at random so that it cannot be learned by heart."""
        if self._chance(0.25):
            sentence = f"{self._pick(self.templates.openers)} {sentence[0].lower()}{sentence[1:]}"
        if sentence.endswith(".") and self._chance(0.25):
            sentence = f"{sentence[:-1]}{self._pick(self.templates.closers)}."
        before, after = _LOWER_WORD.sub(self._reworded, sentence).split("{}")
        return [(before, None), *name, (after, None)]

    def _reworded(self, word: re.Match[str]) -> str:
        token = self._tokens.get(word[0])
        if token is None or word[0] in FUNCTION_WORDS or not self._chance(0.3):
            return word[0]
        return self.random.choice(self._like(token))

    def _ordinary(self, name: str) -> list[Piece]:
        """An everyday word, looked up as if the catalogue had an entity of that name."""
        sentence = self._pick(self.templates.plain)
        words = [word for word in _ORDINARY_WORD.finditer(sentence) if word[0].lower() not in FUNCTION_WORDS]
        word = self.random.choices(words, [1 if word[0].islower() else 4 for word in words])[0]
        span = Span(0, 0, NO_ENTITY, name)
        return [(sentence[: word.start()], None), (word[0], span), (sentence[word.end() :], None)]

    def _suiting(self, entity: int, name: list[Piece]) -> list[Piece]:
        kinds, own = self.templates.kinds, self.kinds[entity]
        kind = self.random.choice(kinds) if own == ANY_KIND else kinds[own]
        pieces = [self._disguised(name[0], kind)] if len(name) == 1 else name
        return self._filled(self._pick((kinds[ANY_KIND] if self._chance(0.2) else kind).sentences), pieces)

    def _about(self, entity: int, name: list[Piece]) -> list[Piece]:
        """A sentence with a part of the entity's description, or with words that are like it."""
        profiles, spellings = self.knowledge.profiles, self.encoder.spellings
        tokens = [token for token in profiles.glosses[entity].tolist() if len(spellings[token]) > 3]
        if not tokens:
            return self._suiting(entity, name)
        if self.glosses[entity] and self._chance(0.4):
            about = " ".join(self.glosses[entity].split()[: self.random.randint(2, 9)])
            sentence = self._pick(self.templates.describing)
        else:
            chosen = self.random.choices(tokens, profiles.idf[tokens] + 1e-3, k=self.random.randint(1, 3))
            about = " and ".join(self.random.choice(self._like(token)) for token in chosen)
            sentence = self._pick(self.templates.topical)
        before, after = sentence.split("{name}")
        return [(before.replace("{about}", about), None), *name, (after.replace("{about}", about), None)]

    def _like(self, token: int) -> list[str]:
        if token not in self._related:
            nearest = (self._topic_vectors @ self.encoder.static[token]).topk(min(6, len(self._topic_tokens)))
            self._related[token] = [self.encoder.spellings[self._topic_tokens[at]] for at in nearest.indices]
        return self._related[token]

    def _name(self, entity: int) -> Piece:
        """One of the entity's names, now and then written carelessly."""
        title = plain_title(self.catalogue.titles[entity])
        names, counts = zip((title, 1.0), *sorted(self.listed.get(entity, ())), strict=True)
        name = self.random.choices(names, counts)[0].strip()
        name = title if key_of(name) == key_of(title) else name.title() if name.islower() else name
        kind, everyday = self.kinds[entity], name.lower() in self.encoder.vocabulary
        proper_in_lower_case = 0 if everyday else 0.3 if kind == ANY_KIND else 0.12
        if self._chance(proper_in_lower_case if self.templates.kinds[kind].proper else 0.6):
            name = name.lower()
        return self._varied(name) if self._chance(0.12) else name, Span(0, 0, int(entity))

    def _varied(self, name: str) -> str:
        draw = self.random.random()
        if draw < 0.4 and len(acronym := acronym_of(key_of(name))) > 2:
            return acronym.upper()
        if draw < 0.65 and len(name) > 5:
            slip = self.random.randrange(2, len(name) - 1)
            return name[:slip] + self.random.choice(("", name[slip] * 2, "e")) + name[slip + 1 :]
        return name + "s" if draw < 0.8 and name[-1].islower() else name.upper()

    def _shortened(self, name: Piece) -> Piece:
        """A name as it might be given a second time."""
        text, span = name
        if len(parts := text.split()) < 2 or text.islower() or self._chance(0.3):
            return name
        acronym = acronym_of(key_of(text)).upper()
        return self.random.choice((parts[-1], parts[-1], parts[0], acronym or text)), span

    def _entity(self, cumulative: list[float] | None) -> int:
        return self.random.choices(range(len(self.catalogue)), cum_weights=cumulative)[0]

    def _pick(self, choices: list[str]) -> str:
        while True:
            place = self.random.randrange(len(choices))
            if (place % HELD_OUT_EVERY == HELD_OUT_EVERY - 1) == self.held_out:
                return choices[place]

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability


def _cased_like(name: str, model: str) -> str:
    if model.islower() or model.isupper():
        return name.lower() if model.islower() else name.upper()
    return name[:1].upper() + name[1:]
