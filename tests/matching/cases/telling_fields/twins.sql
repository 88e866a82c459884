-- After https://github.com/NHSDigital/manage-vaccinations-in-schools/pull/2264, with invented values.
-- Right: twins with unrelated first names are different people. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE t (id int PRIMARY KEY, last_name text, first_name text, dob date, address text, postcode text);
-- 1000 unrelated rows
INSERT INTO t SELECT 1000 + g,
  pg_temp.pick(g, 'l1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 'l2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw'),
  pg_temp.pick(g, 'f', 'James Mary Robert Linda David Susan Thomas Karen Daniel Nancy Paul Helen Mark Laura Peter Emma Simon Alice Henry Grace Oscar Ruth Victor Irene Hugo Clara Felix Nora Ivan Maya Omar Priya Chen Sofia Lucas Zara Ethan Chloe Noah Freya'),
  (date '1940-01-01' + pg_temp.h(g, 'd', 27000)),
  1 + pg_temp.h(g, 'n', 150) || ' ' || pg_temp.pick(g, 's1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 's2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g, 'st', 'Road Street Lane Avenue Close'),
  chr(65 + pg_temp.h(g, 'p1', 26)) || chr(65 + pg_temp.h(g, 'p2', 26)) || 1 + pg_temp.h(g, 'p3', 20) || ' ' || pg_temp.h(g, 'p4', 9) || chr(65 + pg_temp.h(g, 'p5', 26)) || chr(65 + pg_temp.h(g, 'p6', 26))
FROM generate_series(1, 1000) g;
-- A tenth of them again, with a typing slip
INSERT INTO t SELECT 100000 + g,
  regexp_replace(pg_temp.pick(g, 'l1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 'l2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw'), '([A-Za-z]{3})[A-Za-z]', '\1'),
  pg_temp.pick(g, 'f', 'James Mary Robert Linda David Susan Thomas Karen Daniel Nancy Paul Helen Mark Laura Peter Emma Simon Alice Henry Grace Oscar Ruth Victor Irene Hugo Clara Felix Nora Ivan Maya Omar Priya Chen Sofia Lucas Zara Ethan Chloe Noah Freya'),
  (date '1940-01-01' + pg_temp.h(g, 'd', 27000)),
  1 + pg_temp.h(g, 'n', 150) || ' ' || pg_temp.pick(g, 's1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 's2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g, 'st', 'Road Street Lane Avenue Close'),
  chr(65 + pg_temp.h(g, 'p1', 26)) || chr(65 + pg_temp.h(g, 'p2', 26)) || 1 + pg_temp.h(g, 'p3', 20) || ' ' || pg_temp.h(g, 'p4', 9) || chr(65 + pg_temp.h(g, 'p5', 26)) || chr(65 + pg_temp.h(g, 'p6', 26))
FROM generate_series(10, 1000, 10) g;
-- The case
INSERT INTO t VALUES
  (1, 'Okonedo', 'Amelia', '2014-03-09', '12 Larch Grove', 'LS8 2QP'),
  (2, 'Okonedo', 'Joshua', '2014-03-09', '12 Larch Grove', 'LS8 2QP'),
  (3, 'Pirelli', 'Matteo', '2012-11-21', '7 Quarry Bank', 'YO3 5TR'),
  (4, 'Pirelli', 'Giulia', '2012-11-21', '7 Quarry Bank', 'YO3 5TR');
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM dedupe_table('t');
-- The case's pairs that score 0.5 or more must be exactly the true ones
SELECT ARRAY(SELECT least(left_id, right_id) || '-' || greatest(left_id, right_id) FROM p
             WHERE greatest(left_id, right_id) < 1000 AND score >= 0.5 ORDER BY 1) = '{}'::text[] AS ok;
