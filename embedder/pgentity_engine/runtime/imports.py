"""Measures the memory that imports take, which a new worker would only have to take again.

Jobs import as they go, and so does PyTorch, whose size depends on its build.
"""

import importlib
import sys
import threading
from collections.abc import Callable
from typing import Any


class ImportMeter:
    def __init__(self, size: Callable[[], int]) -> None:
        #: How much `size` has grown during imports.
        self.total = 0
        self._size, self._measuring = size, threading.Lock()
        # Python has no public hook for the end of an import. Every module that is loaded passes through this.
        bootstrap: Any = vars(importlib)["_bootstrap"]
        self._load, bootstrap._find_and_load = bootstrap._find_and_load, self._measured_load

    def _measured_load(self, name: str, *others: Any) -> Any:
        # Each job asks for a module that is loaded, and an import within another is already being measured.
        if name in sys.modules or not self._measuring.acquire(blocking=False):
            return self._load(name, *others)
        try:
            before = self._size()
            module = self._load(name, *others)
            self.total += self._size() - before
            return module
        finally:
            self._measuring.release()
