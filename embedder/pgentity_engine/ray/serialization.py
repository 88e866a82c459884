"""How values travel between the processes of a job: pickled, with arrays and shared values left out."""

import io
import pickle
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import ray


class Serialized(NamedTuple):
    data: bytes
    #: The memory of its arrays. Ray keeps one copy of these for all the processes of a node.
    buffers: list[np.ndarray]
    #: Ray must see the references that a value holds, to keep their objects alive.
    references: list[ray.ObjectRef]


class Made(NamedTuple):
    """Arrives as the result of a function, which is called where it is unpacked."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


class ObjectCache:
    """The shared values that a process has, by key. What is serialized only names them and their parts."""

    def __init__(self) -> None:
        self._parts: dict[str, dict[str, Any]] = {}

    def keys(self) -> list[str]:
        return list(self._parts)

    def add(self, key: str, value: object) -> None:
        parts = {
            name: part
            for name, part in getattr(value, "__dict__", {}).items()
            if isinstance(part, np.ndarray) or hasattr(part, "__dict__")
        }
        self._parts[key] = {"": value, **parts}

    def drop(self, key: str) -> None:
        del self._parts[key]

    def pack(self, value: object) -> Serialized:
        shared = {id(part): (key, name) for key, parts in self._parts.items() for name, part in parts.items()}
        file, buffers, references = io.BytesIO(), list[pickle.PickleBuffer](), []

        class Packer(pickle.Pickler):
            def persistent_id(self, part: Any) -> tuple[str, str] | int | None:
                if isinstance(part, ray.ObjectRef):
                    references.append(part)
                    return len(references) - 1
                return shared.get(id(part))

        Packer(file, 5, buffer_callback=buffers.append).dump(value)
        return Serialized(
            file.getvalue(), [np.frombuffer(part.raw(), np.uint8) for part in buffers], references
        )

    def unpack(self, packed: Serialized, copy: bool = True) -> Any:
        """Without a copy, its arrays must never be written to."""
        parts = self._parts

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, name: tuple[str, str] | int) -> Any:
                return packed.references[name] if isinstance(name, int) else parts[name[0]][name[1]]

        buffers = map(np.copy if copy else _as_writable, packed.buffers)
        return Unpacker(io.BytesIO(packed.data), buffers=buffers).load()


def _as_writable(array: np.ndarray) -> np.ndarray:
    """Ray marks its arrays as read-only. To a kernel that is another type, which would be compiled anew."""
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
