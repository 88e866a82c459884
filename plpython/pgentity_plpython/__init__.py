"""What runs inside a PostgreSQL backend: reads as the caller, calls the engine, and returns rows.

It runs on whichever Python PL/Python embeds, from 3.10 on, with the standard library only. Every new
connection pays for its imports, so it does without `dataclasses`, and imports `subprocess` only when needed.
"""
