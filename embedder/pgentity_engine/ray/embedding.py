"""Spreads embed_table: each task embeds a batch."""

from pgentity_engine.core.call import Call
from pgentity_engine.embedders import operations
from pgentity_engine.protocol.options import Distribution, parse_options
from pgentity_engine.protocol.requests import EmbedRequest
from pgentity_engine.ray import executor_for


def embed(call: Call[EmbedRequest]) -> bool:
    request = call.request
    distribute = parse_options(Distribution, request["options"]).distribute
    with executor_for(
        call, distribute, lambda: request["rows"], models=[request["digest"]], neural=True
    ) as executor:
        return operations.embed(call, executor)
