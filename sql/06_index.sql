-- Block indexes. A stored index proposes keys, triggers log the keys that have changed since, and a look-up
-- reads both from the table as its caller. No user may read the two tables below.

-- A NULL key says that any row may have changed. An index is known by the tag in the names of its triggers.
CREATE TABLE pgentity.index_change (tag text COLLATE "C" NOT NULL, key text);
CREATE INDEX ON pgentity.index_change (tag);

-- What refreshes have folded in since the index was last built, as JSON objects of keys and their records.
CREATE TABLE pgentity.index_delta (
  name text,
  version int,
  position int,
  token uuid NOT NULL DEFAULT gen_random_uuid(),  -- The engine caches a delta by that of its last piece.
  keys_so_far bigint NOT NULL,
  data bytea NOT NULL,
  PRIMARY KEY (name, version, position)
);

SELECT pg_extension_config_dump('pgentity.index_change', '');
SELECT pg_extension_config_dump('pgentity.index_delta', '');

-- Its arguments are the key's columns and the watched columns, as two arrays. Values become text only through
-- format(), which calls a type's output function and never a user's cast.
CREATE FUNCTION pgentity.log_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  backlog CONSTANT int := 50000;
  index_tag CONSTANT text := split_part(TG_NAME, '_', 2);
  keys CONSTANT text[] := TG_ARGV[0];
  watched CONSTANT text[] := TG_ARGV[1];
  name text;
  key_columns text;
  key_parts text;
  watched_columns text;
  key_text text;
  changed text;
  logged bigint := 0;
  present boolean;
