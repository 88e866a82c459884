-- How models are dumped and restored, and who gets which.
--
-- pg_dump stops at a table that it may not read or that has row security, and the store's tables must have it. So
-- it is shown these empty tables instead, whose columns are the format of a dump. The condition that is registered
-- for each adds the rows that the dumping role may copy, and a trigger puts each restored row into the store.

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

-- A role may copy the models that it may use. A backup role, which reads all data, may copy the rest too, unless
-- row security hides anything from it. A block index holds its table's rows, so it goes only with all of those.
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

-- pg_dump turns row_security off, which makes an error of every policy.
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
