\echo Use "ALTER EXTENSION pgentity UPDATE" to load this file. \quit

DROP EVENT TRIGGER pgentity_rewrite;
DROP EVENT TRIGGER pgentity_drop;
DROP EVENT TRIGGER pgentity_rename;
DROP FUNCTION pgentity.log_alteration, pgentity.bound_backlog;

-- Functions, views and the store's new tables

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

CREATE FUNCTION pgentity.within_limit(argument text, value text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF octet_length(value) > 100000 THEN
    PERFORM FROM pgentity.read('limit_length', jsonb_build_object('argument', argument, 'length', length(value)));
  END IF;
  RETURN true;
END
$$;

CREATE FUNCTION pgentity.as_text(value anyelement) RETURNS text LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
SET DateStyle = ISO SET IntervalStyle = postgres SET TimeZone = 'UTC' SET extra_float_digits = 1
SET bytea_output = hex AS $$
BEGIN
  RETURN pg_catalog.format('%s', value);
END
$$;

CREATE TABLE pgentity.stored_model (
  name text,
  version int,
  kind text NOT NULL,
  format int NOT NULL,
  digest text NOT NULL,
  summary jsonb NOT NULL,
  trained_at timestamptz NOT NULL,
  PRIMARY KEY (name, version)
);

CREATE TABLE pgentity.stored_chunk (
  name text,
  version int,
  position int,
  blob uuid NOT NULL,
  size int NOT NULL,
  hash bytea NOT NULL,
  PRIMARY KEY (name, version, position)
);

CREATE TABLE pgentity.stored_piece (blob uuid, position int, data bytea NOT NULL, PRIMARY KEY (blob, position));

ALTER TABLE pgentity.stored_piece ALTER data SET STORAGE PLAIN, ALTER data SET STATISTICS 0;

ALTER TABLE pgentity.stored_model ALTER summary SET STORAGE MAIN, ALTER summary SET STATISTICS 0;

CREATE FUNCTION pgentity.write_blob(blob uuid, data bytea) RETURNS void LANGUAGE sql VOLATILE
BEGIN ATOMIC
  INSERT INTO pgentity.stored_piece
  SELECT blob, start, substr(data, start, 8000) FROM generate_series(1, length(data), 8000) start;
END;

CREATE FUNCTION pgentity.read_blob(blob uuid) RETURNS bytea LANGUAGE sql STABLE SET row_security = on
RETURN (SELECT string_agg(p.data, '' ORDER BY p.position) FROM pgentity.stored_piece p WHERE p.blob = read_blob.blob);

CREATE TABLE pgentity.stored_choice (
  name text PRIMARY KEY,
  version int NOT NULL,
  pinned boolean NOT NULL,
  issued int NOT NULL
);

CREATE OR REPLACE FUNCTION pgentity.delete_parts() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  WITH chunks AS (DELETE FROM pgentity.stored_chunk WHERE (name, version) = (OLD.name, OLD.version) RETURNING blob),
       deltas AS (DELETE FROM pgentity.stored_delta WHERE (name, version) = (OLD.name, OLD.version) RETURNING blob)
  DELETE FROM pgentity.stored_piece WHERE blob = ANY (ARRAY(TABLE chunks UNION ALL TABLE deltas));
  DELETE FROM pgentity.stored_choice WHERE (name, version) = (OLD.name, OLD.version);
  RETURN NULL;
END
$$;

CREATE TRIGGER delete_parts AFTER DELETE ON pgentity.stored_model
FOR EACH ROW EXECUTE FUNCTION pgentity.delete_parts();

CREATE OR REPLACE FUNCTION pgentity.may_use_model(name text) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM pg_class WHERE oid = pgentity.model_guard(name) AND (pg_has_role(relowner, 'USAGE') OR EXISTS (
      SELECT FROM aclexplode(relacl)
      WHERE privilege_type = 'SELECT' AND (grantee = 0 OR pg_has_role(grantee, 'USAGE')))));
END
$$;

CREATE OR REPLACE VIEW pgentity.own_model WITH (security_barrier, check_option = local) AS
SELECT name, version, kind, format, digest, summary FROM pgentity.stored_model WHERE pgentity.owns_model(name);

CREATE OR REPLACE VIEW pgentity.own_choice WITH (security_barrier, check_option = local) AS
SELECT name, version, pinned, issued FROM pgentity.stored_choice WHERE pgentity.owns_model(name);

CREATE OR REPLACE VIEW pgentity.usable_chunk WITH (security_barrier) AS
SELECT name, version, position,
       (SELECT string_agg(p.data, '' ORDER BY p.position) FROM pgentity.stored_piece p WHERE p.blob = c.blob) AS data
FROM pgentity.stored_chunk c JOIN pgentity.stored_model USING (name, version)
WHERE pgentity.may_use_model(name) AND kind <> 'block_index';

CREATE OR REPLACE VIEW pgentity.usable_model WITH (security_barrier) AS
SELECT m.name, m.version, m.kind, m.digest, m.summary, m.version = h.version AS in_use,
       m.digest = (SELECT encode(sha256(string_agg(c.hash, '' ORDER BY c.position)), 'hex')
                   FROM pgentity.stored_chunk c WHERE (c.name, c.version) = (m.name, m.version)) AS whole
FROM pgentity.stored_model m JOIN pgentity.stored_choice h USING (name) WHERE pgentity.may_use_model(m.name);

CREATE OR REPLACE VIEW pgentity.model_versions WITH (security_barrier) AS
SELECT m.name, m.kind, m.version,
       (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = pgentity.model_guard(m.name)) AS owner,
       (SELECT sum(c.size) FROM pgentity.stored_chunk c WHERE (c.name, c.version) = (m.name, m.version)) AS bytes,
       m.trained_at, m.summary, m.version = h.version AND h.pinned AS pinned, m.version = h.version AS in_use
FROM pgentity.stored_model m JOIN pgentity.stored_choice h USING (name) WHERE pgentity.may_use_model(m.name);

