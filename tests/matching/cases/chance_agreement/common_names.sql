-- Right: among 8,000 people with common names, namesakes with other birth dates are strangers. F1 is 0.9 or more.
CREATE FUNCTION pg_temp.h(s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.w(s text) RETURNS text LANGUAGE sql AS $$
  SELECT initcap(string_agg(substr('bdfgklmnprstvz', 1 + pg_temp.h(s || i, 14), 1) || substr('aeiou', 1 + pg_temp.h(i || s, 5), 1), '' ORDER BY i))
  FROM generate_series(1, 3) i $$;
CREATE TEMP TABLE t AS SELECT g AS id,
  pg_temp.w('f' || pg_temp.h('f' || g, 1 + pg_temp.h('F' || g, 200))) AS given, pg_temp.w('l' || pg_temp.h('l' || g, 1 + pg_temp.h('L' || g, 150))) AS family,
  1930 + pg_temp.h('y' || g, 80) AS born_year, 1 + pg_temp.h('m' || g, 12) AS born_month, 1 + pg_temp.h('d' || g, 28) AS born_day
FROM generate_series(1, 8000) g;
-- 800 of them again, each with one slip
INSERT INTO t SELECT id + 10000, CASE WHEN id % 3 = 0 THEN overlay(given PLACING 'h' FROM 3 FOR 1) ELSE given END,
  CASE WHEN id % 3 = 1 THEN overlay(family PLACING '' FROM 4 FOR 1) ELSE family END,
  born_year + (id % 3 = 2)::int, born_month, born_day FROM t WHERE id <= 800;
SELECT 2.0 * count(*) FILTER (WHERE abs(left_id::int - right_id::int) = 10000) / (count(*) + 800) >= 0.9 AS ok
FROM dedupe_table('t', min_score => 0.5);
