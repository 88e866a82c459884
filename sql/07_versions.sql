-- Versions of a model: choose one, compare two, and share a linker's vectors.

CREATE FUNCTION pin_model(name text) RETURNS int LANGUAGE sql VOLATILE
RETURN pgentity.write('pin_model', jsonb_build_object('name', name, 'pinned', true))::int;
COMMENT ON FUNCTION pin_model IS
  'Keeps the version in use, or the one in name@2, in use whatever is trained later. Returns its number.';

CREATE FUNCTION unpin_model(name text) RETURNS int LANGUAGE sql VOLATILE
RETURN pgentity.write('pin_model', jsonb_build_object('name', name, 'pinned', false))::int;
COMMENT ON FUNCTION unpin_model IS
  'Ends a pin, and puts the newest version in use, or the one in name@2. Returns its number.';

CREATE FUNCTION roll_back_model(name text) RETURNS int LANGUAGE sql VOLATILE
RETURN pgentity.write('roll_back_model', jsonb_build_object('name', name))::int;
COMMENT ON FUNCTION roll_back_model IS
  'Goes back to the version before the one in use, or to the one in name@2. Returns its number.';

CREATE FUNCTION compare_links(
  source regclass, text_column text, old_linker text, new_linker text, key text DEFAULT NULL,
  mentions regclass DEFAULT NULL, min_score float8 DEFAULT NULL)
RETURNS TABLE (source_id text, mention text, start_pos int, length int,
               old_entity_id text, old_title text, old_score float8,
               new_entity_id text, new_title text, new_score float8) LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT source_id, mention, start_pos, length, o.entity_id, o.title, o.score, n.entity_id, n.title, n.score
  FROM link_table(source, text_column, old_linker, key, mentions, min_score) o
  FULL JOIN link_table(source, text_column, new_linker, key, mentions, min_score) n
  USING (source_id, mention, start_pos, length)
  WHERE o.entity_id IS DISTINCT FROM n.entity_id
  ORDER BY 1, 3, 4;
END;
COMMENT ON FUNCTION compare_links IS
  'The mentions that two linkers, or two versions of one, link differently. NULL is no link.';

CREATE FUNCTION compare_neighbours(
  left_table regclass, right_table regclass, old_method text, new_method text, k int DEFAULT 10,
  columns text[] DEFAULT NULL, right_columns text[] DEFAULT NULL,
  key text DEFAULT NULL, right_key text DEFAULT NULL,
  partition_by text[] DEFAULT NULL, right_partition_by text[] DEFAULT NULL)
RETURNS TABLE (left_id text, right_id text, old_score float8, old_rank int, new_score float8, new_rank int)
LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT left_id, right_id, o.score, o.rank, n.score, n.rank
  FROM block_tables(left_table, right_table, k, old_method, columns, right_columns, key, right_key,
                    partition_by, right_partition_by) o
  FULL JOIN block_tables(left_table, right_table, k, new_method, columns, right_columns, key, right_key,
                         partition_by, right_partition_by) n
  USING (left_id, right_id)
  WHERE o.rank IS NULL OR n.rank IS NULL
  ORDER BY 1, 4, 6;
END;
COMMENT ON FUNCTION compare_neighbours IS
  'The pairs that only one of two embedders, versions or methods has among a left row''s best k.';

CREATE FUNCTION embed_entities(linker text, target text, index boolean DEFAULT false)
RETURNS bigint LANGUAGE sql VOLATILE
RETURN pgentity.write('embed_entities', jsonb_build_object('linker', linker, 'target', target, 'index', index))::bigint;
COMMENT ON FUNCTION embed_entities IS
  'Makes or refreshes a table with a vector for every entity of a linker, and returns the rows written.';

CREATE FUNCTION pgentity.mention_vectors(arguments jsonb)
RETURNS TABLE (source_id text, mention text, start_pos int, length int, entity_id text, score float8,
               embedding vector, version int) LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT unnest(columns[1]::text[]), unnest(columns[2]::text[]), unnest(columns[3]::int[]),
         unnest(columns[4]::int[]), unnest(columns[5]::text[]), unnest(columns[6]::float8[]),
         unnest(columns[7]::vector[]), columns[8]::int
  FROM pgentity.read('embed_mentions', arguments);
END;

CREATE FUNCTION embed_mentions(input text, linker text DEFAULT NULL, min_score float8 DEFAULT NULL)
RETURNS TABLE (mention text, start_pos int, length int, entity_id text, score float8, embedding vector, version int)
LANGUAGE sql STABLE SET plan_cache_mode = force_generic_plan
BEGIN ATOMIC
  SELECT m.mention, m.start_pos, m.length, m.entity_id, m.score, m.embedding, m.version
  FROM pgentity.mention_vectors(jsonb_build_object('text', input, 'linker', linker, 'min_score', min_score)) m
  WHERE pgentity.within_limit('input', input);
END;
COMMENT ON FUNCTION embed_mentions IS
  'The mentions in a text, each with a contextual vector that can be compared with those of embed_entities.';

CREATE FUNCTION embed_mentions_in(
  source regclass, text_column text, linker text DEFAULT NULL, key text DEFAULT NULL,
  mentions regclass DEFAULT NULL, min_score float8 DEFAULT NULL)
RETURNS TABLE (source_id text, mention text, start_pos int, length int, entity_id text, score float8,
               embedding vector, version int) LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT * FROM pgentity.mention_vectors(jsonb_build_object(
    'source', source::oid, 'text_column', text_column, 'linker', linker, 'key', key,
    'mentions', mentions::oid, 'min_score', min_score));
END;
COMMENT ON FUNCTION embed_mentions_in IS
  'embed_mentions for every row of a table, in batches. With mentions, it embeds exactly those spans.';
