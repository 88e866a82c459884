-- After https://github.com/Bergvca/string_grouper/issues/64, with invented values.
-- Right: three plain duplicates match beside 6 unrelated rows, and still match beside 100. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE t (id int PRIMARY KEY, name text);
-- 100 unrelated rows
INSERT INTO t SELECT 1000 + g,
  pg_temp.pick(g, 'c1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 'c2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g, 'k', 'Logistics Foods Capital Engineering Dental Motors Media Timber Textiles Software Energy Travel Printing Plastics Security Farms Marine Partners Roofing Optics') || ' ' || pg_temp.pick(g, 'lf', 'Ltd Ltd Limited LLC Inc PLC LP')
FROM generate_series(1, 100) g;
-- The case
INSERT INTO t VALUES
  (1, 'Pike and Gannet Ltd'),
  (2, 'Pike & Gannet Ltd'),
  (3, 'Orla Vance Roofing Ltd'),
  (4, 'ORLA VANCE ROOFING LTD.'),
  (5, 'Zenvar Oil Company'),
  (6, 'Zenvar Oil Co');
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM dedupe_table('t');
CREATE TEMP TABLE small AS SELECT * FROM t WHERE id <= 1006;
SELECT (SELECT count(*) = 3 FROM dedupe_table('small') WHERE left_id::int + right_id::int IN (3, 7, 11) AND abs(left_id::int - right_id::int) = 1 AND score >= 0.5)
   AND (SELECT count(*) = 3 FROM p WHERE left_id + right_id IN (3, 7, 11) AND abs(left_id - right_id) = 1 AND score >= 0.5) AS ok;
