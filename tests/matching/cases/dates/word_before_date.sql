-- Right: a name before a date counts, so each visit meets its own, and the two strangers meet nobody.
CREATE TEMP TABLE a (id int PRIMARY KEY, visit text);
CREATE TEMP TABLE b (LIKE a INCLUDING ALL);
INSERT INTO a VALUES (1, 'Okafor 5 March 2020'), (2, 'Lindqvist 5 March 2020'), (3, 'Tamura 17 June 2021'), (4, 'Smith 9 May 2022');
INSERT INTO b VALUES (1, 'Okafor, 5 Mar 2020'), (2, 'Lindqvist, 5 Mar 2020'), (3, 'Tamura, 17 Jun 2021'), (5, 'Jones 9 May 2022');
SELECT ARRAY(SELECT left_id || '-' || right_id FROM block_tables('a', 'b') WHERE score >= 0.5 ORDER BY 1) = '{1-1,2-2,3-3}'::text[] AS ok;
