-- After https://github.com/moj-analytical-services/uk_address_matcher/pull/186, with invented values.
-- Right: flats 1 to 6 of one building are six addresses. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE t (id int PRIMARY KEY, address text, postcode text);
-- 1000 unrelated rows
INSERT INTO t SELECT 1000 + g,
  CASE WHEN pg_temp.h(g, 'fl', 4) = 0 THEN 'Flat ' || 1 + pg_temp.h(g, 'fn', 9) || ', ' ELSE '' END || 1 + pg_temp.h(g, 'n', 150) || ' ' || pg_temp.pick(g, 's1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 's2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g, 'st', 'Road Street Lane Avenue Close') || ', ' || pg_temp.pick(g, 't', 'Leeds York Derby Bath Hull Exeter Luton Dover Ely Truro Wigan Poole Crewe Ripon Stoke'),
  chr(65 + pg_temp.h(g, 'p1', 26)) || chr(65 + pg_temp.h(g, 'p2', 26)) || 1 + pg_temp.h(g, 'p3', 20) || ' ' || pg_temp.h(g, 'p4', 9) || chr(65 + pg_temp.h(g, 'p5', 26)) || chr(65 + pg_temp.h(g, 'p6', 26))
FROM generate_series(1, 1000) g;
-- A tenth of them again, with a typing slip
INSERT INTO t SELECT 100000 + g,
  regexp_replace(CASE WHEN pg_temp.h(g, 'fl', 4) = 0 THEN 'Flat ' || 1 + pg_temp.h(g, 'fn', 9) || ', ' ELSE '' END || 1 + pg_temp.h(g, 'n', 150) || ' ' || pg_temp.pick(g, 's1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 's2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g, 'st', 'Road Street Lane Avenue Close') || ', ' || pg_temp.pick(g, 't', 'Leeds York Derby Bath Hull Exeter Luton Dover Ely Truro Wigan Poole Crewe Ripon Stoke'), '([A-Za-z]{3})[A-Za-z]', '\1'),
  chr(65 + pg_temp.h(g, 'p1', 26)) || chr(65 + pg_temp.h(g, 'p2', 26)) || 1 + pg_temp.h(g, 'p3', 20) || ' ' || pg_temp.h(g, 'p4', 9) || chr(65 + pg_temp.h(g, 'p5', 26)) || chr(65 + pg_temp.h(g, 'p6', 26))
FROM generate_series(10, 1000, 10) g;
-- The case
INSERT INTO t VALUES
  (1, 'Flat 1, 40 Juniper Road, Leeds', 'LS8 2QP'),
  (2, 'Flat 2, 40 Juniper Road, Leeds', 'LS8 2QP'),
  (3, 'Flat 3, 40 Juniper Road, Leeds', 'LS8 2QP'),
  (4, 'Flat 4, 40 Juniper Road, Leeds', 'LS8 2QP'),
  (5, 'Flat 5, 40 Juniper Road, Leeds', 'LS8 2QP'),
  (6, 'Flat 6, 40 Juniper Road, Leeds', 'LS8 2QP');
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM dedupe_table('t');
-- The case's pairs that score 0.5 or more must be exactly the true ones
SELECT ARRAY(SELECT least(left_id, right_id) || '-' || greatest(left_id, right_id) FROM p
             WHERE greatest(left_id, right_id) < 1000 AND score >= 0.5 ORDER BY 1) = '{}'::text[] AS ok;
