-- After https://github.com/firefly-iii/firefly-iii/issues/1653, with invented values.
-- Right: 12.40 and 389.99 at one shop, and a purchase and its refund, are not duplicates. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE t (id int PRIMARY KEY, payee text, day date, amount numeric);
-- 1000 unrelated rows
INSERT INTO t SELECT 1000 + g,
  pg_temp.pick(g % 150, 'c1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g % 150, 'c2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g % 150, 'k', 'Stores Garage Cafe Pharmacy Books Energy'),
  date '2024-01-01' + pg_temp.h(g, 'd', 365),
  round(-(100 + pg_temp.h(g, 'a', 20000)) / 100.0, 2)
FROM generate_series(1, 1000) g;
-- A tenth of them again, with a typing slip
INSERT INTO t SELECT 100000 + g,
  regexp_replace(pg_temp.pick(g % 150, 'c1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g % 150, 'c2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g % 150, 'k', 'Stores Garage Cafe Pharmacy Books Energy'), '([A-Za-z]{3})[A-Za-z]', '\1'),
  date '2024-01-01' + pg_temp.h(g, 'd', 365),
  round(-(100 + pg_temp.h(g, 'a', 20000)) / 100.0, 2)
FROM generate_series(10, 1000, 10) g;
-- The case
INSERT INTO t VALUES
  (1, 'Oakline Hardware', '2024-05-10', -12.4),
  (2, 'Oakline Hardware', '2024-05-10', -389.99),
  (3, 'Juniper Shoes', '2024-06-03', -64.5),
  (4, 'Juniper Shoes', '2024-06-03', 64.5);
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM dedupe_table('t');
-- The case's pairs that score 0.5 or more must be exactly the true ones
SELECT ARRAY(SELECT least(left_id, right_id) || '-' || greatest(left_id, right_id) FROM p
             WHERE greatest(left_id, right_id) < 1000 AND score >= 0.5 ORDER BY 1) = '{}'::text[] AS ok;
