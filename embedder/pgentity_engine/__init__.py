"""The engine: text features, embedders, pairing, ranking and linking. It knows nothing of PostgreSQL.

Backends import this file and `protocol`, so those follow pgentity_plpython's rules.
"""

__version__ = "0.2.0"
