"""Measures the memory that imports take, which a new worker would only have to take again.

Jobs import as they go, and so does PyTorch, whose size depends on its build.
"""

import sys
import threading
from collections.abc import Callable
from typing import Any

from pgentity_engine.core.private import wrap_module_loading


class ImportMeter:
    def __init__(self, size: Callable[[], int]) -> None:
        #: How much `size` has grown during imports.
        self.total = 0
        self._size, self._measuring = size, threading.Lock()
        wrap_module_loading(self._measured_load)

    def _measured_load(self, load: Callable[..., Any], name: str, *others: Any) -> Any:
        # Each job asks for a module that is loaded, and an import within another is already being measured.
        if name in sys.modules or not self._measuring.acquire(blocking=False):
            return load(name, *others)
        try:
            before = self._size()
            module = load(name, *others)
            self.total += self._size() - before
            return module
        finally:
            self._measuring.release()
