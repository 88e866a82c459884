"""What runs inside a PostgreSQL backend: reads as the caller, calls the engine, and returns rows.

It runs on whichever Python PL/Python embeds, with the standard library only. Every new connection pays for
its imports. So types are imported under `TYPE_CHECKING`, and whatever brings in `re`, `enum` or `collections`
(json, socket, contextlib, functools, dataclasses) is imported only where it is used, if at all.
"""
