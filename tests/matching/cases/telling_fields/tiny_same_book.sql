-- After https://github.com/JabRef/jabref/issues/8885, with invented values.
-- Right: chapters with other titles, authors and pages are different entries. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE t (id int PRIMARY KEY, title text, authors text, venue text, year int, pages text);
-- 6 unrelated rows
INSERT INTO t SELECT 1000 + g,
  pg_temp.pick(g, 'a', 'Effects_of Modelling Trends_in Measuring A_review_of Predicting Drivers_of Mapping') || ' ' || pg_temp.pick(g, 'b', 'soil_carbon coral_reefs wheat_yield sleep_quality urban_heat air_pollution gut_bacteria bone_density river_flow bird_song trade_policy memory_recall solar_cells blood_pressure child_literacy forest_fires sea_ice crop_pests wage_growth lung_function protein_folding road_safety voter_turnout malaria_risk') || ' ' || pg_temp.pick(g, 'c', 'and under after with') || ' ' || pg_temp.pick(g, 'd', 'soil_carbon coral_reefs wheat_yield sleep_quality urban_heat air_pollution gut_bacteria bone_density river_flow bird_song trade_policy memory_recall solar_cells blood_pressure child_literacy forest_fires sea_ice crop_pests wage_growth lung_function protein_folding road_safety voter_turnout malaria_risk') || ' in ' || pg_temp.pick(g, 'e', 'Kenya Peru Norway Japan Canada Nepal Spain Ghana Chile Iran'),
  pg_temp.pick(g, 'l1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 'l2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ', ' || pg_temp.pick(g, 'f', 'James Mary Robert Linda David Susan Thomas Karen Daniel Nancy Paul Helen Mark Laura Peter Emma Simon Alice Henry Grace Oscar Ruth Victor Irene Hugo Clara Felix Nora Ivan Maya Omar Priya Chen Sofia Lucas Zara Ethan Chloe Noah Freya') || ' and ' || pg_temp.pick(g, 'm1', 'Ash Black Brad Cald Dun Fair Gold Hart Kings Lang Mar North Oak Pem Rad Shel Stan Thorn Wake Whit Win Wood Har Bel Cros Red Hol Mil Ather Bram') || pg_temp.pick(g, 'm2', 'ford ley ton wood well field more by worth ham croft er man son ridge wick stone brook dale shaw') || ', ' || pg_temp.pick(g, 'f2', 'James Mary Robert Linda David Susan Thomas Karen Daniel Nancy Paul Helen Mark Laura Peter Emma Simon Alice Henry Grace Oscar Ruth Victor Irene Hugo Clara Felix Nora Ivan Maya Omar Priya Chen Sofia Lucas Zara Ethan Chloe Noah Freya'),
  'Journal of ' || initcap(pg_temp.pick(g, 'j', 'soil_carbon coral_reefs wheat_yield sleep_quality urban_heat air_pollution gut_bacteria bone_density river_flow bird_song trade_policy memory_recall solar_cells blood_pressure child_literacy forest_fires sea_ice crop_pests wage_growth lung_function protein_folding road_safety voter_turnout malaria_risk')),
  1995 + pg_temp.h(g, 'y', 30),
  1 + pg_temp.h(g, 'pg', 400) || '-' || 12 + pg_temp.h(g, 'pg', 400)
FROM generate_series(1, 6) g;
-- The case
INSERT INTO t VALUES
  (1, 'Tidal marsh restoration', 'Ibarra, Noemi', 'Handbook of Coastal Wetland Ecology and Management', 2016, '33-58'),
  (2, 'Invasive crabs', 'Szabo, Denes', 'Handbook of Coastal Wetland Ecology and Management', 2016, '201-230');
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM dedupe_table('t');
-- The case's pairs that score 0.5 or more must be exactly the true ones
SELECT ARRAY(SELECT least(left_id, right_id) || '-' || greatest(left_id, right_id) FROM p
             WHERE greatest(left_id, right_id) < 1000 AND score >= 0.5 ORDER BY 1) = '{}'::text[] AS ok;
