-- Embedders: train one, and keep its vectors in a pgvector column.

CREATE FUNCTION train_embedder(
  name text, sources regclass[], method text DEFAULT 'autoencoder',
  columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS jsonb LANGUAGE sql VOLATILE
RETURN pgentity.write('train_embedder', jsonb_build_object(
  'name', name, 'sources', sources::oid[], 'method', method, 'columns', columns, 'options', options))::jsonb;
COMMENT ON FUNCTION train_embedder IS
  'Trains an embedder on the rows of some tables, with no labels, stores it under a name, and returns a summary.';

CREATE FUNCTION embed(input text[], embedder text) RETURNS vector LANGUAGE sql STABLE STRICT COST 10000
SET plan_cache_mode = force_generic_plan
RETURN (SELECT columns[1]::real[]::vector
        FROM pgentity.read('embed', jsonb_build_object('values', input, 'embedder', embedder))
        WHERE pgentity.within_limit('input', array_to_string(input, '')));
COMMENT ON FUNCTION embed(text[], text) IS
  'The unit vector of a row with these values, as embed_table would write it. NULL if they hold no words.';

CREATE FUNCTION embed(input text, embedder text) RETURNS vector LANGUAGE sql STABLE STRICT COST 10000
SET plan_cache_mode = force_generic_plan
RETURN embed(ARRAY[input], embedder);
COMMENT ON FUNCTION embed(text, text) IS
  'The unit vector of a text, by the version that made the stored columns. NULL if it holds no words.';

-- The last BEFORE UPDATE trigger on a table that has others. While embed_table writes, it undoes what those did to
-- the row, such as setting updated_at. Turning them off would need a lock that stops writers, or a superuser.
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

CREATE FUNCTION embed_table(
  source regclass, embedder text, into_column text DEFAULT 'embedding',
  columns text[] DEFAULT NULL, key text DEFAULT NULL, index boolean DEFAULT false,
  options jsonb DEFAULT '{}')
RETURNS bigint LANGUAGE sql VOLATILE
RETURN pgentity.write('embed_table', jsonb_build_object(
  'source', source::oid, 'embedder', embedder, 'into_column', into_column,
  'columns', columns, 'key', key, 'index', index, 'options', options))::bigint;
COMMENT ON FUNCTION embed_table IS
  'Adds a vector column, or refreshes the changed rows of one that it added, and returns the rows written.';

CREATE FUNCTION stale_vectors(source regclass, into_column text DEFAULT 'embedding', key text DEFAULT NULL)
RETURNS TABLE (id text, reason text) LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT stale.id, stale.reason
  FROM pgentity.read('stale_vectors', jsonb_build_object(
         'source', source::oid, 'into_column', into_column, 'key', key)),
       json_to_recordset(columns[1]::json) stale (id text, reason text);
END;
COMMENT ON FUNCTION stale_vectors IS
  'The rows whose vectors are not what the embedder''s version in use gives for their text, and why.';