CREATE OR REPLACE VIEW pgentity.stored_vectors WITH (security_barrier) AS
SELECT c.relation::regclass AS relation, c.column_name::text AS column_name, h.name AS model, used.kind,
       made.version, h.version AS version_in_use, made.version IS DISTINCT FROM coalesce(h.version, 0) AS out_of_date,
       has_column_privilege(c.relation, c.number, 'SELECT') AND has_schema_privilege(t.relnamespace, 'USAGE')
         AND NOT pg_is_other_temp_schema(t.relnamespace) AS readable
FROM pgentity.marked_column c JOIN pg_class t ON t.oid = c.relation
LEFT JOIN pgentity.stored_choice h ON pgentity.name_key(h.name) = c.name_key AND pgentity.model_guard(h.name) IS NOT NULL
LEFT JOIN pgentity.stored_model used ON (used.name, used.version) = (h.name, h.version)
LEFT JOIN LATERAL (
  SELECT m.version FROM pgentity.stored_model m WHERE m.name = h.name AND pgentity.fingerprint(m.digest) = c.fingerprint
  ORDER BY m.version = h.version DESC, m.version DESC LIMIT 1) made ON true
WHERE h.name IS NULL OR pgentity.may_use_model(h.name);

CREATE OR REPLACE FUNCTION pgentity.claim_model() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  guard text := pgentity.guard_name(NEW.name);
  grantee text;
BEGIN
  -- Two transactions that claim one name take turns.
  PERFORM pg_advisory_xact_lock(hashtext('pgentity.model'), hashtext(NEW.name));
  -- One whose snapshot misses the other's work fails here, before it trains.
  PERFORM FROM pgentity.stored_choice WHERE name = NEW.name FOR KEY SHARE;
  BEGIN
    EXECUTE format('CREATE MATERIALIZED VIEW %s AS SELECT WITH NO DATA', guard);
  EXCEPTION WHEN duplicate_table THEN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = guard::regclass) THEN
      RAISE serialization_failure USING MESSAGE = format('model "%s" is newer than this transaction', NEW.name);
    END IF;
    RETURN NEW;
  END;
  -- Rows with no guard, as a logical subscriber gets them, must not pass to the next owner of the name.
  DELETE FROM pgentity.stored_model WHERE name = NEW.name;
  EXECUTE format('ALTER MATERIALIZED VIEW %s DEPENDS ON EXTENSION pgentity', guard);
  EXECUTE format('COMMENT ON MATERIALIZED VIEW %s IS %L', guard, 'Access to the model ' || NEW.name);
  FOR grantee IN
    SELECT DISTINCT coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC')
    FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = guard::regclass AND a.grantee <> c.relowner
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %s', guard, grantee);  -- Undoes ALTER DEFAULT PRIVILEGES.
  END LOOP;
  EXECUTE format('ALTER MATERIALIZED VIEW %s OWNER TO %I', guard, NEW.claimant);
  RETURN NEW;
END
$$;

CREATE FUNCTION pgentity.forget_models() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  guard text;
BEGIN
  FOR guard IN
    SELECT object_identity FROM pg_event_trigger_dropped_objects()
    WHERE object_type = 'materialized view' AND starts_with(object_identity, 'pgentity.guard_')
  LOOP
    PERFORM pgentity.drop_triggers(right(guard, 32), kept => '{}', patience => '10 s');
    DELETE FROM pgentity.followed_table WHERE tag = right(guard, 32);
    DELETE FROM pgentity.change_log WHERE tag = right(guard, 32);
    DELETE FROM pgentity.stored_model WHERE pgentity.guard_name(name) = guard;
  END LOOP;
END
$$;

CREATE EVENT TRIGGER pgentity_forget_models ON sql_drop WHEN TAG IN ('DROP OWNED', 'DROP MATERIALIZED VIEW')
EXECUTE FUNCTION pgentity.forget_models();

ALTER EVENT TRIGGER pgentity_forget_models ENABLE ALWAYS;

CREATE OR REPLACE FUNCTION link_entities(
  input text, linker text DEFAULT NULL, min_score float8 DEFAULT NULL, top int DEFAULT 1)
RETURNS TABLE (mention text, start_pos int, length int, entity_id text, title text, score float8, rank int)
LANGUAGE sql STABLE SET plan_cache_mode = force_generic_plan
BEGIN ATOMIC
  SELECT l.mention, l.start_pos, l.length, l.entity_id, l.title, l.score, l.rank
  FROM pgentity.links('link_entities', jsonb_build_object(
    'text', input, 'linker', linker, 'min_score', min_score, 'top', top)) l
  WHERE pgentity.within_limit('input', input);
END;

CREATE OR REPLACE FUNCTION embed(input text[], embedder text) RETURNS vector LANGUAGE sql STABLE STRICT COST 10000
SET plan_cache_mode = force_generic_plan
RETURN (SELECT columns[1]::real[]::vector
        FROM pgentity.read('embed', jsonb_build_object('values', input, 'embedder', embedder))
        WHERE pgentity.within_limit('input', array_to_string(input, '')));

CREATE OR REPLACE FUNCTION embed(input text, embedder text) RETURNS vector LANGUAGE sql STABLE STRICT COST 10000
SET plan_cache_mode = force_generic_plan
RETURN embed(ARRAY[input], embedder);

CREATE FUNCTION pgentity.keep_row() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
  writing CONSTANT jsonb := current_setting('pgentity.embedding');
  written jsonb;
BEGIN
  -- Any role can make that setting, so it must not hide a change to any other kind of column.
  IF NOT writing -> 'tables' ? TG_RELID::text OR 2 > (
    SELECT count(*) FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = TG_RELID AND (attname = (writing ->> 'vector')::name AND typname = 'vector'
      OR attname = (writing ->> 'stamp')::name AND typname = 'bytea' AND right(attname, 6) = '_stamp'))
  THEN
    RETURN NEW;
  END IF;
  EXECUTE format('SELECT jsonb_build_object(%1$L, ($1).%1$I, %2$L, ($1).%2$I)',
                 writing ->> 'vector', writing ->> 'stamp') INTO written USING NEW;
  RETURN jsonb_populate_record(OLD, written);
END
$$;

