-- Right: 1-2 and 3-4 match, and two placeholders do not.
CREATE TEMP TABLE t AS SELECT n::int AS id, name FROM unnest(ARRAY['Acme Inc', 'Acme Incorporated', 'Globex Ltd', 'Globex Limited',
  'Initech Ltd', 'Umbrella Ltd', 'Hooli', 'N/A', 'N/A']) WITH ORDINALITY u(name, n);
SELECT ARRAY(SELECT least(left_id::int, right_id::int) || '-' || greatest(left_id::int, right_id::int)
             FROM dedupe_table('t') WHERE score >= 0.5 ORDER BY 1) = '{1-2,3-4}'::text[] AS ok;
