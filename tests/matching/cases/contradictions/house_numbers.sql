-- After https://github.com/dedupeio/address-matching/issues/7, with invented values.
-- Right: houses 1 to 30 in 40 streets are different addresses: 1200 entities (2% either way is allowed). ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE t AS SELECT g AS id,
  1 + g % 30 || ' ' || pg_temp.pick(g / 30, 's1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g / 30, 's2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g / 30, 'st', 'Road Street Lane Avenue Close') || ', ' || pg_temp.pick(g / 30, 't', 'Leeds York Derby Bath Hull Exeter Luton Dover Ely Truro Wigan Poole Crewe Ripon Stoke') AS address,
  chr(65 + pg_temp.h(g / 30, 'p1', 26)) || chr(65 + pg_temp.h(g / 30, 'p2', 26)) || 1 + pg_temp.h(g / 30, 'p3', 20) || ' ' || pg_temp.h(g / 30, 'p4', 9) || chr(65 + pg_temp.h(g / 30, 'p5', 26)) || chr(65 + pg_temp.h(g / 30, 'p6', 26)) AS postcode
FROM generate_series(0, 1199) g;
-- A tenth again, in capitals and abbreviated
INSERT INTO t SELECT id + 10000, upper(replace(replace(replace(address, ',', ''), 'Road', 'Rd'), 'Street', 'St')), postcode FROM t WHERE id % 10 = 3;
CREATE TEMP TABLE p AS SELECT * FROM dedupe_table('t');
CREATE TEMP TABLE c AS SELECT id::int, cluster_id FROM cluster_pairs('p', same_table => true);
SELECT count(DISTINCT coalesce(cluster_id, 'alone ' || id)) BETWEEN 1176 AND 1224 AS ok FROM t LEFT JOIN c USING (id);