CREATE TABLE pgentity.stored_delta (
  name text,
  version int,
  position int,
  blob uuid NOT NULL,  -- The engine caches a delta by that of its last part.
  keys_so_far bigint NOT NULL,
  PRIMARY KEY (name, version, position)
);

CREATE OR REPLACE FUNCTION block_lookup(index_name text, record text, k int DEFAULT 10, min_score float8 DEFAULT NULL)
RETURNS TABLE (id text, score float8, rank int) LANGUAGE sql STABLE ROWS 10
SET plan_cache_mode = force_generic_plan
BEGIN ATOMIC
  SELECT right_id, score, rank FROM pgentity.pairs('block_lookup', jsonb_build_object(
    'index_name', index_name, 'record', record, 'is_json', false, 'k', k, 'min_score', min_score))
  WHERE pgentity.within_limit('record', record);
END;

CREATE OR REPLACE FUNCTION block_lookup(index_name text, record jsonb, k int DEFAULT 10, min_score float8 DEFAULT NULL)
RETURNS TABLE (id text, score float8, rank int) LANGUAGE sql STABLE ROWS 10
SET plan_cache_mode = force_generic_plan
BEGIN ATOMIC
  SELECT right_id, score, rank FROM pgentity.pairs('block_lookup', jsonb_build_object(
    'index_name', index_name, 'record', record::text, 'is_json', true, 'k', k, 'min_score', min_score))
  WHERE pgentity.within_limit('record', record::text);
END;

CREATE OR REPLACE FUNCTION embed_mentions(input text, linker text DEFAULT NULL, min_score float8 DEFAULT NULL)
RETURNS TABLE (mention text, start_pos int, length int, entity_id text, score float8, embedding vector, version int)
LANGUAGE sql STABLE SET plan_cache_mode = force_generic_plan
BEGIN ATOMIC
  SELECT m.mention, m.start_pos, m.length, m.entity_id, m.score, m.embedding, m.version
  FROM pgentity.mention_vectors(jsonb_build_object('text', input, 'linker', linker, 'min_score', min_score)) m
  WHERE pgentity.within_limit('input', input);
END;

CREATE TABLE pgentity.change_log (
  tag text COLLATE "C",
  relation oid,
  batch uuid DEFAULT gen_random_uuid(),
  keys text[],
  PRIMARY KEY (tag, relation, batch)
);

ALTER TABLE pgentity.change_log ALTER keys SET STORAGE MAIN, ALTER keys SET STATISTICS 0;

CREATE TABLE pgentity.followed_table (
  tag text COLLATE "C",
  relation oid,
  placement jsonb NOT NULL,
  state jsonb NOT NULL,
  PRIMARY KEY (tag, relation)
);

CREATE FUNCTION pgentity.family(root oid) RETURNS TABLE (relation oid, parent oid) LANGUAGE sql STABLE
BEGIN ATOMIC
  WITH RECURSIVE family (relation, parent) AS (
    SELECT root, NULL::oid UNION SELECT inhrelid, inhparent FROM pg_inherits JOIN family ON inhparent = relation)
  TABLE family;
END;

