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
RETURN (SELECT columns[1]::real[]::vector
        FROM pgentity.read('embed', jsonb_build_object('values', input, 'embedder', embedder)));
COMMENT ON FUNCTION embed(text[], text) IS
  'The unit vector of a row with these values, as embed_table would write it. NULL if they hold no words.';

CREATE FUNCTION embed(input text, embedder text) RETURNS vector LANGUAGE sql STABLE STRICT COST 10000
RETURN embed(ARRAY[input], embedder);
COMMENT ON FUNCTION embed(text, text) IS
  'The unit vector of a text, by the version that made the stored columns. NULL if it holds no words.';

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
