-- Linking: which entries of a catalogue a text mentions.

CREATE FUNCTION train_linker(
  name text, entities regclass, aliases regclass DEFAULT NULL, relations regclass DEFAULT NULL,
  documents regclass DEFAULT NULL, mentions regclass DEFAULT NULL, options jsonb DEFAULT '{}',
  labelling_functions regclass[] DEFAULT NULL, slices regclass DEFAULT NULL)
RETURNS jsonb LANGUAGE sql VOLATILE
RETURN pgentity.write('train_linker', jsonb_build_object(
  'name', name, 'entities', entities::oid, 'aliases', aliases::oid, 'relations', relations::oid,
  'documents', documents::oid, 'mentions', mentions::oid, 'options', options,
  'labelling_functions', labelling_functions::oid[], 'slices', slices::oid))::jsonb;
COMMENT ON FUNCTION train_linker IS
  'Trains a linker on a catalogue, with labelled text or without, stores it under a name, and returns a summary.';

CREATE FUNCTION pgentity.links(function text, arguments jsonb)
RETURNS TABLE (source_id text, mention text, start_pos int, length int, entity_id text, title text,
               score float8, rank int) LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT unnest(columns[1]::text[]), unnest(columns[2]::text[]), unnest(columns[3]::int[]),
         unnest(columns[4]::int[]), unnest(columns[5]::text[]), unnest(columns[6]::text[]),
         unnest(columns[7]::float8[]), unnest(columns[8]::int[])
  FROM pgentity.read(function, arguments);
END;

CREATE FUNCTION link_entities(
  input text, linker text DEFAULT NULL, min_score float8 DEFAULT NULL, top int DEFAULT 1)
RETURNS TABLE (mention text, start_pos int, length int, entity_id text, title text, score float8, rank int)
LANGUAGE sql STABLE SET plan_cache_mode = force_generic_plan
BEGIN ATOMIC
  SELECT l.mention, l.start_pos, l.length, l.entity_id, l.title, l.score, l.rank
  FROM pgentity.links('link_entities', jsonb_build_object(
    'text', input, 'linker', linker, 'min_score', min_score, 'top', top)) l
  WHERE pgentity.within_limit('input', input);
END;
COMMENT ON FUNCTION link_entities IS
  'The mentions in a text, each with the entity that it most likely means, or with the top few.';

CREATE FUNCTION link_table(
  source regclass, text_column text, linker text DEFAULT NULL, key text DEFAULT NULL,
  mentions regclass DEFAULT NULL, min_score float8 DEFAULT NULL, top int DEFAULT 1,
  options jsonb DEFAULT '{}')
RETURNS TABLE (source_id text, mention text, start_pos int, length int, entity_id text, title text,
               score float8, rank int) LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT * FROM pgentity.links('link_table', jsonb_build_object(
    'source', source::oid, 'text_column', text_column, 'linker', linker, 'key', key,
    'mentions', mentions::oid, 'min_score', min_score, 'top', top, 'options', options));
END;
COMMENT ON FUNCTION link_table IS
  'link_entities for every row of a table, in batches. With mentions, it links exactly those spans.';

CREATE FUNCTION evaluate_linker(
  linker text, documents regclass, mentions regclass,
  spans_given boolean DEFAULT true, min_score float8 DEFAULT NULL, slices regclass DEFAULT NULL)
RETURNS TABLE (slice text, mention_count bigint, link_count bigint, correct_count bigint,
               "precision" float8, recall float8, f1 float8) LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT unnest(columns[1]::text[]), unnest(columns[2]::bigint[]), unnest(columns[3]::bigint[]),
         unnest(columns[4]::bigint[]), unnest(columns[5]::float8[]), unnest(columns[6]::float8[]),
         unnest(columns[7]::float8[])
  FROM pgentity.read('evaluate_linker', jsonb_build_object(
    'linker', linker, 'documents', documents::oid, 'mentions', mentions::oid,
    'spans_given', spans_given, 'min_score', min_score, 'slices', slices::oid));
END;
COMMENT ON FUNCTION evaluate_linker IS
  'Precision, recall and F1 against labelled mentions, for all entities, for head, torso, tail and unseen ones, and by slice.';
