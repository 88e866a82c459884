"""The stored form of a linker. Users' models hold every name that is in quotes here, so none may change."""

from typing import Any

import numpy as np
import torch

from pgentity_engine.core.job import Job
from pgentity_engine.core.stored import Stored, flatten, pack_strings, unpack_strings
from pgentity_engine.linking.catalogue.aliases import Aliases
from pgentity_engine.linking.catalogue.entities import Catalogue, Graph
from pgentity_engine.linking.catalogue.names import Names
from pgentity_engine.linking.catalogue.ragged import Ragged, bounds_of
from pgentity_engine.linking.catalogue.slices import Slices
from pgentity_engine.linking.model.encoder import open_encoder
from pgentity_engine.linking.model.knowledge import Knowledge, WeakLabels
from pgentity_engine.linking.model.linker import Calibration, Linker
from pgentity_engine.linking.model.network import Bootleg, Network
from pgentity_engine.linking.model.profiles import Profiles
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.options import LinkerOptions, parse_options

#: As the user writes them in `options`.
_OPTIONS = """model encoder layers types relations masking complete_labels refine swaps epochs max_words
    examples seed"""


def write_linker(linker: Linker) -> Stored:
    calibration = linker.calibration
    description = {
        "options": {name: getattr(linker.options, name) for name in _OPTIONS.split()},
        "calibration": {"choice": calibration.choice, "found": calibration.found, "given": calibration.given},
        "encoder": linker.encoder.fingerprint,
        "tells_origin": linker.network.supervised,
    }
    weights = {name: weight.detach().cpu().numpy() for name, weight in _weights(linker.network).items()}
    return Stored(description, _write_knowledge(linker.knowledge) | weights, format=1)


def read_linker(stored: Stored, job: Job) -> Linker:
    stored.require_format(1)
    options = parse_options(LinkerOptions, stored.description["options"])
    encoder = open_encoder(options.encoder, options.layers, job)
    if encoder.fingerprint != stored.description["encoder"]:
        message = f'pretrained model "{options.encoder}" has changed since this linker was trained'
        raise Error(message, "Train the linker again.", "55000")
    linker = Linker(_read_knowledge(stored.tensors), encoder, options)
    for name, weight in _weights(linker.network).items():
        weight.detach().copy_(torch.tensor(stored.tensors[name]))
    scales = stored.description["calibration"]
    linker.calibration = Calibration(scales["choice"], scales["found"], scales["given"])
    linker.network.supervised = stored.description["tells_origin"]
    return linker


def _weights(network: Network) -> dict[str, torch.Tensor]:
    layers: dict[str, Any] = {"word": network.word, "span": network.span, "shape": network.shape}
    layers |= {"entity": network.entity, "gate": network.gate}
    if experts := network.experts:
        layers["experts"] = {"norm": experts.norm, "indicator": experts.indicator, "hidden": experts.hidden}
        layers["experts"] |= {"member": experts.member, "output": experts.output}
    if isinstance(network, Bootleg):
        layers |= {"kind": network.kind, "types": network.types, "relations": network.relations}
        layers |= {"text": network.text, "features": network.features, "local": network.local}
        layers |= {"rounds": network.rounds, "scorer": network.scorer, "direct": network.direct}
        for name, layer in ("phrase", network.phrase), ("cooccurrence", network.cooccurrence):
            layers[name] = {"query": layer.query, "positions": layer.positions, "output": layer.output}
        graph = network.graph
        layers["graph"] = {"relation": graph.relation, "support": graph.support, "output": graph.output}
    return flatten({"network": layers})


def _write_knowledge(knowledge: Knowledge) -> dict[str, np.ndarray]:
    catalogue, graph, aliases = knowledge.catalogue, knowledge.catalogue.graph, knowledge.aliases
    profiles, slices, labels = knowledge.profiles, knowledge.slices, knowledge.weak_labels
    fields: dict[str, Any] = {
        "catalogue": {"ids": catalogue.ids, "titles": catalogue.titles, "types": catalogue.types}
        | {"popularity": catalogue.popularity, "scale": catalogue.scale}
        | {"type_names": catalogue.type_names, "relation_names": catalogue.relation_names}
        | {"graph": {"neighbours": graph.neighbours, "relations": graph.relations, "degrees": graph.degrees}},
        "aliases": {"counts": aliases.counts, "mentions": aliases.mentions, "documents": aliases.documents}
        | {"entity_mentions": aliases.entity_mentions, "entity_documents": aliases.entity_documents}
        | {"seen": aliases.seen, "linked": aliases.linked}
        | {"names": {"keys": aliases.names.keys, "entities": aliases.names.entities}}
        | {"acronyms": {"keys": aliases.acronyms.keys, "entities": aliases.acronyms.entities}},
        "profiles": {"titles": profiles.titles, "abouts": profiles.glosses, "rarity": profiles.idf}
        | {"kinds": profiles.kinds, "hints": profiles.hints},
        "embeddings": knowledge.embeddings,
        "slices": {"names": slices.names, "members": slices.members},
        "weak_labels": {"documents": labels.documents, "mentions": labels.mentions}
        | {"sources": labels.sources, "spans": labels.spans},
    }
    tensors = {}
    for name, value in flatten({"knowledge": fields}).items():
        if isinstance(value, Ragged):
            # Narrow integers halve a large model, and with it the time to store a change.
            for part, numbers in ("sizes", value.sizes()), ("values", value.values):
                tensors[f"{name}.{part}"] = numbers.astype(np.min_scalar_type(numbers.max(initial=0)))
        else:
            tensors[name] = pack_strings(value) if isinstance(value, list) else value
    return tensors


def _read_knowledge(tensors: dict[str, np.ndarray]) -> Knowledge:
    def arrays(group: str, names: str) -> list[Any]:
        return [tensors[f"knowledge.{group}.{name}"] for name in names.split()]

    def strings(group: str, names: str) -> list[Any]:
        return [*map(unpack_strings, arrays(group, names))]

    def ragged(name: str) -> Ragged:
        sizes, values = arrays(name, "sizes values")
        return Ragged(bounds_of(sizes), values.astype(np.int32))

    ids, titles, type_names, relation_names = strings("catalogue", "ids titles type_names relation_names")
    types, (popularity, scale) = ragged("catalogue.types"), arrays("catalogue", "popularity scale")
    graph = Graph(ragged("catalogue.graph.neighbours"), *arrays("catalogue.graph", "relations degrees"))
    name_keys, acronym_keys = strings("aliases", "names.keys acronyms.keys")
    return Knowledge(
        Catalogue(ids, titles, types, popularity, graph, type_names, relation_names, scale),
        Aliases(
            Names(name_keys, ragged("aliases.names.entities")),
            Names(acronym_keys, ragged("aliases.acronyms.entities")),
            *arrays("aliases", "counts mentions documents entity_mentions entity_documents seen linked"),
        ),
        Profiles(
            ragged("profiles.titles"), ragged("profiles.abouts"), *arrays("profiles", "rarity kinds hints")
        ),
        tensors["knowledge.embeddings"],
        Slices(unpack_strings(tensors["knowledge.slices.names"]), ragged("slices.members")),
        WeakLabels(*strings("weak_labels", "documents mentions sources"), *arrays("weak_labels", "spans")),
    )
