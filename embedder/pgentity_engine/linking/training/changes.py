"""Changes to a trained linker that leave its weights alone: more entities, and fewer embeddings."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pgentity_engine.core.job import Job
from pgentity_engine.linking.catalogue.ragged import grown
from pgentity_engine.linking.catalogue.reading import read_entries
from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.text.tables import Problems, Table


def extend(linker: Linker, given: Mapping[str, Table], job: Job) -> tuple[Linker, dict[str, Any]]:
    """A new entity is like any that training never saw: it is known by its words, types and edges."""
    old, problems = linker.knowledge, Problems()
    catalogue, _, glosses, listed = read_entries(given, linker.options, problems, old.catalogue)
    problems.report(job)
    new = replace(
        old,
        catalogue=catalogue,
        aliases=old.aliases.extended(catalogue, listed),
        profiles=old.profiles.extended(catalogue.titles[len(old.catalogue) :], glosses, linker.encoder),
        embeddings=grown(old.embeddings, len(catalogue)),
        slices=replace(old.slices, members=old.slices.members.grown(len(catalogue))),
    )
    added = {
        "entities": len(catalogue) - len(old.catalogue),
        "aliases": len(new.aliases.counts) - len(old.aliases.counts),
        "relations": int(catalogue.graph.degrees.sum() - old.catalogue.graph.degrees.sum()) // 2,
    }
    return linker.with_knowledge(new), {"added": added, "problems": dict(problems.counts)}


def compress(linker: Linker, keep: float) -> Linker:
    """Keeps a share of the entity embeddings: those with the most labels, and then the most popular.

    The rest get the embedding that training puts in the place of a masked one.
    """
    old = linker.knowledge
    own = np.flatnonzero(old.embeddings)
    ranks = old.catalogue.popularity, old.aliases.entity_documents, old.aliases.entity_mentions
    kept = own[np.lexsort([-rank[own] for rank in ranks])][: math.ceil(round(keep * len(own), 6))]
    embeddings = np.zeros_like(old.embeddings)
    embeddings[kept] = np.arange(1, len(kept) + 1)
    return linker.with_knowledge(replace(old, embeddings=embeddings))
