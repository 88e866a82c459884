"""A table from names to entities, which finds its names in a text and can take in more."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from pgentity_engine.linking.catalogue.ragged import Ragged, number_pairs
from pgentity_engine.linking.text.words import Words


@dataclass
class Names:
    """Keys, each with the entities that it may mean, the likeliest first."""

    keys: list[str]
    entities: Ragged

    @cached_property
    def numbers(self) -> dict[str, int]:
        return dict(zip(self.keys, range(len(self.keys)), strict=True))

    def rows(self, key: str) -> range:
        """Where a key's entities lie in `entities.values`."""
        number = self.numbers.get(key)
        return range(0) if number is None else range(*self.entities.bounds[number : number + 2].tolist())

    def merged(self, keys: Sequence[str], entities: np.ndarray) -> "Merged":
        """The given pairs of key and entity, with all the rows that those keys had before.

        A name of nothing but dashes has no key, and is left out.
        """
        named = np.fromiter(map(bool, keys), bool, len(keys))
        keys = [*filter(None, keys)]
        fresh = sorted(set(keys).difference(self.numbers))
        numbers = self.numbers | dict(zip(fresh, count(len(self.keys)))) if fresh else self.numbers
        names = Names(self.keys + fresh, self.entities.grown(len(numbers)))
        # Building these again would take a second for a million keys.
        names.numbers = numbers
        if "_openings" in vars(self):
            names._openings = self._openings | _openings_of(fresh)
        given = np.fromiter(map(numbers.__getitem__, keys), np.int64, len(keys))
        touched = np.unique(given)
        held = names.entities.places(touched)
        owners = np.append(touched[held.owners()], given)
        entities = np.append(self.entities.values[held.values], entities[named])
        first, pairs = number_pairs(owners, entities)
        old, new = np.split(pairs, [len(held.values)])
        return Merged(names, owners[first], entities[first], held.values, old, named, new)

    @cached_property
    def _openings(self) -> set[str]:
        return _openings_of(self.keys)

    def matches(self, words: Words) -> Iterator[tuple[int, int, int]]:
        """Every occurrence of a key: its number, its first word and the word after its last."""
        numbers, openings, keys = self.numbers, self._openings, words.keys
        for first, run in enumerate(keys):
            last = first + 1
            while True:
                if run in numbers:
                    yield numbers[run], first, last
                if run not in openings or last == len(keys):
                    break
                run, last = f"{run} {keys[last]}", last + 1


def _openings_of(keys: Iterable[str]) -> set[str]:
    """The runs of words that a longer key begins with."""
    openings: set[str] = set()
    while keys := {key.rpartition(" ")[0] for key in keys if " " in key} - openings:
        openings |= keys
    return openings


class Merged(NamedTuple):
    """The rows of some keys, waiting to be put in order."""

    names: Names
    owners: np.ndarray
    entities: np.ndarray
    #: The table's rows that are among these, and the row here of each.
    held: np.ndarray
    old: np.ndarray
    #: The given pairs that have a key, and the row here of each.
    named: np.ndarray
    new: np.ndarray

    def before(self, column: np.ndarray) -> np.ndarray:
        """What each row had in a column of the table."""
        return np.bincount(self.old, column[self.held], len(self.owners))

    def added(self, amounts: np.ndarray) -> np.ndarray:
        """Each row's sum of the amounts that came with the given pairs."""
        return np.bincount(self.new, amounts[self.named], len(self.owners))

    def ranked(
        self, ranks: Sequence[np.ndarray], *columns: tuple[np.ndarray, np.ndarray]
    ) -> tuple[Names, list[np.ndarray]]:
        """Puts the highest first, by the first of `ranks` that differs, and splices them into the table."""
        order = np.lexsort((*(-rank for rank in reversed(ranks)), self.owners))
        table = self.names.entities
        moved = [(old, new[order]) for old, new in ((table.values, self.entities), *columns)]
        bounds, entities, *spliced = table.spliced(self.owners[order], *moved)
        self.names.entities = Ragged(bounds, entities)
        return self.names, spliced
