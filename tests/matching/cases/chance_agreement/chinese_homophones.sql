-- After https://github.com/infinilabs/analysis-pinyin/issues/288, with invented values.
-- Right: names that share no character, but sound alike, are different people. ok = true.
CREATE FUNCTION pg_temp.h(g int, s text, n int) RETURNS int LANGUAGE sql AS $$ SELECT ('x' || left(md5(s || g), 7))::bit(28)::int % n $$;
CREATE FUNCTION pg_temp.pick(g int, s text, words text) RETURNS text LANGUAGE sql AS
  $$ SELECT replace(a[1 + pg_temp.h(g, s, cardinality(a))], '_', ' ') FROM string_to_array(words, ' ') a $$;
CREATE TEMP TABLE r (id int PRIMARY KEY, name text);
CREATE TEMP TABLE l (LIKE r INCLUDING ALL);
-- 1000 unrelated rows
INSERT INTO r SELECT 1000 + g,
  pg_temp.pick(g, 'a', '王 李 张 刘 陈 杨 黄 赵 周 吴 徐 孙 马 朱 胡 郭 何 林 罗 高') || pg_temp.pick(g, 'b', '建 志 晓 文 国 海 春 秀 玉 德 永 宝 俊 美 雪 天 成 光 小 红') || pg_temp.pick(g, 'c', '华 军 平 英 兰 强 龙 梅 波 刚 芳 勇 霞 涛 杰 婷 鹏 云 峰 燕')
FROM generate_series(1, 1000) g;
-- On the left, some of them with a typing slip, and as many that have no match
INSERT INTO l SELECT 1000 + g,
  overlay(pg_temp.pick(g, 'a', '王 李 张 刘 陈 杨 黄 赵 周 吴 徐 孙 马 朱 胡 郭 何 林 罗 高') || pg_temp.pick(g, 'b', '建 志 晓 文 国 海 春 秀 玉 德 永 宝 俊 美 雪 天 成 光 小 红') || pg_temp.pick(g, 'c', '华 军 平 英 兰 强 龙 梅 波 刚 芳 勇 霞 涛 杰 婷 鹏 云 峰 燕') placing ' ' from 2 for 0)
FROM generate_series(10, 2000, 10) g;
-- The case
INSERT INTO l VALUES
  (1, '柳世伟'),
  (2, '章丽'),
  (3, '汪明');
INSERT INTO r VALUES
  (1, '刘诗薇'),
  (2, '张力'),
  (3, '王鸣');
CREATE TEMP TABLE p AS SELECT left_id::int, right_id::int, score, rank FROM block_tables('l', 'r');
-- The case's pairs that score 0.5 or more must be exactly the true ones
SELECT ARRAY(SELECT left_id || '-' || right_id FROM p
             WHERE greatest(left_id, right_id) < 1000 AND score >= 0.5 ORDER BY 1) = '{}'::text[] AS ok;
