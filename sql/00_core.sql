-- The way from SQL into Python, and the cluster's settings. `pgentity install` joins the files of this
-- folder, in name order, into the extension's script.
--
-- A public function packs its arguments as JSON and calls pgentity.read or pgentity.write. Those lead, through
-- python_read and python_write, to pgentity_plpython/entry.py.
--
-- SQL functions have standard bodies, whose names are bound here and not by a caller's search_path.
-- Whatever reaches Python is PARALLEL UNSAFE, because PL/Python runs each query in a subtransaction.
\echo Use "CREATE EXTENSION pgentity CASCADE" to load this file. \quit

CREATE SCHEMA pgentity;
COMMENT ON SCHEMA pgentity IS 'pgentity''s catalogue, settings and internals';
GRANT USAGE ON SCHEMA pgentity TO PUBLIC;

-- Looked up on each connection, so that it is right on a replica and after pg_upgrade.
CREATE FUNCTION pgentity.installation() RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (SELECT setting || '/extension/pgentity' FROM pg_config() WHERE name = 'SHAREDIR');

CREATE FUNCTION pgentity.load() RETURNS void LANGUAGE plpython3u STABLE AS $$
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

-- The caller's search_path is put back only for statements on the caller's tables.
CREATE FUNCTION pgentity.python_read(function text, arguments jsonb, search_path text)
RETURNS TABLE (columns text[], error jsonb) LANGUAGE plpython3u STABLE ROWS 100 COST 10000
SET search_path = pg_catalog, pg_temp AS $$
if "pgentity" not in GD: plpy.execute("SELECT pgentity.load()")
return GD["pgentity"](function, arguments, search_path, writes=False)
$$;

CREATE FUNCTION pgentity.python_write(function text, arguments jsonb, search_path text)
RETURNS TABLE (columns text[], error jsonb) LANGUAGE plpython3u VOLATILE ROWS 1 COST 10000
SET search_path = pg_catalog, pg_temp AS $$
if "pgentity" not in GD: plpy.execute("SELECT pgentity.load()")
return GD["pgentity"](function, arguments, search_path, writes=True)
$$;

-- These three run a statement that plpython/ has left for them, and leave its rows there. Called from SQL,
-- they find none and do nothing. See sealed.py.
CREATE FUNCTION pgentity.sealed_read() RETURNS void
LANGUAGE plpython3u STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
import sys
if sealed := sys.modules.get("pgentity_plpython.sealed"): sealed.serve("sealed_read")
$$;

CREATE FUNCTION pgentity.sealed_write() RETURNS void
LANGUAGE plpython3u VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
import sys
if sealed := sys.modules.get("pgentity_plpython.sealed"): sealed.serve("sealed_write")
$$;

-- A custom plan holds its parameters, and any role may have plans printed.
CREATE FUNCTION pgentity.sealed_as_caller() RETURNS void
LANGUAGE plpython3u STABLE SET plan_cache_mode = force_generic_plan SET jit = off AS $$
import sys
if sealed := sys.modules.get("pgentity_plpython.sealed"): sealed.serve("sealed_as_caller")
$$;

CREATE FUNCTION pgentity.raise(error jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  message text := error ->> 'message';
  code text := error ->> 'sqlstate';
  hint text := coalesce(error ->> 'hint', error ->> 'detail');
BEGIN
  IF hint IS NULL THEN
    RAISE USING MESSAGE = message, ERRCODE = code;
  END IF;
  RAISE USING MESSAGE = message, ERRCODE = code, HINT = hint;
END
$$;

-- Calls a function of plpython/ that writes nothing. All of its queries see one snapshot.
CREATE FUNCTION pgentity.read(function text, arguments jsonb) RETURNS TABLE (columns text[])
LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT p.columns FROM pgentity.python_read(function, arguments, current_setting('search_path')) p
  WHERE CASE WHEN p.error IS NULL THEN true ELSE pgentity.raise(p.error) END;
END;

-- Calls one that writes, and returns the one value that it yields, if any.
CREATE FUNCTION pgentity.write(function text, arguments jsonb) RETURNS text
LANGUAGE sql VOLATILE
BEGIN ATOMIC
  SELECT max(p.columns[1]) FROM pgentity.python_write(function, arguments, current_setting('search_path')) p
  WHERE CASE WHEN p.error IS NULL THEN true ELSE pgentity.raise(p.error) END;
END;

-- True, or else an error. On its way into Python, a text costs ten times its size, so a long one is checked first.
-- Its callers have a generic plan, as the planner too would make many copies of the text.
CREATE FUNCTION pgentity.within_limit(argument text, value text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF octet_length(value) > 100000 THEN
    PERFORM FROM pgentity.read('limit_length', jsonb_build_object('argument', argument, 'length', length(value)));
  END IF;
  RETURN true;
END
$$;

-- A value as text that reads back the same under any settings.
CREATE FUNCTION pgentity.as_text(value anyelement) RETURNS text LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
SET DateStyle = ISO SET IntervalStyle = postgres SET TimeZone = 'UTC' SET extra_float_digits = 1
SET bytea_output = hex AS $$
BEGIN
  RETURN pg_catalog.format('%s', value);
END
$$;

CREATE FUNCTION pgentity.configure(name text, value text) RETURNS void LANGUAGE sql VOLATILE
BEGIN ATOMIC
  SELECT pgentity.write('configure', jsonb_build_object('name', name, 'value', value));
END;
COMMENT ON FUNCTION pgentity.configure(text, text) IS
  'Changes a setting for the whole cluster, at once. NULL restores the default. Superusers only.';

CREATE FUNCTION pgentity.configure(name text, value bigint) RETURNS void LANGUAGE sql VOLATILE
RETURN pgentity.configure(name, value::text);
COMMENT ON FUNCTION pgentity.configure(text, bigint) IS 'Changes a setting that is a number.';

CREATE FUNCTION pgentity.configure(name text, value text[]) RETURNS void LANGUAGE sql VOLATILE
RETURN pgentity.configure(name, to_jsonb(value)::text);
COMMENT ON FUNCTION pgentity.configure(text, text[]) IS 'Changes a setting that is a list.';

CREATE VIEW pgentity.settings AS
SELECT columns[1] AS name, columns[2]::jsonb AS value FROM pgentity.read('list_settings', '{}');
COMMENT ON VIEW pgentity.settings IS 'The settings of pgentity.configure, as they stand. Superusers only.';

CREATE VIEW pgentity.jobs AS
SELECT pid, database, pg_get_userbyid(role) AS role, function,
       CASE WHEN started_at IS NULL THEN 'queued' ELSE 'running' END AS state,
       to_timestamp(queued_at) AS queued_at, to_timestamp(started_at) AS started_at,
       activity, done, total, memory_mb
FROM pgentity.read('list_jobs', '{}'), jsonb_to_record(columns[1]::jsonb) AS job (
  pid int, database name, role oid, function text, queued_at float8, started_at float8,
  activity text, done bigint, total bigint, memory_mb int);
COMMENT ON VIEW pgentity.jobs IS 'The engine''s running and queued jobs, of the roles whose rights the caller has.';
