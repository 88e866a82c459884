\echo Use "ALTER EXTENSION pgentity UPDATE" to load this file. \quit

CREATE OR REPLACE FUNCTION pgentity.load() RETURNS void LANGUAGE plpython3u STABLE AS $$
import os, sys
# Only pgentity's own files join the path: the engine's packages may be built for another Python.
sys.path.append(plpy.execute("SELECT pgentity.installation() AS path")[0]["path"])
# The server's OS user may not be able to write byte code beside the installed files.
sys.pycache_prefix = sys.pycache_prefix or os.path.abspath("pgentity/pgsql_tmp/bytecode")
# Under PYTHONDONTWRITEBYTECODE, that folder would stay empty and every connection would compile its imports.
sys.dont_write_bytecode = False
from pgentity_plpython.entry import run
GD["pgentity"] = run
$$;
