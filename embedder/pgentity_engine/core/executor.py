"""Runs the pieces of a job."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Executor:
    """This process, one piece after another. `RayExecutor` does the same on a cluster.

    So work and items must be fit to pickle, and work may have no effect but its result, its notices, and
    what it adds to the call's output.
    """

    #: The bytes that an index may take.
    room: float = math.inf

    def __init__(self, is_local: bool = True) -> None:
        #: Whether what is shared stays in this process.
        self.is_local = is_local

    def sharing(self, *values: object) -> AbstractContextManager[None]:
        """Within this, the values and their attributes do not change, so a node needs one copy of each."""
        return nullcontext()

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """The results in the order of the items."""
        return map(work, items)

    def in_turn(self, make: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Makes a large value of each item, and shares it until the next. Only work may look inside it."""
        return map(make, items)

    def slices(self, count: int, multiple: int = 1) -> list[slice]:
        """Cuts range(count), at multiples of a number, into enough slices to keep everyone busy."""
        return [slice(0, count)]
