-- After https://github.com/CodeForPhilly/paws-data-pipeline/issues/588, with invented values.
-- Right: five unrelated names that share a dummy email and phone are five people. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE t (id int PRIMARY KEY, last_name text, first_name text, email text, phone text);
-- 1000 unrelated rows
INSERT INTO t SELECT 1000 + g,
  pg_temp.pick(g, 'l1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 'l2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw'),
  pg_temp.pick(g, 'f', 'James Mary Robert Linda David Susan Thomas Karen Daniel Nancy Paul Helen Mark Laura Peter Emma Simon Alice Henry Grace Oscar Ruth Victor Irene Hugo Clara Felix Nora Ivan Maya Omar Priya Chen Sofia Lucas Zara Ethan Chloe Noah Freya'),
  lower(pg_temp.pick(g, 'f', 'James Mary Robert Linda David Susan Thomas Karen Daniel Nancy Paul Helen Mark Laura Peter Emma Simon Alice Henry Grace Oscar Ruth Victor Irene Hugo Clara Felix Nora Ivan Maya Omar Priya Chen Sofia Lucas Zara Ethan Chloe Noah Freya')) || pg_temp.h(g, 'e', 9000) || '@' || pg_temp.pick(g, 'dom', 'example.com example.org example.net'),
  '07' || 100000000 + pg_temp.h(g, 'ph', 200000000)
FROM generate_series(1, 1000) g;
-- A tenth of them again, with a typing slip
INSERT INTO t SELECT 100000 + g,
  regexp_replace(pg_temp.pick(g, 'l1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 'l2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw'), '([A-Za-z]{3})[A-Za-z]', '\1'),
  pg_temp.pick(g, 'f', 'James Mary Robert Linda David Susan Thomas Karen Daniel Nancy Paul Helen Mark Laura Peter Emma Simon Alice Henry Grace Oscar Ruth Victor Irene Hugo Clara Felix Nora Ivan Maya Omar Priya Chen Sofia Lucas Zara Ethan Chloe Noah Freya'),
  lower(pg_temp.pick(g, 'f', 'James Mary Robert Linda David Susan Thomas Karen Daniel Nancy Paul Helen Mark Laura Peter Emma Simon Alice Henry Grace Oscar Ruth Victor Irene Hugo Clara Felix Nora Ivan Maya Omar Priya Chen Sofia Lucas Zara Ethan Chloe Noah Freya')) || pg_temp.h(g, 'e', 9000) || '@' || pg_temp.pick(g, 'dom', 'example.com example.org example.net'),
  '07' || 100000000 + pg_temp.h(g, 'ph', 200000000)
FROM generate_series(10, 1000, 10) g;
-- The case
INSERT INTO t VALUES
  (1, 'Quigley', 'Tobias', 'noemail@example.com', '0000000000'),
  (2, 'Nakamura', 'Yui', 'noemail@example.com', '0000000000'),
  (3, 'Ferraro', 'Bruno', 'noemail@example.com', '0000000000'),
  (4, 'Osei', 'Abena', 'noemail@example.com', '0000000000'),
  (5, 'Lindqvist', 'Pelle', 'noemail@example.com', '0000000000');
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM dedupe_table('t');
-- The case's pairs that score 0.5 or more must be exactly the true ones
SELECT ARRAY(SELECT least(left_id, right_id) || '-' || greatest(left_id, right_id) FROM p
             WHERE greatest(left_id, right_id) < 1000 AND score >= 0.5 ORDER BY 1) = '{}'::text[] AS ok;
