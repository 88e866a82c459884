"""The stored form of every model: one safetensors file, with a JSON description among its tensors."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from pgentity_engine.errors import Error

FORMAT_VERSION = 1
_DESCRIPTION = "description.json"


@dataclass
class Stored:
    """Plain data only, so that opening a model can never run code."""

    description: dict[str, Any]
    tensors: dict[str, np.ndarray]

    def to_bytes(self) -> bytes:
        described = json.dumps({"format": FORMAT_VERSION, "model": self.description}, sort_keys=True)
        tensors = {name: np.require(tensor, requirements="C") for name, tensor in self.tensors.items()}
        return save({**tensors, _DESCRIPTION: np.frombuffer(described.encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Stored":
        try:
            tensors = load(data)
            described = json.loads(tensors.pop(_DESCRIPTION).tobytes())
            version, description = described["format"], described["model"]
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise Error(f"the stored model is damaged: {error}", "Train it again.", "XX001") from error
        if version != FORMAT_VERSION:
            raise Error(
                f"the model has format {version}, which is newer than this pgentity", sqlstate="0A000"
            )
        return cls(description, tensors)


def pack_strings(strings: list[str]) -> np.ndarray:
    """Strings as one tensor. PostgreSQL's text cannot hold the NUL that ends each."""
    return np.frombuffer("\0".join([*strings, ""]).encode(), np.uint8)


def unpack_strings(packed: np.ndarray) -> list[str]:
    return packed.tobytes().decode().split("\0")[:-1]
