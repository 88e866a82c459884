-- Block indexes. A stored index proposes keys, triggers log the keys that have changed since (10_changes.sql),
-- and a look-up reads both from the table as its caller.

-- What refreshes have folded in since the index was last built. Each blob is a JSON object of keys and records.
CREATE TABLE pgentity.stored_delta (
  name text,
  version int,
  position int,
  blob uuid NOT NULL,  -- The engine caches a delta by that of its last part.
  keys_so_far bigint NOT NULL,
  PRIMARY KEY (name, version, position)
);

CREATE FUNCTION create_block_index(
  name text, source regclass, columns text[] DEFAULT NULL, key text DEFAULT NULL, examples regclass DEFAULT NULL,
  options jsonb DEFAULT '{}')
RETURNS jsonb LANGUAGE sql VOLATILE
RETURN pgentity.write('create_block_index', jsonb_build_object(
  'name', name, 'source', source::oid, 'columns', columns, 'key', key, 'examples', examples::oid,
  'options', options))::jsonb;
COMMENT ON FUNCTION create_block_index IS
  'Indexes a table that the caller owns for block_lookup, and returns a summary. The index is always current.';

CREATE FUNCTION pgentity.create_block_index_0_1(
  name text, source regclass, columns text[] DEFAULT NULL, key text DEFAULT NULL, examples regclass DEFAULT NULL)
RETURNS jsonb LANGUAGE sql VOLATILE
RETURN pgentity.write('create_block_index', jsonb_build_object(
  'name', name, 'source', source::oid, 'columns', columns, 'key', key, 'examples', examples::oid))::jsonb;
COMMENT ON FUNCTION pgentity.create_block_index_0_1 IS
  'create_block_index before it took options. Views that were made with version 0.1.0 hold on to it.';

CREATE FUNCTION refresh_block_index(name text) RETURNS jsonb LANGUAGE sql VOLATILE
RETURN pgentity.write('refresh_block_index', jsonb_build_object('name', name))::jsonb;
COMMENT ON FUNCTION refresh_block_index IS
  'Folds the rows that have changed into a block index, which keeps look-ups fast, and says what it did.';

CREATE FUNCTION block_lookup(index_name text, record text, k int DEFAULT 10, min_score float8 DEFAULT NULL)
RETURNS TABLE (id text, score float8, rank int) LANGUAGE sql STABLE ROWS 10
SET plan_cache_mode = force_generic_plan
BEGIN ATOMIC
  SELECT right_id, score, rank FROM pgentity.pairs('block_lookup', jsonb_build_object(
    'index_name', index_name, 'record', record, 'is_json', false, 'k', k, 'min_score', min_score))
  WHERE pgentity.within_limit('record', record);
END;
COMMENT ON FUNCTION block_lookup(text, text, int, float8) IS
  'Up to k rows of an indexed table that may describe the same thing as a text. Rank 1 is the best.';

CREATE FUNCTION block_lookup(index_name text, record jsonb, k int DEFAULT 10, min_score float8 DEFAULT NULL)
RETURNS TABLE (id text, score float8, rank int) LANGUAGE sql STABLE ROWS 10
SET plan_cache_mode = force_generic_plan
BEGIN ATOMIC
  SELECT right_id, score, rank FROM pgentity.pairs('block_lookup', jsonb_build_object(
    'index_name', index_name, 'record', record::text, 'is_json', true, 'k', k, 'min_score', min_score))
  WHERE pgentity.within_limit('record', record::text);
END;
COMMENT ON FUNCTION block_lookup(text, jsonb, int, float8) IS
  'Up to k rows of an indexed table that may describe the same thing as an object of columns and values.';
