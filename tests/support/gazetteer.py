"""A small catalogue for the linking tests, and labelled texts about it."""

import json
import random

from pgentity_engine.core.job import Job
from pgentity_engine.protocol.settings import defaults

ENTITY_COLUMNS = "id text PRIMARY KEY, title text, description text, types text[], popularity float8"
LABEL_COLUMNS = "document_id int, start_pos int, length int, entity_id text"
ENTITIES = [
    ("paris_fr", "Paris", "capital city of France", ["city"], 2_100_000),
    ("paris_tx", "Paris", "city in Lamar County", ["city"], 25_000),
    ("reno_tx", "Reno", "town in Lamar County", ["city"], 3000),
    ("reno_nv", "Reno", "city in Washoe County", ["city"], 260_000),
    ("amarillo", "Amarillo", "city in Potter County", ["city"], 200_000),
    ("elko", "Elko", "city in Elko County", ["city"], 20_000),
    ("texas", "Texas", "state of the United States", ["state"], 29_000_000),
    ("nevada", "Nevada", "state of the United States", ["state"], 3_000_000),
    ("france", "France", "country in Europe", ["country"], 67_000_000),
    ("lyon", "Lyon", "city on the Rhône", ["city"], 500_000),
    ("saint_etienne", "Saint-Étienne", "city on the Furan", ["city"], 170_000),
    ("new_york", "New York", "city in the United States", ["city"], 8_000_000),
    ("york", "York", "city in England", ["city"], 200_000),
    ("reading", "Reading", "town in England", ["town"], 170_000),
    ("beijing", "Beijing", "capital city of China", ["city"], 20_000_000),
    ("learning", "Machine Learning", "field of study in artificial intelligence", ["field"], 100_000),
    ("art", "Art", "field of creative activity", ["field"], 100_000),
    ("jaguar", "Jaguar", "British maker of luxury cars", ["company"], 100_000),
    ("python", "Python (programming language)", None, ["software"], 100_000),
    ("snake", "Python (snake)", None, ["animal"], 100_000),
    ("curie", "Marie Curie", "physicist and chemist", ["person"], 100_000),
    ("wfp", "World Food Programme", "agency of the United Nations", None, 100_000),
    ("games_1976", "1976 Summer Olympics", "sports event", ["event"], 100_000),
    ("games_1984", "1984 Summer Olympics", "sports event", ["event"], 100_000),
    ('o\'brien "x", \\{}', "O'Brien & Sons", "company", ["company"], None),
]
ALIASES = [
    ("北京", "beijing", 1),
    ("the big apple", "new_york", 1),
    ("summer olympics", "games_1976", 1),
    ("summer olympics", "games_1984", 1),
]
RELATIONS = [
    *((town, "in", "france") for town in ("paris_fr", "lyon", "saint_etienne")),
    *((town, "in", "texas") for town in ("paris_tx", "reno_tx", "amarillo")),
    *((town, "in", "nevada") for town in ("reno_nv", "elko")),
]

_HABITS = {
    "paris_tx": ["The rodeo in {} drew many cowboys.", "Ranchers sold their cattle at the {} fair."],
    "paris_fr": [
        "The fashion show in {} drew many designers.",
        "Painters filled the cafes of {} that spring.",
    ],
    "lyon": ["The chef opened a restaurant in {}."],
}


def load(db):
    db.table("entities", ENTITY_COLUMNS, ENTITIES)
    db.table("aliases", "alias text, entity_id text, count int", ALIASES)
    db.table("relations", "subject text, relation text, object text", RELATIONS)


def new_job(**arguments):
    return Job(defaults() | {"threads": 1}, **arguments)


def columns(names, rows, order=None):
    rows = random.Random(order).sample(rows, len(rows)) if order else rows
    spelled = [
        [
            value if value is None else json.dumps(value) if isinstance(value, list) else str(value)
            for value in row
        ]
        for row in rows
    ]
    return {name: [row[at] for row in spelled] for at, name in enumerate(names.split())}


def tables(documents=(), mentions=(), order=None):
    """As the engine is given them."""
    return {
        "entities": columns("id title description types popularity", ENTITIES, order),
        "aliases": columns("alias entity_id count", ALIASES, order),
        "relations": columns("subject relation object", RELATIONS, order),
        "documents": columns("id text", documents, order),
        "mentions": columns("document_id start_pos length entity_id", mentions, order),
    }


def labelled(count, seed):
    """Documents and mentions in which only the sentence tells one Paris from the other."""
    draw, documents, mentions = random.Random(seed), [], []
    titles = {entity[0]: entity[1] for entity in ENTITIES}
    for number in range(count):
        entity = draw.choice(list(_HABITS))
        frame = f"Report {draw.randrange(1000)}: {draw.choice(_HABITS[entity])}"
        documents.append((number, frame.format(titles[entity])))
        mentions.append((number, frame.index("{}") + 1, len(titles[entity]), entity))
    return documents, mentions
