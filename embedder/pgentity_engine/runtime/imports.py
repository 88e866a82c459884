"""Measures the memory that imports take, which a new worker would only have to take again.

Jobs import as they go, and so does PyTorch, whose size depends on its build.
"""

import builtins
import sys
import threading
from collections.abc import Callable
from typing import Any


class ImportMeter:
    """Sees every import statement, for 0.4 µs each."""

    def __init__(self, size: Callable[[], int]) -> None:
        #: How much `size` has grown during imports.
        self.total = 0
        self._size, self._measuring = size, threading.Lock()
        self._import, builtins.__import__ = builtins.__import__, self._measured_import

    def _measured_import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        # A package that is loaded adds little of its own, and an import within another is being measured.
        if level or name in sys.modules or not self._measuring.acquire(blocking=False):
            return self._import(name, globals, locals, fromlist, level)
        try:
            before = self._size()
            module = self._import(name, globals, locals, fromlist, level)
            self.total += self._size() - before
            return module
        finally:
            self._measuring.release()
