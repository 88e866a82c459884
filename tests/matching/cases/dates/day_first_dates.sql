-- Right: dates typed day first meet the same dates in the other table, though no day exceeds 12. The amounts settle the order.
CREATE TEMP TABLE b AS SELECT 12 * m + d AS id, 'Window cleaning' AS item, make_date(2026, m, d) AS paid_on,
  CASE WHEN (m + 2 * d) % 5 = 0 THEN 100 + 37 * m + 511 * d END AS amount
FROM generate_series(1, 12) m, generate_series(1, 12) d;
CREATE TEMP TABLE a AS SELECT id, item, to_char(paid_on, 'DD/MM/YYYY') AS paid_on, amount FROM b;
SELECT count(*) FILTER (WHERE left_id = right_id) >= 140 AS ok FROM block_tables('a', 'b', 1);
