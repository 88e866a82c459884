"""The stored form of every model: one safetensors file, with a JSON description among its tensors."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from pgentity_engine.protocol.errors import Error

_DESCRIPTION = "description.json"


@dataclass
class Stored:
    """Plain data only, so that opening a model can never run code."""

    description: dict[str, Any]
    tensors: dict[str, np.ndarray]
    #: Each kind of model counts its own formats.
    format: int

    def require_format(self, newest: int) -> None:
        """Every reader calls this first, with the last format that it knows."""
        if not 1 <= self.format <= newest:
            raise Error(
                f"the model has format {self.format}, which is newer than this pgentity", sqlstate="0A000"
            )

    def to_bytes(self) -> bytes:
        described = json.dumps({"format": self.format, "model": self.description}, sort_keys=True)
        tensors = {name: np.require(tensor, requirements="C") for name, tensor in self.tensors.items()}
        return save({**tensors, _DESCRIPTION: np.frombuffer(described.encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Stored":
        try:
            tensors = load(data)
            described = json.loads(tensors.pop(_DESCRIPTION).tobytes())
            version, description = int(described["format"]), described["model"]
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise Error(f"the stored model is damaged: {error}", "Train it again.", "XX001") from error
        return cls(description, tensors, version)


def flatten(parts: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Joins the names in nested dicts with dots. A layer of PyTorch's own stands for its weights."""
    flat = {}
    for name, part in parts.items():
        part = part.state_dict() if hasattr(part, "state_dict") else part
        flat.update(flatten(part, f"{prefix}{name}.") if isinstance(part, dict) else {prefix + name: part})
    return flat


def pack_strings(strings: list[str]) -> np.ndarray:
    """Strings as one tensor. PostgreSQL's text cannot hold the NUL that ends each."""
    return np.frombuffer("\0".join([*strings, ""]).encode(), np.uint8)


def unpack_strings(packed: np.ndarray) -> list[str]:
    return packed.tobytes().decode().split("\0")[:-1]
