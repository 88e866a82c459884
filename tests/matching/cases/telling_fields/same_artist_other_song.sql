-- After https://github.com/beetbox/beets/pull/6843, with invented values.
-- Right: "Swift Water" is not "Swift Horses"; the "feat." title does match. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE r (id int PRIMARY KEY, title text, artist text);
CREATE TEMP TABLE l (LIKE r INCLUDING ALL);
-- 1000 unrelated rows
INSERT INTO r SELECT 1000 + g,
  pg_temp.pick(g, 'a', 'Silent Broken Golden Last Hidden Crimson Frozen Wild Distant Hollow Iron Burning Lost Secret Pale Endless Savage Bright Bitter Quiet Little Final Electric Midnight Northern Velvet Paper Glass Lonely Sweet') || ' ' || pg_temp.pick(g, 'n', 'River Empire Garden Witness Harbour Storm Promise Kingdom Mirror Voyage Orchard Signal Winter Frontier Letter Shadow Island Engine Circus Bridge Hunter Lantern Desert Station Crown Valley Tide Machine Summer Road'),
  pg_temp.pick(g / 5, 'f', 'James Mary Robert Linda David Susan Thomas Karen Daniel Nancy Paul Helen Mark Laura Peter Emma Simon Alice Henry Grace Oscar Ruth Victor Irene Hugo Clara Felix Nora Ivan Maya Omar Priya Chen Sofia Lucas Zara Ethan Chloe Noah Freya') || ' ' || pg_temp.pick(g / 5, 'l1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g / 5, 'l2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw')
FROM generate_series(1, 1000) g;
-- On the left, some of them with a typing slip, and as many that have no match
INSERT INTO l SELECT 1000 + g,
  regexp_replace(pg_temp.pick(g, 'a', 'Silent Broken Golden Last Hidden Crimson Frozen Wild Distant Hollow Iron Burning Lost Secret Pale Endless Savage Bright Bitter Quiet Little Final Electric Midnight Northern Velvet Paper Glass Lonely Sweet') || ' ' || pg_temp.pick(g, 'n', 'River Empire Garden Witness Harbour Storm Promise Kingdom Mirror Voyage Orchard Signal Winter Frontier Letter Shadow Island Engine Circus Bridge Hunter Lantern Desert Station Crown Valley Tide Machine Summer Road'), '([A-Za-z]{3})[A-Za-z]', '\1'),
  pg_temp.pick(g / 5, 'f', 'James Mary Robert Linda David Susan Thomas Karen Daniel Nancy Paul Helen Mark Laura Peter Emma Simon Alice Henry Grace Oscar Ruth Victor Irene Hugo Clara Felix Nora Ivan Maya Omar Priya Chen Sofia Lucas Zara Ethan Chloe Noah Freya') || ' ' || pg_temp.pick(g / 5, 'l1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g / 5, 'l2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw')
FROM generate_series(10, 2000, 10) g;
-- The case
INSERT INTO l VALUES
  (1, 'Swift Water', 'Juno Marsh'),
  (2, 'Drift Away Home (feat. Kit Alder)', 'Juno Marsh');
INSERT INTO r VALUES
  (1, 'Swift Horses', 'Juno Marsh'),
  (2, 'Drift Away Home', 'Juno Marsh');
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM block_tables('l', 'r');
-- The case's pairs that score 0.5 or more must be exactly the true ones
SELECT ARRAY(SELECT left_id || '-' || right_id FROM p
             WHERE greatest(left_id, right_id) < 1000 AND score >= 0.5 ORDER BY 1) = '{2-2}'::text[] AS ok;
