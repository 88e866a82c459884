"""Weak labels from an entity's own page or description, where its names and pronouns stand for it."""

import random
from collections import Counter

from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.text.tables import Document, Span
from pgentity_engine.linking.text.templates import ANY_KIND, load_templates
from pgentity_engine.linking.text.words import Words, plain_title
from pgentity_engine.linking.training.augmentation import Rewording, reworded

PRONOUN, DESCRIPTION = "pronoun", "description"
#: Each pronoun's subject form. Only at the start of a sentence is one likely to mean the page's entity.
_PRONOUNS = {"He": "He", "His": "He", "She": "She", "Her": "She", "It": "It", "Its": "It"}
_DESCRIPTIONS_READ = 4000


def page_labels(linker: Linker, text: str, entity: int) -> list[Span]:
    """The names and pronouns that stand for an entity in a text that is about it."""
    graph, parsed = linker.knowledge.catalogue.graph, linker.finder.read(Document("", text))
    _, plain, _ = linker.finder.candidates.title(entity)
    ending = plain.key.split()[-1:] if _is_person(linker, entity) else []
    labels = []
    for mention in parsed.mentions:
        named = mention.candidates.named
        # On the page of a town that lies in a county of the same name, that name could be either.
        own = entity in named and not any(graph.adjoins(entity, other) for other in named if other != entity)
        if own or ([mention.key] == ending and not mention.ordinary and not mention.ends_longer):
            labels.append(mention.span._replace(entity=entity, source="page"))
    return labels + _pronouns(linker, parsed.words, entity)


def _is_person(linker: Linker, entity: int) -> bool:
    return "person" in load_templates().kinds[linker.knowledge.profiles.kinds[entity]].keywords


def _pronouns(linker: Linker, words: Words, entity: int) -> list[Span]:
    """The page's commonest pronoun, of those that suit its kind of entity."""
    suiting = {"He", "She"} if _is_person(linker, entity) else {"It"}
    if linker.knowledge.profiles.kinds[entity] == ANY_KIND:
        suiting = set(_PRONOUNS.values())
    found = {
        word: _PRONOUNS[written]
        for word, written in enumerate(words.written)
        if _PRONOUNS.get(written) in suiting and words.opens_sentence(word)
    }
    commonest = [form for form, _ in Counter(found.values()).most_common(1)]
    return [
        Span(words.starts[word], words.ends[word], entity, source=PRONOUN)
        for word, form in found.items()
        if form in commonest
    ]


def description_labels(linker: Linker, descriptions: list[str]) -> list[Document]:
    """A sample of the descriptions that mention their entity, each under that entity's id."""
    described = [entity for entity, text in enumerate(descriptions) if text]
    drawn = random.Random(linker.options.seed).sample(described, min(len(described), _DESCRIPTIONS_READ))
    pages = []
    for entity in sorted(drawn):
        if labels := page_labels(linker, descriptions[entity], entity):
            spans = sorted(label._replace(source=DESCRIPTION) for label in labels)
            pages.append(Document(linker.knowledge.catalogue.ids[entity], descriptions[entity], spans))
    return pages


def with_names(linker: Linker, document: Document) -> Document:
    """A pronoun has no candidates, so the network is shown its entity's name in its place."""
    changes = {}
    for span in document.spans:
        written = document.under(span)
        if span.source in (PRONOUN, DESCRIPTION) and written in _PRONOUNS:
            name = plain_title(linker.knowledge.catalogue.titles[span.entity])
            changes[span] = Rewording(name, span.entity, "" if written == _PRONOUNS[written] else "'s")
    return reworded(document, changes)