BEGIN
  -- The second look-up sees a rename that a transaction's snapshot does not.
  SELECT count(*) = cardinality(watched) INTO present FROM pg_attribute
  WHERE attrelid = TG_RELID AND attname = ANY (watched::name[])
    AND (current_setting('transaction_isolation') = 'read committed'
         OR attname = (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3]);
  IF present AND TG_OP <> 'TRUNCATE' THEN
    FOREACH name IN ARRAY keys LOOP
      key_columns := concat_ws(', ', key_columns, format('t.%I', name));
      key_parts := concat_ws(', ', key_parts, format('format(''%%s'', t.%I) COLLATE "C"', name));
    END LOOP;
    key_text := format('CASE WHEN num_nulls(%s) = 0 THEN %s END', key_columns,
                       CASE cardinality(keys) WHEN 1 THEN key_parts ELSE format('ARRAY[%s]::text', key_parts) END);
    IF TG_LEVEL = 'ROW' THEN
      changed := format('SELECT %1$s FROM (SELECT ($2).*) t WHERE $4 <> ''INSERT''
                         UNION SELECT %1$s FROM (SELECT ($3).*) t WHERE $4 <> ''DELETE''', key_text);
    ELSIF TG_OP = 'UPDATE' THEN
      FOREACH name IN ARRAY watched LOOP
        watched_columns := concat_ws(', ', watched_columns, format('t.%I', name));
      END LOOP;
      changed := format(
        'SELECT DISTINCT key FROM (SELECT %1$s, format(''%%s'', ROW(%2$s)) COLLATE "C", -1 FROM before t UNION ALL
                                   SELECT %1$s, format(''%%s'', ROW(%2$s)) COLLATE "C", 1 FROM after t
                                  ) versions (key, content, sign)
         GROUP BY key, content HAVING sum(sign) <> 0', key_text, watched_columns);
    ELSE
      changed := format('SELECT %s FROM %s t', key_text, CASE TG_OP WHEN 'INSERT' THEN 'after' ELSE 'before' END);
    END IF;
    EXECUTE format('INSERT INTO pgentity.index_change SELECT $1, * FROM (%s) c LIMIT %s', changed, backlog + 1)
    USING index_tag, OLD, NEW, TG_OP;
    GET DIAGNOSTICS logged = ROW_COUNT;
  ELSE
    INSERT INTO pgentity.index_change VALUES (index_tag, NULL);
    logged := 1;
  END IF;
  -- The backlog is counted about once in 1,000 keys. A sequence would upset lastval(), and random() setseed().
  IF get_byte(uuid_send(gen_random_uuid()), 0) * 4 + get_byte(uuid_send(gen_random_uuid()), 0) % 4 < logged THEN
    PERFORM pgentity.bound_backlog(index_tag, backlog, logged > backlog);
  END IF;
  RETURN NULL;
END
$$;
ALTER FUNCTION pgentity.log_change SET DateStyle = 'ISO, YMD' SET IntervalStyle = iso_8601
  SET extra_float_digits = 1 SET bytea_output = hex SET jit = off;

-- Swaps a full backlog for one NULL key. That commits with the writer's own change, so no refresh can take the
-- one without seeing the other. It waits for nobody: entries that others hold are theirs to remove.
CREATE FUNCTION pgentity.bound_backlog(index_tag text, backlog int, incomplete boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  entries tid[];
BEGIN
  IF incomplete OR (SELECT count(*) FROM pgentity.index_change WHERE tag = index_tag) > backlog THEN
    BEGIN
      entries := ARRAY(SELECT ctid FROM pgentity.index_change WHERE tag = index_tag FOR UPDATE SKIP LOCKED);
      IF cardinality(entries) > backlog THEN
        incomplete := true;
        DELETE FROM pgentity.index_change WHERE ctid = ANY (entries);
      END IF;
    EXCEPTION WHEN serialization_failure THEN
      NULL;  -- Another transaction has cut the backlog since this one began.
    END;
    INSERT INTO pgentity.index_change SELECT index_tag, NULL WHERE incomplete;
  END IF;
END
$$;

-- ALTER TABLE fires no triggers as it rewrites a column, drops one, or gives one's name to another.
CREATE FUNCTION pgentity.log_alteration() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  tables oid[];
  dropped text[] := '{}';
BEGIN
  IF TG_EVENT = 'table_rewrite' THEN
    -- The bit for a change of type.
    tables := ARRAY(SELECT pg_event_trigger_table_rewrite_oid() WHERE pg_event_trigger_table_rewrite_reason() & 4 > 0);
  ELSIF TG_EVENT = 'sql_drop' THEN
    SELECT array_agg(objid), array_agg(address_names[3]) INTO tables, dropped
    FROM pg_event_trigger_dropped_objects() WHERE object_type = 'table column';
  ELSE
    tables := ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands() WHERE object_type = 'table column');
  END IF;
  INSERT INTO pgentity.index_change
  SELECT DISTINCT split_part(t.tgname, '_', 2), NULL FROM pg_trigger t
  WHERE t.tgrelid = ANY (tables) AND CASE WHEN t.tgfoid = 'pgentity.log_change'::regproc THEN
    TG_EVENT = 'table_rewrite' OR EXISTS (
      SELECT FROM unnest(convert_from(btrim(substr(t.tgargs, position('\x00' IN t.tgargs)), '\x00'),
                                      getdatabaseencoding())::text[]) name
      WHERE name = ANY (dropped)
         OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = t.tgrelid AND attname = name)) END;
END
$$;
CREATE EVENT TRIGGER pgentity_rewrite ON table_rewrite EXECUTE FUNCTION pgentity.log_alteration();
CREATE EVENT TRIGGER pgentity_drop ON sql_drop WHEN TAG IN ('ALTER TABLE')
EXECUTE FUNCTION pgentity.log_alteration();
CREATE EVENT TRIGGER pgentity_rename ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
EXECUTE FUNCTION pgentity.log_alteration();
ALTER EVENT TRIGGER pgentity_rewrite ENABLE ALWAYS;
ALTER EVENT TRIGGER pgentity_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER pgentity_rename ENABLE ALWAYS;

CREATE FUNCTION create_block_index(
  name text, source regclass, columns text[] DEFAULT NULL, key text DEFAULT NULL, examples regclass DEFAULT NULL)
RETURNS jsonb LANGUAGE sql VOLATILE
RETURN pgentity.write('create_block_index', jsonb_build_object(
  'name', name, 'source', source::oid, 'columns', columns, 'key', key, 'examples', examples::oid))::jsonb;
COMMENT ON FUNCTION create_block_index IS
  'Indexes a table that the caller owns for block_lookup, and returns a summary. The index is always current.';

CREATE FUNCTION refresh_block_index(name text) RETURNS jsonb LANGUAGE sql VOLATILE
RETURN pgentity.write('refresh_block_index', jsonb_build_object('name', name))::jsonb;
COMMENT ON FUNCTION refresh_block_index IS
  'Folds the rows that have changed into a block index, which keeps look-ups fast, and says what it did.';

CREATE FUNCTION block_lookup(index_name text, record text, k int DEFAULT 10, min_score float8 DEFAULT NULL)
RETURNS TABLE (id text, score float8, rank int) LANGUAGE sql STABLE ROWS 10
BEGIN ATOMIC
  SELECT right_id, score, rank FROM pgentity.pairs('block_lookup', jsonb_build_object(
    'index_name', index_name, 'record', record, 'is_json', false, 'k', k, 'min_score', min_score));
END;
COMMENT ON FUNCTION block_lookup(text, text, int, float8) IS
  'Up to k rows of an indexed table that may describe the same thing as a text. Rank 1 is the best.';

CREATE FUNCTION block_lookup(index_name text, record jsonb, k int DEFAULT 10, min_score float8 DEFAULT NULL)
RETURNS TABLE (id text, score float8, rank int) LANGUAGE sql STABLE ROWS 10
BEGIN ATOMIC
  SELECT right_id, score, rank FROM pgentity.pairs('block_lookup', jsonb_build_object(
    'index_name', index_name, 'record', record::text, 'is_json', true, 'k', k, 'min_score', min_score));
END;
COMMENT ON FUNCTION block_lookup(text, jsonb, int, float8) IS
  'Up to k rows of an indexed table that may describe the same thing as an object of columns and values.';
