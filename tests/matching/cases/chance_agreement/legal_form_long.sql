-- After https://github.com/psolin/cleanco/issues/43, with invented values.
-- Right: ZEFIR with its legal form spelt out goes to ZEFIR Sp. z o.o., and not to KOBRA. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE r (id int PRIMARY KEY, name text);
CREATE TEMP TABLE l (LIKE r INCLUDING ALL);
-- 1000 unrelated rows
INSERT INTO r SELECT 1000 + g,
  upper(pg_temp.pick(g, 'a', 'Bud Pol Trans Agro Met Eko Dom Stal Drew Tech Inter Mar Kam Wod Elektro Auto Term Graf Med Hydro') || pg_temp.pick(g, 'b', 'max ex pol mix bud tech mar ix tor system land serwis mont plast lux') || ' ' || pg_temp.pick(g, 'c', 'Nowak Kowal Mazur Krol Wojcik Sikora Baran Duda Lis Zajac Gdynia Radom Opole Kielce Tarnow')) || ' ' || pg_temp.pick(g, 'lf', 'Sp._z_o.o. Sp._z_o.o. Sp._z_o.o. S.A. Sp.j.')
FROM generate_series(1, 1000) g;
-- On the left, some of them with a typing slip, and as many that have no match
INSERT INTO l SELECT 1000 + g,
  regexp_replace(upper(pg_temp.pick(g, 'a', 'Bud Pol Trans Agro Met Eko Dom Stal Drew Tech Inter Mar Kam Wod Elektro Auto Term Graf Med Hydro') || pg_temp.pick(g, 'b', 'max ex pol mix bud tech mar ix tor system land serwis mont plast lux') || ' ' || pg_temp.pick(g, 'c', 'Nowak Kowal Mazur Krol Wojcik Sikora Baran Duda Lis Zajac Gdynia Radom Opole Kielce Tarnow')) || ' ' || pg_temp.pick(g, 'lf', 'Sp._z_o.o. Sp._z_o.o. Sp._z_o.o. S.A. Sp.j.'), '([A-Za-z]{3})[A-Za-z]', '\1')
FROM generate_series(10, 2000, 10) g;
-- The case
INSERT INTO l VALUES
  (1, 'ZEFIR spółka z ograniczoną odpowiedzialnością');
INSERT INTO r VALUES
  (2, 'KOBRA spółka z ograniczoną odpowiedzialnością'),
  (3, 'ZEFIR Sp. z o.o.');
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM block_tables('l', 'r');
-- The case's pairs that score 0.5 or more must be exactly the true ones
SELECT ARRAY(SELECT left_id || '-' || right_id FROM p
             WHERE greatest(left_id, right_id) < 1000 AND score >= 0.5 ORDER BY 1) = '{1-3}'::text[] AS ok;
