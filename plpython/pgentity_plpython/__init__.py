"""What runs inside a PostgreSQL backend: reads as the caller, calls the engine, and returns rows.

It runs on whichever Python PL/Python embeds, from 3.10 on, with the standard library only. Every new
connection pays for its imports, so `typing` is imported only under `TYPE_CHECKING`, and `dataclasses` never.
"""
