-- After https://github.com/koala73/worldmonitor/pull/6867, with invented values.
-- Right: 1L is not 3 Litres, and 5kg is not 500g. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE r (id int PRIMARY KEY, name text);
CREATE TEMP TABLE l (LIKE r INCLUDING ALL);
-- 1000 unrelated rows
INSERT INTO r SELECT 1000 + g,
  pg_temp.pick(g / 4, 'b1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g / 4, 'b2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g, 'v', 'Organic Classic Light Smoked Fresh Spicy Sweet Pure') || ' ' || pg_temp.pick(g, 'p', 'Rice Pasta Honey Coffee Tea Butter Yoghurt Flour Oats Lentils Mustard Ketchup Cocoa Almonds Raisins') || ' ' || pg_temp.pick(g, 'z', '100g 200g 250g 400g 500g 750g 1kg 2kg')
FROM generate_series(1, 1000) g;
-- On the left, some of them with a typing slip, and as many that have no match
INSERT INTO l SELECT 1000 + g,
  regexp_replace(pg_temp.pick(g / 4, 'b1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g / 4, 'b2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ' ' || pg_temp.pick(g, 'v', 'Organic Classic Light Smoked Fresh Spicy Sweet Pure') || ' ' || pg_temp.pick(g, 'p', 'Rice Pasta Honey Coffee Tea Butter Yoghurt Flour Oats Lentils Mustard Ketchup Cocoa Almonds Raisins') || ' ' || pg_temp.pick(g, 'z', '100g 200g 250g 400g 500g 750g 1kg 2kg'), '([A-Za-z]{3})[A-Za-z]', '\1')
FROM generate_series(10, 2000, 10) g;
-- The case
INSERT INTO l VALUES
  (1, 'Solvia Rapeseed Oil 1L'),
  (2, 'Tamaro Basmati Rice 5kg');
INSERT INTO r VALUES
  (1, 'Solvia Rapeseed Oil 3 Litres'),
  (2, 'Tamaro Basmati Rice 500g');
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM block_tables('l', 'r');
-- The case's pairs that score 0.5 or more must be exactly the true ones
SELECT ARRAY(SELECT left_id || '-' || right_id FROM p
             WHERE greatest(left_id, right_id) < 1000 AND score >= 0.5 ORDER BY 1) = '{}'::text[] AS ok;
