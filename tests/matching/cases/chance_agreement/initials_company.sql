-- After https://github.com/opensanctions/nomenklatura/issues/193, with invented values.
-- Right: names that share only "Company" do not match. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE r (id int PRIMARY KEY, name text);
CREATE TEMP TABLE l (LIKE r INCLUDING ALL);
-- 1000 unrelated rows
INSERT INTO r SELECT 1000 + g,
  pg_temp.pick(g, 'c1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 'c2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g, 'k', 'Logistics Foods Capital Engineering Dental Motors Media Timber Textiles Software Energy Travel Printing Plastics Security Farms Marine Partners Roofing Optics') || ' ' || pg_temp.pick(g, 'lf', 'Ltd Ltd Limited LLC Inc PLC LP')
FROM generate_series(1, 1000) g;
-- On the left, some of them with a typing slip, and as many that have no match
INSERT INTO l SELECT 1000 + g,
  regexp_replace(pg_temp.pick(g, 'c1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 'c2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g, 'k', 'Logistics Foods Capital Engineering Dental Motors Media Timber Textiles Software Energy Travel Printing Plastics Security Farms Marine Partners Roofing Optics') || ' ' || pg_temp.pick(g, 'lf', 'Ltd Ltd Limited LLC Inc PLC LP'), '([A-Za-z]{3})[A-Za-z]', '\1')
FROM generate_series(10, 2000, 10) g;
-- The case
INSERT INTO l VALUES
  (1, 'K-T-W Company');
INSERT INTO r VALUES
  (1, 'Zenvar Company');
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM block_tables('l', 'r');
-- The case's pairs that score 0.5 or more must be exactly the true ones
SELECT ARRAY(SELECT left_id || '-' || right_id FROM p
             WHERE greatest(left_id, right_id) < 1000 AND score >= 0.5 ORDER BY 1) = '{}'::text[] AS ok;
