-- After https://github.com/smartchicago/kimball/issues/179, with invented values.
-- Right: three relatives at each of 300 addresses, with their own first names and birth dates, are different
--   people: 900 entities (2% either way is allowed). ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE t AS SELECT g AS id,
  pg_temp.pick(g / 3, 'l1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g / 3, 'l2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') AS last_name,
  (string_to_array('James Mary Robert Linda David Susan Thomas Karen Daniel Nancy Paul Helen Mark Laura Peter Emma Simon Alice Henry Grace Oscar Ruth Victor Irene Hugo Clara Felix Nora Ivan Maya Omar Priya Chen Sofia Lucas Zara Ethan Chloe Noah Freya', ' '))[1 + (pg_temp.h(g / 3, 'f', 40) + g % 3 * 7) % 40] AS first_name,
  (date '1940-01-01' + pg_temp.h(g, 'd', 27000)) AS dob,
  1 + pg_temp.h(g / 3, 'n', 150) || ' ' || pg_temp.pick(g / 3, 's1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g / 3, 's2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g / 3, 'st', 'Road Street Lane Avenue Close') AS address,
  chr(65 + pg_temp.h(g / 3, 'p1', 26)) || chr(65 + pg_temp.h(g / 3, 'p2', 26)) || 1 + pg_temp.h(g / 3, 'p3', 20) || ' ' || pg_temp.h(g / 3, 'p4', 9) || chr(65 + pg_temp.h(g / 3, 'p5', 26)) || chr(65 + pg_temp.h(g / 3, 'p6', 26)) AS postcode
FROM generate_series(0, 899) g;
-- A tenth again, with a typing slip
INSERT INTO t SELECT id + 10000, overlay(last_name PLACING '' FROM 4 FOR 1), first_name, dob, address, postcode FROM t WHERE id % 10 = 3;
CREATE TEMP TABLE p AS SELECT * FROM dedupe_table('t');
CREATE TEMP TABLE c AS SELECT id::int, cluster_id FROM cluster_pairs('p', same_table => true);
SELECT count(DISTINCT coalesce(cluster_id, 'alone ' || id)) BETWEEN 882 AND 918 AS ok FROM t LEFT JOIN c USING (id);