CREATE FUNCTION pgentity.table_state(index_tag text, relation oid, placement jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
SET jit = off AS $$
DECLARE
  state jsonb;
  own_types oid[];
BEGIN
  SELECT jsonb_build_object(
           'columns', jsonb_object_agg(attname, concat_ws(
             ' ', attnum, CASE atttypid WHEN 'varchar'::regtype THEN 'text'::regtype::oid ELSE atttypid END,
             (SELECT d.oid FROM pg_attrdef d WHERE attgenerated <> '' AND (adrelid, adnum) = (attrelid, attnum)))),
           'declared', jsonb_object_agg(attname, concat(a.xmin, a.ctid)),
           'file', (SELECT relfilenode FROM pg_class WHERE oid = relation),
           'parents', (SELECT string_agg(concat(inhparent, ':', i.xmin), ' ' ORDER BY inhseqno)
                       FROM pg_inherits i WHERE inhrelid = relation))
         || (SELECT jsonb_build_object(
               'triggers', string_agg(concat(right(tgname, -42), ':', tgenabled), ' ' ORDER BY tgname),
               'placed', string_agg(concat(t.oid, ':', t.xmin), ' ' ORDER BY tgname))
             FROM pg_trigger t WHERE tgrelid = relation AND starts_with(tgname, 'pgentity_' || index_tag)),
         array_agg(atttypid) FILTER (WHERE atttypid >= 16384::oid)  -- Lower numbers are PostgreSQL's own.
  INTO state, own_types
  FROM pg_attribute a WHERE attrelid = relation AND (placement -> 'watched' ? attname::text OR attgenerated = 'v');
  IF own_types IS NULL THEN
    RETURN state;
  END IF;
  RETURN state || jsonb_build_object('types', (
    WITH RECURSIVE used (type) AS (
      SELECT unnest(own_types) UNION
      SELECT part FROM used JOIN pg_type t ON t.oid = type, LATERAL (
        VALUES (typbasetype), (typelem) UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
        UNION ALL SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid
        UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid) parts (part)
      WHERE part >= 16384::oid)
    SELECT coalesce(jsonb_object_agg(id, meaning), '{}') FROM used, LATERAL (
      SELECT oid, enumlabel::text FROM pg_enum WHERE enumtypid = type UNION ALL
      SELECT t.oid, string_agg(concat(attnum, ':', atttypid), ' ' ORDER BY attnum)
      FROM pg_type t JOIN pg_attribute ON attrelid = typrelid WHERE t.oid = type GROUP BY t.oid) facts (id, meaning)));
END
$$;

CREATE FUNCTION pgentity.still_holds(recorded jsonb, state jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN state @> (recorded - 'file') OR state @> (recorded - 'declared');

CREATE FUNCTION pgentity.log_keys(index_tag text, relation oid, keys text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  batches CONSTANT int := pg_column_size(keys) / 1800 + 1;
BEGIN
  IF batches > 1 THEN
    INSERT INTO pgentity.change_log (tag, relation, keys)
    SELECT index_tag, relation, array_agg(key) FROM unnest(keys) WITH ORDINALITY k (key, n) GROUP BY n % batches;
  ELSIF keys IS DISTINCT FROM '{}' THEN
    INSERT INTO pgentity.change_log (tag, relation, keys) VALUES (index_tag, relation, keys);
  END IF;
END
$$;

CREATE FUNCTION pgentity.bound_backlog(index_tag text, written oid, backlog int) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  held tid[];
  size bigint;
BEGIN
  SELECT sum(coalesce(cardinality(keys), 1)) INTO size
  FROM pgentity.change_log WHERE (tag, relation) = (index_tag, written);
  IF size > backlog THEN
    SELECT array_agg(ctid), sum(coalesce(cardinality(keys), 1)) INTO held, size FROM (
      SELECT ctid, keys FROM pgentity.change_log WHERE (tag, relation) = (index_tag, written)
      FOR UPDATE SKIP LOCKED) free;
  END IF;
  IF size > backlog THEN
    DELETE FROM pgentity.change_log WHERE ctid = ANY (held);
    PERFORM pgentity.log_keys(index_tag, written, NULL);
  END IF;
EXCEPTION WHEN serialization_failure THEN
  NULL;  -- Another transaction has cut the backlog since this one began.
END
$$;

CREATE OR REPLACE FUNCTION pgentity.log_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD'
SET IntervalStyle = iso_8601 SET extra_float_digits = 1 SET bytea_output = hex SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  backlog CONSTANT int := 50000;
  index_tag CONSTANT text := split_part(TG_NAME, '_', 2);
  key_columns CONSTANT text[] := TG_ARGV[0];
  watched CONSTANT text[] := TG_ARGV[1];
  old_rows CONSTANT text := CASE TG_LEVEL WHEN 'ROW' THEN '(SELECT ($1).*)' ELSE 'before' END;
  new_rows CONSTANT text := CASE TG_LEVEL WHEN 'ROW' THEN '(SELECT ($2).*)' ELSE 'after' END;
  readable boolean;
  name text;
  listed text;
  key_text text;
  same text;
  query text;
  keys text[];
BEGIN
  IF to_regclass(format('pgentity.%I', 'guard_' || index_tag)) IS NULL THEN
    RETURN NULL;  -- The index has gone.
  END IF;
  -- The second look-up sees a rename that a transaction's snapshot does not.
  SELECT TG_OP <> 'TRUNCATE' AND count(*) = cardinality(watched) AND key_columns <@ watched INTO readable
  FROM pg_attribute WHERE attrelid = TG_RELID AND attname = ANY (watched::name[])
    AND (current_setting('transaction_isolation') = 'read committed'
         OR attname = (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3]);
  -- In a trigger that lacks its transition tables, a user's temporary view of that name would stand in.
  IF readable AND to_regclass('pg_temp.before') IS NULL AND to_regclass('pg_temp.after') IS NULL THEN
    FOREACH name IN ARRAY key_columns LOOP
      name := replace(quote_ident(name), '%', '%%');
      listed := concat_ws(', ', listed, '%1$s.' || name);
      key_text := concat_ws(', ', key_text, 'format(''%%s'', %1$s.' || name || ') COLLATE "C"');
    END LOOP;
    -- A template, to be filled with the name of a row.
    key_text := 'CASE WHEN num_nulls(' || listed || ') = 0 THEN '
      || CASE cardinality(key_columns) WHEN 1 THEN key_text ELSE 'ARRAY[' || key_text || ']::text' END || ' END';
    IF TG_OP <> 'UPDATE' THEN
      query := format('SELECT %s FROM %s t', format(key_text, 't'),
                      CASE TG_OP WHEN 'INSERT' THEN new_rows ELSE old_rows END);
    ELSE
      listed := NULL;
      FOREACH name IN ARRAY watched LOOP
        listed := concat_ws(', ', listed, '%1$s.' || replace(quote_ident(name), '%', '%%'));
      END LOOP;
      -- Values are compared as they are stored. One that has kept its place in TOAST is not even fetched.
      same := format('record_image_eq(ROW(%s), ROW(%s))', format(listed, 'o'), format(listed, 'n'));
      IF current_setting('server_version_num')::int >= 170000 AND (
        SELECT relhassubclass OR pg_relation_size(reltoastrelid) > 0 FROM pg_class WHERE oid = TG_RELID
      ) THEN
        SELECT string_agg(format('(pg_column_toast_chunk_id(o.%1$I) = pg_column_toast_chunk_id(n.%1$I)
                                   OR record_image_eq(ROW(o.%1$I), ROW(n.%1$I)))', it), ' AND ')
        INTO same FROM unnest(watched) it;
      END IF;
      IF TG_LEVEL = 'STATEMENT' THEN
        PERFORM FROM after OFFSET 1 LIMIT 1;
      END IF;
      -- One row needs no join, which takes longer to plan than all the rest.
      query := format(CASE WHEN TG_LEVEL = 'STATEMENT' AND FOUND
        THEN 'SELECT coalesce(%1$s, %2$s) FROM %3$s o FULL JOIN %4$s n ON %1$s = %2$s WHERE (%5$s) IS NOT TRUE'
        ELSE 'SELECT unnest(array_remove(ARRAY[%1$s], %2$s) || %2$s) FROM %3$s o, %4$s n WHERE (%5$s) IS NOT TRUE' END,
        format(key_text, 'o'), format(key_text, 'n'), old_rows, new_rows, same);
    END IF;
    EXECUTE format('SELECT ARRAY(%s LIMIT %s)', query, backlog + 1) INTO keys USING OLD, NEW;
  END IF;
  IF keys IS DISTINCT FROM '{}' THEN
    PERFORM pgentity.log_keys(index_tag, TG_RELID, CASE WHEN cardinality(keys) <= backlog THEN keys END);
  END IF;
  IF pg_trigger_depth() = 1 THEN
    name := set_config('pgentity.first_' || index_tag, '', true)
         || set_config('pgentity.last_' || index_tag, '', true);
  END IF;
  -- The backlog is counted about once in 1,000 keys. A sequence would upset lastval(), and random() setseed().
  -- SERIALIZABLE writers who read the log would abort each other.
  IF uuid_hash(gen_random_uuid()) & 1023 < coalesce(cardinality(keys), 1)
     AND current_setting('transaction_isolation') <> 'serializable' THEN
    PERFORM pgentity.bound_backlog(index_tag, TG_RELID, backlog);
  END IF;
  RETURN NULL;
END
$$;

CREATE FUNCTION pgentity.lock_gently(relations oid[], mode text, patience interval) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0
SET deadlock_timeout = '20ms' AS $$  -- By then, autovacuum gives way.
DECLARE
  started CONSTANT timestamptz := clock_timestamp();
  moment_ends timestamptz;
  relation regclass;
BEGIN
  LOOP
    -- Longer each time, to outlast busy users, and yet too short for one of them to see a deadlock.
    moment_ends := clock_timestamp() + least('100 ms' + (clock_timestamp() - started) / 30, '700 ms');
    BEGIN
      FOR relation IN SELECT oid FROM pg_class WHERE oid = ANY (relations) ORDER BY array_position(relations, oid) LOOP
        PERFORM set_config(
          'lock_timeout', greatest(1, 1000 * extract(epoch FROM moment_ends - clock_timestamp()))::int::text, true);
        EXECUTE format('LOCK TABLE ONLY %s IN %s MODE', relation, mode);
      END LOOP;
      RETURN true;
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
      EXIT WHEN clock_timestamp() - started > patience;
    END;
    PERFORM pg_sleep_for(3 * least('100 ms' + (clock_timestamp() - started) / 30, '700 ms'));
  END LOOP;
  RETURN false;
END
$$;

CREATE FUNCTION pgentity.note_row(index_tag text, address tid) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  first CONSTANT text := 'pgentity.first_' || index_tag;
  last CONSTANT text := 'pgentity.last_' || index_tag;
  page_end CONSTANT tid := split_part(address::text, ',', 1) || ',65535)';
BEGIN
  RETURN set_config(first, least(nullif(current_setting(first, true), '')::tid, address)::text, true)
      || set_config(last, greatest(nullif(current_setting(last, true), '')::tid, page_end)::text, true) IS NULL;
END
$$;

CREATE FUNCTION pgentity.place_triggers(index_tag text, relation regclass, placement jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  by_row CONSTANT boolean := placement -> 'by_row';
  has_rows CONSTANT boolean := (SELECT relkind = 'r' FROM pg_class WHERE oid = relation);
  -- It is always false. Unlike a trigger, its condition runs as soon as the row is written.
  noting CONSTANT text := format(
    $when$CASE WHEN NEW.ctid BETWEEN nullif(current_setting('pgentity.first_%1$s', true), '')::tid
                                 AND nullif(current_setting('pgentity.last_%1$s', true), '')::tid
               THEN false ELSE pgentity.note_row(%1$L, NEW.ctid) END$when$, index_tag);
  wanted record;
BEGIN
  -- Logical replication fires only row triggers, and a statement fires only those of the table that it names.
  FOR wanted IN SELECT quote_ident(concat('pgentity_', index_tag, '_', suffix)) AS name, * FROM (VALUES
    ('insert', NOT by_row, 'INSERT', 'REFERENCING NEW TABLE AS after', 'ALWAYS'),
    ('update', NOT by_row, 'UPDATE', 'REFERENCING OLD TABLE AS before NEW TABLE AS after', 'ALWAYS'),
    ('delete', NOT by_row, 'DELETE', 'REFERENCING OLD TABLE AS before', 'ALWAYS'),
    ('truncate', true, 'TRUNCATE', '', 'ALWAYS'),
    ('replica', has_rows, 'INSERT OR UPDATE OR DELETE', 'FOR EACH ROW',
     CASE WHEN by_row THEN 'ALWAYS' ELSE 'REPLICA' END),
    ('note', has_rows, 'INSERT OR UPDATE', format('FOR EACH ROW WHEN (%s)', noting), 'ALWAYS')
  ) triggers (suffix, needed, events, clause, enabled) WHERE needed
  LOOP
    EXECUTE format(
      'CREATE OR REPLACE TRIGGER %1$s AFTER %3$s ON %2$s %4$s EXECUTE FUNCTION pgentity.log_change(%6$L, %7$L);
       ALTER TABLE ONLY %2$s ENABLE %5$s TRIGGER %1$s;
       ALTER TRIGGER %1$s ON %2$s DEPENDS ON EXTENSION pgentity',
      wanted.name, relation, wanted.events, wanted.clause, wanted.enabled,
      ARRAY(SELECT jsonb_array_elements_text(placement -> 'key')),
      ARRAY(SELECT jsonb_array_elements_text(placement -> 'watched')));
  END LOOP;
END
$$;

CREATE FUNCTION pgentity.drop_triggers(index_tag text, kept oid[], patience interval) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  prefix CONSTANT text := 'pgentity_' || index_tag;
  -- Whoever claims a free name must not get to lock the tables of others.
  relations CONSTANT oid[] := ARRAY(
    SELECT oid FROM pg_class
    WHERE oid IN (SELECT tgrelid FROM pg_trigger WHERE starts_with(tgname, prefix))
      AND oid <> ALL (kept) AND relpersistence <> 't'
      AND (pg_has_role(session_user, relowner, 'MEMBER')
           OR oid IN (SELECT relation FROM pgentity.followed_table WHERE tag = index_tag))
    ORDER BY relispartition, oid);
  placed text;
BEGIN
  IF pgentity.lock_gently(relations, 'ACCESS EXCLUSIVE', patience) THEN
    FOR placed IN
      SELECT format('%I ON %s', tgname, tgrelid::regclass) FROM pg_trigger
      WHERE tgrelid = ANY (relations) AND starts_with(tgname, prefix) AND tgparentid = 0
    LOOP
      EXECUTE 'DROP TRIGGER ' || placed;
    END LOOP;
  ELSIF kept = '{}' THEN
    RAISE WARNING 'a dropped block index has left its triggers on %, which is in use', relations[1]::regclass
    USING HINT = 'They do nothing. To remove them, call drop_model with the name of that index again.';
  END IF;
END
$$;

CREATE FUNCTION pgentity.record_restored(relations oid[]) RETURNS void LANGUAGE sql VOLATILE
BEGIN ATOMIC
  UPDATE pgentity.followed_table SET state = pgentity.table_state(tag, relation, placement)
  WHERE relation = ANY (relations)
    AND CASE WHEN NOT state ? 'placed' THEN pgentity.table_state(tag, relation, placement) @> state END;
END;

CREATE FUNCTION pgentity.follow_ddl() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  placed text;
BEGIN
  PERFORM pgentity.record_restored(ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands()));
  -- PostgreSQL refuses a write to a foreign table whose parent's trigger has a transition table.
  IF EXISTS (SELECT FROM pg_foreign_table JOIN pg_inherits ON inhrelid = ftrelid) THEN
    FOR placed IN
      SELECT format('%I ON %s', tgname, tgrelid::regclass) FROM pg_trigger
      WHERE CASE WHEN tgfoid = 'pgentity.log_change'::regproc AND num_nonnulls(tgoldtable, tgnewtable) > 0
                 THEN EXISTS (SELECT FROM pgentity.family(tgrelid) JOIN pg_foreign_table ON ftrelid = relation) END
    LOOP
      EXECUTE 'DROP TRIGGER IF EXISTS ' || placed;
    END LOOP;
  END IF;
END
$$;

CREATE EVENT TRIGGER pgentity_follow_ddl ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'CREATE FOREIGN TABLE') EXECUTE FUNCTION pgentity.follow_ddl();

ALTER EVENT TRIGGER pgentity_follow_ddl ENABLE ALWAYS;

-- Columns and evidence

CREATE FUNCTION describe_columns(
  left_table regclass, right_table regclass DEFAULT NULL,
  columns text[] DEFAULT NULL, right_columns text[] DEFAULT NULL,
  key text DEFAULT NULL, right_key text DEFAULT NULL,
  partition_by text[] DEFAULT NULL, right_partition_by text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS TABLE (side text, column_name text, kind text, counterpart text, placeholders text[], weight float8)
LANGUAGE sql STABLE ROWS 10
BEGIN ATOMIC
  SELECT p.columns[1], p.columns[2], p.columns[3], p.columns[4],
         ARRAY(SELECT jsonb_array_elements_text(p.columns[5]::jsonb)), p.columns[6]::float8
  FROM pgentity.read('describe_columns', jsonb_build_object(
    'left_table', left_table::oid, 'right_table', right_table::oid,
    'columns', columns, 'right_columns', right_columns, 'key', key, 'right_key', right_key,
    'partition_by', partition_by, 'right_partition_by', right_partition_by, 'options', options)) p;
END;
COMMENT ON FUNCTION describe_columns IS
  'What matching makes of each column: its kind, its counterpart, the values that mean unknown, and its weight.';

CREATE FUNCTION explain_pairs(
  pairs regclass, left_table regclass DEFAULT NULL, right_table regclass DEFAULT NULL,
  columns text[] DEFAULT NULL, right_columns text[] DEFAULT NULL,
  key text DEFAULT NULL, right_key text DEFAULT NULL,
  partition_by text[] DEFAULT NULL, right_partition_by text[] DEFAULT NULL,
  options jsonb DEFAULT '{}', labels regclass DEFAULT NULL)
RETURNS TABLE (left_id text, right_id text, term text, left_value text, right_value text, evidence float8)
LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT unnest(p.columns[1]::text[]), unnest(p.columns[2]::text[]), unnest(p.columns[3]::text[]),
         unnest(p.columns[4]::text[]), unnest(p.columns[5]::text[]), unnest(p.columns[6]::float8[])
  FROM pgentity.read('explain_pairs', jsonb_build_object(
    'pairs', pairs::oid, 'left_table', left_table::oid, 'right_table', right_table::oid,
    'columns', columns, 'right_columns', right_columns, 'key', key, 'right_key', right_key,
    'partition_by', partition_by, 'right_partition_by', right_partition_by,
    'options', options, 'labels', labels::oid)) p;
END;
COMMENT ON FUNCTION explain_pairs IS
  'The terms of evidence for each pair in a table of pairs. In bits, they add up to the log odds of its score.';

-- A view may hold on to the old function, and beside the new one it would make calls ambiguous.
ALTER FUNCTION create_block_index(text, regclass, text[], text, regclass) RENAME TO create_block_index_0_1;
ALTER FUNCTION create_block_index_0_1 SET SCHEMA pgentity;
COMMENT ON FUNCTION pgentity.create_block_index_0_1 IS
  'create_block_index before it took options. Views that were made with version 0.1.0 hold on to it.';

CREATE FUNCTION create_block_index(
  name text, source regclass, columns text[] DEFAULT NULL, key text DEFAULT NULL, examples regclass DEFAULT NULL,
  options jsonb DEFAULT '{}')
RETURNS jsonb LANGUAGE sql VOLATILE
RETURN pgentity.write('create_block_index', jsonb_build_object(
  'name', name, 'source', source::oid, 'columns', columns, 'key', key, 'examples', examples::oid,
  'options', options))::jsonb;
COMMENT ON FUNCTION create_block_index IS
  'Indexes a table that the caller owns for block_lookup, and returns a summary. The index is always current.';

-- The models move. Those that DROP OWNED left with no guard do not.

LOCK TABLE pgentity.model, pgentity.choice, pgentity.chunk, pgentity.index_delta;
INSERT INTO pgentity.stored_model SELECT * FROM pgentity.model WHERE pgentity.model_guard(name) IS NOT NULL;
INSERT INTO pgentity.stored_choice SELECT * FROM pgentity.choice WHERE pgentity.model_guard(name) IS NOT NULL;
INSERT INTO pgentity.stored_chunk
SELECT name, version, position, gen_random_uuid(), octet_length(data), hash
FROM pgentity.chunk WHERE pgentity.model_guard(name) IS NOT NULL;
INSERT INTO pgentity.stored_delta
SELECT name, version, position, gen_random_uuid(), keys_so_far
FROM pgentity.index_delta WHERE pgentity.model_guard(name) IS NOT NULL;
SELECT pgentity.write_blob(blob, data || '') FROM pgentity.stored_chunk JOIN pgentity.chunk USING (name, version, position);
SELECT pgentity.write_blob(blob, data || '')
FROM pgentity.stored_delta JOIN pgentity.index_delta USING (name, version, position);

-- The indexes go on following their tables, whose writers wait from here.

DO $$
DECLARE
  index_tag text;
  root oid;
  member oid;
  placement jsonb;
BEGIN
  IF NOT pgentity.lock_gently(ARRAY(SELECT DISTINCT tgrelid FROM pg_trigger WHERE tgfoid = 'pgentity.log_change'::regproc),
                              'SHARE ROW EXCLUSIVE', '1 min') THEN
    RAISE lock_not_available USING MESSAGE = 'a table that has a block index is too busy', HINT = 'Try again.';
  END IF;
  FOR index_tag IN
    SELECT DISTINCT split_part(tgname, '_', 2) FROM pg_trigger WHERE tgfoid = 'pgentity.log_change'::regproc
  LOOP
    SELECT c.oid, jsonb_build_object('key', summary -> 'key', 'by_row', false, 'watched', convert_from(
             btrim(substr(tgargs, position(decode('00', 'hex') IN tgargs)), decode('00', 'hex')), getdatabaseencoding())::text[])
    INTO root, placement
    FROM pgentity.stored_model
    JOIN pg_namespace n ON nspname = (summary #>> '{source,0}')::name
    JOIN pg_class c ON relnamespace = n.oid AND relname = (summary #>> '{source,1}')::name
    JOIN pg_trigger ON tgrelid = c.oid AND tgname = concat('pgentity_', index_tag, '_truncate')::name
    WHERE kind = 'block_index' AND right(pgentity.guard_name(name), 32) = index_tag;
    IF to_regclass(format('pgentity.%I', 'guard_' || index_tag)) IS NULL THEN
      PERFORM pgentity.drop_triggers(index_tag, '{}', '10 s');
      CONTINUE;
    END IF;
    PERFORM pgentity.log_keys(index_tag, 0, CASE WHEN count(key) = count(*) THEN coalesce(array_agg(key), '{}') END)
    FROM pgentity.index_change WHERE tag = index_tag;
    -- Where 0.1.0 could miss a change, look-ups read the table until the next refresh.
    CONTINUE WHEN root IS NULL
      OR EXISTS (SELECT FROM pgentity.family(root) JOIN pg_foreign_table ON ftrelid = relation)
      OR EXISTS (
        SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
        WHERE attrelid = root AND (attgenerated = 'v' OR placement -> 'watched' ? attname::text AND (
          attgenerated <> '' OR t.oid >= 16384::oid AND typcategory <> 'S'
          OR placement -> 'key' ? attname::text AND (typcategory IN ('A', 'R', 'T') OR typname = 'timestamptz'))));
    FOR member IN
      SELECT relation FROM pgentity.family(root) JOIN pg_class c ON c.oid = relation
      WHERE 4 + (relkind = 'r')::int = (
        SELECT count(*) FROM pg_trigger WHERE tgrelid = relation AND starts_with(tgname, 'pgentity_' || index_tag)
          AND tgenabled = CASE WHEN tgname LIKE '%replica' THEN 'R' ELSE 'A' END)
      GROUP BY relation HAVING count(parent) = (SELECT count(*) FROM pg_inherits WHERE inhrelid = relation)
    LOOP
      PERFORM pgentity.place_triggers(index_tag, member, placement);
      INSERT INTO pgentity.followed_table
      VALUES (index_tag, member, placement, pgentity.table_state(index_tag, member, placement));
    END LOOP;
  END LOOP;
END
$$;

-- The old tables give their names to the format of a dump.

ALTER EXTENSION pgentity DROP TABLE pgentity.model;
ALTER EXTENSION pgentity DROP TABLE pgentity.choice;
ALTER EXTENSION pgentity DROP TABLE pgentity.chunk;
ALTER EXTENSION pgentity DROP TABLE pgentity.index_delta;
ALTER EXTENSION pgentity DROP TABLE pgentity.index_change;
DROP TABLE pgentity.model, pgentity.choice, pgentity.chunk, pgentity.index_delta, pgentity.index_change;

CREATE TABLE pgentity.model (
  name text, version int, kind text, format int, digest text, summary jsonb, trained_at timestamptz DEFAULT now());

CREATE TABLE pgentity.choice (name text, version int, pinned boolean, issued int);

CREATE TABLE pgentity.chunk (name text, version int, position int, data bytea);

CREATE TABLE pgentity.index_delta (
  name text, version int, position int, token uuid DEFAULT gen_random_uuid(), keys_so_far bigint, data bytea);

CREATE TABLE pgentity.index_change (tag text, key text);

CREATE TABLE pgentity.index_table (tag text, relation text, placement jsonb, triggers text);

CREATE FUNCTION pgentity.store_row() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  blob CONSTANT uuid := gen_random_uuid();
BEGIN
  -- The engine must never open a model that a user has written.
  IF row_security_active('pgentity.stored_model') THEN
    RAISE insufficient_privilege USING MESSAGE = 'must be superuser to restore the models of pgentity';
  END IF;
  CASE TG_TABLE_NAME
    WHEN 'model' THEN INSERT INTO pgentity.stored_model SELECT NEW.*;
    WHEN 'choice' THEN INSERT INTO pgentity.stored_choice SELECT NEW.*;
    WHEN 'chunk' THEN
      INSERT INTO pgentity.stored_chunk
      VALUES (NEW.name, NEW.version, NEW.position, blob, length(NEW.data), sha256(NEW.data));
      PERFORM pgentity.write_blob(blob, NEW.data);
    WHEN 'index_delta' THEN
      -- A new blob, as all databases share the engine's cache.
      INSERT INTO pgentity.stored_delta VALUES (NEW.name, NEW.version, NEW.position, blob, NEW.keys_so_far);
      PERFORM pgentity.write_blob(blob, NEW.data);
    WHEN 'index_change' THEN PERFORM pgentity.log_keys(NEW.tag, 0, nullif(ARRAY[NEW.key], ARRAY[NULL]));
    WHEN 'index_table' THEN
      INSERT INTO pgentity.followed_table
      SELECT NEW.tag, relation, NEW.placement, jsonb_build_object('triggers', NEW.triggers)
      FROM to_regclass(NEW.relation) relation WHERE relation IS NOT NULL;
      PERFORM pgentity.record_restored(ARRAY[to_regclass(NEW.relation)::oid]);
  END CASE;
  RETURN NULL;
END
$$;

CREATE FUNCTION pgentity.may_copy_model(name text, kind text, summary jsonb) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (CASE kind WHEN 'block_index' THEN pgentity.owns_model(name) ELSE pgentity.may_use_model(name) END
        OR pg_has_role('pg_read_all_data', 'USAGE') AND NOT EXISTS (
          SELECT FROM pg_class
          WHERE relrowsecurity AND relnamespace <> 'pgentity'::regnamespace::oid AND row_security_active(oid)))
  AND (kind <> 'block_index' OR EXISTS (
    SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE (n.nspname, c.relname) = ((summary #>> '{source,0}')::name, (summary #>> '{source,1}')::name)
      AND has_table_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid)));

CREATE POLICY copied ON pgentity.stored_model FOR SELECT USING (pgentity.may_copy_model(name, kind, summary));

CREATE POLICY copied ON pgentity.stored_choice FOR SELECT USING (name IN (SELECT name FROM pgentity.stored_model));

CREATE POLICY copied ON pgentity.stored_chunk FOR SELECT USING (name IN (SELECT name FROM pgentity.stored_model));

CREATE POLICY copied ON pgentity.stored_delta FOR SELECT USING (name IN (SELECT name FROM pgentity.stored_model));

CREATE POLICY copied ON pgentity.stored_piece FOR SELECT
USING (blob IN (SELECT blob FROM pgentity.stored_chunk UNION ALL SELECT blob FROM pgentity.stored_delta));

CREATE POLICY copied ON pgentity.followed_table FOR SELECT
USING (tag IN (SELECT right(pgentity.guard_name(name), 32) FROM pgentity.stored_model WHERE kind = 'block_index'));

CREATE POLICY copied ON pgentity.change_log FOR SELECT USING (EXISTS (
  SELECT FROM pgentity.followed_table f WHERE f.tag = change_log.tag AND change_log.relation IN (0, f.relation)));

CREATE FUNCTION pgentity.copied_rows(like_row anyelement) RETURNS SETOF anyelement
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET row_security = on AS $$
BEGIN
  RETURN QUERY EXECUTE format('TABLE %s', pg_typeof(like_row));
END
$$;

DO $$
DECLARE
  dumped regclass;
  copied text;
BEGIN
  FOR dumped, copied IN VALUES
    ('pgentity.model', '* FROM pgentity.copied_rows(NULL::pgentity.stored_model)'),
    ('pgentity.choice', '* FROM pgentity.copied_rows(NULL::pgentity.stored_choice)'),
    ('pgentity.chunk',
     'name, version, position, pgentity.read_blob(blob) FROM pgentity.copied_rows(NULL::pgentity.stored_chunk)'),
    ('pgentity.index_delta', 'name, version, position, blob, keys_so_far, pgentity.read_blob(blob)
                              FROM pgentity.copied_rows(NULL::pgentity.stored_delta)'),
    ('pgentity.index_change', 'tag, unnest(coalesce(keys, ARRAY[NULL]))
                               FROM pgentity.copied_rows(NULL::pgentity.change_log)
                               WHERE relation = 0 OR (tag, relation) IN (
                                 SELECT tag, relation FROM pgentity.copied_rows(NULL::pgentity.followed_table))'),
    ('pgentity.index_table', $q$tag, relation::regclass::text, placement, state ->> 'triggers'
                                FROM pgentity.copied_rows(NULL::pgentity.followed_table)
                                WHERE pgentity.still_holds(state, pgentity.table_state(tag, relation, placement))$q$)
  LOOP
    -- The constraint refuses rows while the trigger is disabled. The identity lets a published table be emptied.
    EXECUTE format('CREATE TRIGGER store_row BEFORE INSERT ON %1$s FOR EACH ROW EXECUTE FUNCTION pgentity.store_row();
                    ALTER TABLE %1$s ENABLE ALWAYS TRIGGER store_row, REPLICA IDENTITY FULL,
                                     ADD CONSTRAINT needs_its_trigger CHECK (false)', dumped);
    PERFORM pg_extension_config_dump(dumped, 'WHERE false UNION ALL SELECT ' || copied);
  END LOOP;
END
$$;

DO $$
DECLARE
  grantee text;
  stored regclass;
BEGIN
  -- Default privileges may have opened what was just made.
  FOR grantee IN SELECT 'PUBLIC' UNION
    SELECT a.grantee::regrole::text FROM pg_default_acl d, aclexplode(d.defaclacl) a
    WHERE a.grantee NOT IN (0, d.defaclrole)
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %s', (
      SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
      WHERE relnamespace = 'pgentity'::regnamespace AND relkind = 'r'), grantee);
    EXECUTE format('REVOKE ALL ON FUNCTION pgentity.claim_model, pgentity.delete_parts, pgentity.forget_models,
                    pgentity.follow_ddl, pgentity.record_restored, pgentity.write_blob, pgentity.log_keys,
                    pgentity.bound_backlog, pgentity.lock_gently, pgentity.place_triggers, pgentity.drop_triggers,
                    pgentity.log_change FROM %s', grantee);
  END LOOP;
  -- Members of pg_read_all_data and pg_write_all_data need no grant. Only row security holds them.
  FOR stored IN SELECT polrelid FROM pg_policy JOIN pg_class c ON c.oid = polrelid
                WHERE relnamespace = 'pgentity'::regnamespace
  LOOP
    EXECUTE format('ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY; GRANT SELECT ON %1$s TO PUBLIC', stored);
  END LOOP;
END
$$;

GRANT EXECUTE ON FUNCTION pgentity.log_change TO PUBLIC;

GRANT SELECT, INSERT ON pgentity.model, pgentity.choice, pgentity.chunk, pgentity.index_delta, pgentity.index_change,
  pgentity.index_table TO PUBLIC;
