-- Right: one correct "no" does not cost unrelated true pairs.
CREATE FUNCTION pg_temp.h(s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x'||substr(md5(s),1,7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.w(s text) RETURNS text LANGUAGE sql AS $$ SELECT initcap(string_agg(substr('bdfgklmnprstvz',1+pg_temp.h(s||i,14),1)||substr('aeiou',1+pg_temp.h(i||s,5),1),'' ORDER BY i)) FROM generate_series(1,3) i $$;
CREATE TEMP TABLE base AS SELECT i, pg_temp.w('f'||pg_temp.h('f'||i,200)) AS f, pg_temp.w('l'||pg_temp.h('l'||i,500)) AS l,
  (5550000000+pg_temp.h('p'||i,9999999))::text AS phone,
  pg_temp.h('n'||i,999)||' '||pg_temp.w('s'||pg_temp.h('s'||i,200))||' Street '||pg_temp.w('c'||pg_temp.h('c'||i,20))||' '||10000+pg_temp.h('c'||i,20)*7 AS address
FROM generate_series(1,3000) i;
CREATE TEMP TABLE t AS
  SELECT i AS id, f||' '||l AS name, lower(f||'.'||l)||'@example.com' AS email, phone, address FROM base
  UNION ALL  -- 600 true duplicates (id + 10000), each with some field missing or shortened
  SELECT 10000+i, f||' '||l, CASE WHEN i%3>0 THEN lower(f||'.'||l)||'@example.com' END, CASE WHEN i%4>0 THEN phone END,
         CASE WHEN i%5>0 THEN replace(address,'Street','St') END FROM base WHERE i<=600
  UNION ALL  -- 100 spouses (id + 20000): another first name and e-mail
  SELECT 20000+i, pg_temp.w('g'||i)||' '||l, CASE WHEN i%2=0 THEN lower(pg_temp.w('g'||i))||'@example.org' END, phone, address FROM base WHERE i>2900;
INSERT INTO t SELECT 40000, name||' Jr', NULL, phone, address FROM t WHERE id=2000;
CREATE TEMP TABLE verdicts AS SELECT 2000 AS left_id, 40000 AS right_id, false AS is_match;
SELECT count(*) >= 594 AS ok FROM dedupe_table('t', min_score => 0.5, labels => 'verdicts') WHERE abs(left_id::int - right_id::int) = 10000;
