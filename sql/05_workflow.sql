-- From candidates to entity ids: keep them, judge them, choose k, explain them, and cluster.

CREATE FUNCTION block_into(
  target text, left_table regclass, right_table regclass, k int DEFAULT 10, method text DEFAULT 'auto',
  columns text[] DEFAULT NULL, right_columns text[] DEFAULT NULL,
  key text DEFAULT NULL, right_key text DEFAULT NULL,
  partition_by text[] DEFAULT NULL, right_partition_by text[] DEFAULT NULL,
  min_score float8 DEFAULT NULL, options jsonb DEFAULT '{}',
  rule_pairs regclass DEFAULT NULL, labels regclass DEFAULT NULL)
RETURNS bigint LANGUAGE sql VOLATILE
RETURN pgentity.write('block_into', jsonb_build_object(
  'target', target, 'left_table', left_table::oid, 'right_table', right_table::oid, 'k', k, 'method', method,
  'columns', columns, 'right_columns', right_columns, 'key', key, 'right_key', right_key,
  'partition_by', partition_by, 'right_partition_by', right_partition_by,
  'min_score', min_score, 'options', options, 'rule_pairs', rule_pairs::oid, 'labels', labels::oid))::bigint;
COMMENT ON FUNCTION block_into IS
  'Keeps the pairs of block_tables in an indexed table with typed keys, or refreshes one. Returns the pairs written.';

CREATE FUNCTION dedupe_into(
  target text, source regclass, k int DEFAULT 10, method text DEFAULT 'auto', columns text[] DEFAULT NULL,
  key text DEFAULT NULL, partition_by text[] DEFAULT NULL,
  min_score float8 DEFAULT NULL, options jsonb DEFAULT '{}',
  rule_pairs regclass DEFAULT NULL, labels regclass DEFAULT NULL)
RETURNS bigint LANGUAGE sql VOLATILE
RETURN pgentity.write('dedupe_into', jsonb_build_object(
  'target', target, 'source', source::oid, 'k', k, 'method', method, 'columns', columns, 'key', key,
  'partition_by', partition_by, 'min_score', min_score, 'options', options, 'rule_pairs', rule_pairs::oid,
  'labels', labels::oid))::bigint;
COMMENT ON FUNCTION dedupe_into IS 'As block_into, for the pairs of dedupe_table.';

CREATE FUNCTION evaluate_blocking(
  pairs regclass, gold regclass, same_table boolean,
  left_table regclass DEFAULT NULL, right_table regclass DEFAULT NULL)
RETURNS TABLE (k int, pair_count bigint, recall float8, "precision" float8, size_ratio float8, match_count bigint)
LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT columns[1]::int, columns[2]::bigint, columns[3]::float8, columns[4]::float8, columns[5]::float8,
         columns[6]::bigint
  FROM pgentity.read('evaluate_blocking', jsonb_build_object(
    'pairs', pairs::oid, 'gold', gold::oid, 'same_table', same_table,
    'left_table', left_table::oid, 'right_table', right_table::oid));
END;
COMMENT ON FUNCTION evaluate_blocking IS
  'At each k, the pairs of that rank or better, and their recall and precision against the true pairs in gold.';

CREATE FUNCTION suggest_k(
  left_table regclass, right_table regclass, target_recall float8 DEFAULT 0.95, method text DEFAULT 'auto',
  columns text[] DEFAULT NULL, right_columns text[] DEFAULT NULL,
  key text DEFAULT NULL, right_key text DEFAULT NULL,
  partition_by text[] DEFAULT NULL, right_partition_by text[] DEFAULT NULL,
  options jsonb DEFAULT '{}', max_k int DEFAULT 50)
RETURNS TABLE (k int, estimated_recall float8, pair_count bigint) LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
  SELECT p.columns[1]::int, p.columns[2]::float8, p.columns[3]::bigint
  FROM pgentity.read('suggest_k', jsonb_build_object(
    'left_table', left_table::oid, 'right_table', right_table::oid, 'target_recall', target_recall,
    'method', method, 'columns', columns, 'right_columns', right_columns, 'key', key, 'right_key', right_key,
    'partition_by', partition_by, 'right_partition_by', right_partition_by,
    'options', options, 'max_k', max_k)) p;
END;
COMMENT ON FUNCTION suggest_k IS
  'The smallest k at which block_tables is estimated, with no labels, to reach target_recall.';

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

CREATE FUNCTION explain_pair(
  left_table regclass, right_table regclass, left_id text, right_id text,
  columns text[] DEFAULT NULL, right_columns text[] DEFAULT NULL,
  key text DEFAULT NULL, right_key text DEFAULT NULL,
  partition_by text[] DEFAULT NULL, right_partition_by text[] DEFAULT NULL)
RETURNS TABLE (left_column text, right_column text, left_value text, right_value text,
               similarity float8, evidence float8, left_weight float8, right_weight float8)
LANGUAGE sql STABLE ROWS 10
BEGIN ATOMIC
  SELECT p.columns[1], p.columns[2], p.columns[3], p.columns[4],
         p.columns[5]::float8, p.columns[6]::float8, p.columns[7]::float8, p.columns[8]::float8
  FROM pgentity.read('explain_pair', jsonb_build_object(
    'left_table', left_table::oid, 'right_table', right_table::oid, 'left_id', left_id, 'right_id', right_id,
    'columns', columns, 'right_columns', right_columns, 'key', key, 'right_key', right_key,
    'partition_by', partition_by, 'right_partition_by', right_partition_by)) p;
END;
COMMENT ON FUNCTION explain_pair IS
  'Two rows side by side: how far each column agrees, and how much that says for or against a match, in bits.';

CREATE FUNCTION cluster_pairs(
  pairs regclass, same_table boolean, min_score float8 DEFAULT 0.5,
  one_to_one boolean DEFAULT false, previous regclass DEFAULT NULL)
RETURNS TABLE (side text, id text, cluster_id text, cluster_size int) LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT unnest(columns[1]::text[]), unnest(columns[2]::text[]),
         unnest(columns[3]::text[]), unnest(columns[4]::int[])
  FROM pgentity.read('cluster_pairs', jsonb_build_object(
    'pairs', pairs::oid, 'same_table', same_table, 'min_score', min_score,
    'one_to_one', one_to_one, 'previous', previous::oid));
END;
COMMENT ON FUNCTION cluster_pairs IS
  'An entity id for every id in a table of scored pairs. Ids carry over from the clustering in previous.';
