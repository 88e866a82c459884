"""The engine: text features, embedders, pairing, ranking and linking. It knows nothing of PostgreSQL.

Backends import the modules that `pgentity.installation` lists, so those follow pgentity_plpython's rules.
"""

__version__ = "0.2.0"
