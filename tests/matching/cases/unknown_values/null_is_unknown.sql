-- Right: bank lines, which have no town or tax id, match by name as they do when only the name is compared.
CREATE FUNCTION pg_temp.h(s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x'||substr(md5(s),1,7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.w(s text) RETURNS text LANGUAGE sql AS $$ SELECT initcap(string_agg(substr('bdfgklmnprstvz',1+pg_temp.h(s||i,14),1)||substr('aeiou',1+pg_temp.h(i||s,5),1),'' ORDER BY i)) FROM generate_series(1,3) i $$;
CREATE TEMP TABLE firms AS SELECT i AS id, pg_temp.w('a'||i)||' '||(ARRAY['Logistics','Catering','Plumbing','Software','Motors'])[1+i%5]||' Ltd' AS name,
  pg_temp.w('t'||i%40) AS town, 'GB'||100000000+pg_temp.h('x'||i,99999999) AS tax_id FROM generate_series(1,5000) i;
CREATE TEMP TABLE suppliers AS SELECT * FROM firms WHERE id<=1000;
CREATE TEMP TABLE payees AS
  SELECT id, replace(name,'Ltd','Limited') AS name, town, tax_id FROM firms WHERE pg_temp.h('k'||id,5)<2
  UNION ALL SELECT id, 'BACS '||upper(name)||' REF '||pg_temp.h('r'||id,999999), NULL, NULL FROM firms WHERE pg_temp.h('k'||id,5)>=2;
SELECT count(*) FILTER (WHERE left_id = right_id) >= 560 AND count(*) FILTER (WHERE left_id <> right_id) <= 30 AS ok
FROM block_tables('payees', 'suppliers', 1, min_score => 0.5) c JOIN payees p ON p.id = left_id::int WHERE p.town IS NULL;
