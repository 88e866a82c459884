-- Takes a composite key apart, for the dbt package and the SQLAlchemy helpers to cast each value.

-- `pgentity install` fills in rendering.key_part_sql, which also serves servers that lack the extension.
CREATE FUNCTION pgentity.quoted_key_part(key text, part int) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @key_part_sql@;

-- Two functions, as the planner inlines only one that has no subquery.
CREATE FUNCTION pgentity.key_part(key text, part int) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN strpos(key, '"') = 0 THEN split_part(btrim(key, '()'), ',', part)
            ELSE pgentity.quoted_key_part(key, part) END;
COMMENT ON FUNCTION pgentity.key_part IS 'One value of a composite key, counting from 1.';
