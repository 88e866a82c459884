-- After https://github.com/pelias/api/issues/588, with invented values.
-- Right: N is North and not South; W 31st is West 31. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE r (id int PRIMARY KEY, address text, city text);
CREATE TEMP TABLE l (LIKE r INCLUDING ALL);
-- 1000 unrelated rows
INSERT INTO r SELECT 1000 + g,
  1 + pg_temp.h(g, 'n', 2000) || ' ' || pg_temp.pick(g, 'di', 'North_ South_ East_ West_    ') || pg_temp.pick(g, 's1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 's2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g, 'st', 'Road Street Lane Avenue Close'),
  pg_temp.pick(g, 't', 'Dayton Tulsa Boise Fresno Omaha Mobile')
FROM generate_series(1, 1000) g;
-- On the left, some of them with a typing slip, and as many that have no match
INSERT INTO l SELECT 1000 + g,
  regexp_replace(1 + pg_temp.h(g, 'n', 2000) || ' ' || pg_temp.pick(g, 'di', 'North_ South_ East_ West_    ') || pg_temp.pick(g, 's1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 's2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g, 'st', 'Road Street Lane Avenue Close'), '([A-Za-z]{3})[A-Za-z]', '\1'),
  pg_temp.pick(g, 't', 'Dayton Tulsa Boise Fresno Omaha Mobile')
FROM generate_series(10, 2000, 10) g;
-- The case
INSERT INTO l VALUES
  (1, '815 N Juniper St', 'Tulsa'),
  (2, '44 W 31st St', 'Omaha');
INSERT INTO r VALUES
  (1, '815 North Juniper Street', 'Tulsa'),
  (2, '815 South Juniper Street', 'Tulsa'),
  (3, '44 West 31 Street', 'Omaha'),
  (4, '44 West 41 Street', 'Omaha'),
  (5, '44 East 31 Street', 'Omaha');
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM block_tables('l', 'r');
-- The case's pairs that score 0.5 or more must be exactly the true ones
SELECT ARRAY(SELECT left_id || '-' || right_id FROM p
             WHERE greatest(left_id, right_id) < 1000 AND score >= 0.5 ORDER BY 1) = '{1-1,2-3}'::text[] AS ok;
