-- The model store. Users reach its tables through the views below, and pg_dump does through 11_dumps.sql.
--
-- Each model has a guard: an empty materialized view whose owner and SELECT grants are the model's. So
-- PostgreSQL itself follows renamed and dropped roles, and restores access by name in another cluster. Of
-- the objects that can be dropped along with an extension, it is the one that PUBLIC starts with no right to.

CREATE TABLE pgentity.stored_model (
  name text,
  version int,
  kind text NOT NULL,
  format int NOT NULL,
  digest text NOT NULL,
  summary jsonb NOT NULL,
  trained_at timestamptz NOT NULL,
  PRIMARY KEY (name, version)
);

-- In chunks, because pg_dump cannot write a bytea of much over 500 MB.
CREATE TABLE pgentity.stored_chunk (
  name text,
  version int,
  position int,
  blob uuid NOT NULL,
  size int NOT NULL,
  hash bytea NOT NULL,
  PRIMARY KEY (name, version, position)
);

-- A blob is kept in pieces that each fit a page. Row security does not cover TOAST tables or pg_statistic, and
-- members of pg_read_all_data can read both.
CREATE TABLE pgentity.stored_piece (blob uuid, position int, data bytea NOT NULL, PRIMARY KEY (blob, position));
ALTER TABLE pgentity.stored_piece ALTER data SET STORAGE PLAIN, ALTER data SET STATISTICS 0;
ALTER TABLE pgentity.stored_model ALTER summary SET STORAGE MAIN, ALTER summary SET STATISTICS 0;

CREATE FUNCTION pgentity.write_blob(blob uuid, data bytea) RETURNS void LANGUAGE sql VOLATILE
BEGIN ATOMIC
  INSERT INTO pgentity.stored_piece
  SELECT blob, start, substr(data, start, 8000) FROM generate_series(1, length(data), 8000) start;
END;

CREATE FUNCTION pgentity.read_blob(blob uuid) RETURNS bytea LANGUAGE sql STABLE SET row_security = on
RETURN (SELECT string_agg(p.data, '' ORDER BY p.position) FROM pgentity.stored_piece p WHERE p.blob = read_blob.blob);

-- The version that a bare name stands for. `issued` counts trainings, so that no number is given twice.
CREATE TABLE pgentity.stored_choice (
  name text PRIMARY KEY,
  version int NOT NULL,
  pinned boolean NOT NULL,
  issued int NOT NULL
);

-- In the place of foreign keys, as a parallel restore fills these tables in any order.
CREATE FUNCTION pgentity.delete_parts() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  WITH chunks AS (DELETE FROM pgentity.stored_chunk WHERE (name, version) = (OLD.name, OLD.version) RETURNING blob),
       deltas AS (DELETE FROM pgentity.stored_delta WHERE (name, version) = (OLD.name, OLD.version) RETURNING blob)
  DELETE FROM pgentity.stored_piece WHERE blob = ANY (ARRAY(TABLE chunks UNION ALL TABLE deltas));
  DELETE FROM pgentity.stored_choice WHERE (name, version) = (OLD.name, OLD.version);
  RETURN NULL;
END
$$;
CREATE TRIGGER delete_parts AFTER DELETE ON pgentity.stored_model
FOR EACH ROW EXECUTE FUNCTION pgentity.delete_parts();

CREATE FUNCTION pgentity.guard_name(name text) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN 'pgentity.guard_' || left(encode(sha256(convert_to(name, 'UTF8')), 'hex'), 32);

CREATE FUNCTION pgentity.model_guard(name text) RETURNS regclass LANGUAGE sql STABLE PARALLEL SAFE
RETURN to_regclass(pgentity.guard_name(name));

CREATE FUNCTION pgentity.owns_model(name text) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = pgentity.model_guard(name));

-- By the grants themselves, as has_table_privilege is always true for a member of pg_read_all_data.
CREATE FUNCTION pgentity.may_use_model(name text) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM pg_class WHERE oid = pgentity.model_guard(name) AND (pg_has_role(relowner, 'USAGE') OR EXISTS (
      SELECT FROM aclexplode(relacl)
      WHERE privilege_type = 'SELECT' AND (grantee = 0 OR pg_has_role(grantee, 'USAGE')))));
END
$$;

CREATE VIEW pgentity.own_model WITH (security_barrier, check_option = local) AS
SELECT name, version, kind, format, digest, summary FROM pgentity.stored_model WHERE pgentity.owns_model(name);

CREATE VIEW pgentity.own_choice WITH (security_barrier, check_option = local) AS
SELECT name, version, pinned, issued FROM pgentity.stored_choice WHERE pgentity.owns_model(name);

-- A block index holds its table's rows, which only the engine may see.
CREATE VIEW pgentity.usable_chunk WITH (security_barrier) AS
SELECT name, version, position,
       (SELECT string_agg(p.data, '' ORDER BY p.position) FROM pgentity.stored_piece p WHERE p.blob = c.blob) AS data
FROM pgentity.stored_chunk c JOIN pgentity.stored_model USING (name, version)
WHERE pgentity.may_use_model(name) AND kind <> 'block_index';

-- The engine's cache goes by digest, so a digest counts only if the model's own chunks give it.
CREATE VIEW pgentity.usable_model WITH (security_barrier) AS
SELECT m.name, m.version, m.kind, m.digest, m.summary, m.version = h.version AS in_use,
       m.digest = (SELECT encode(sha256(string_agg(c.hash, '' ORDER BY c.position)), 'hex')
                   FROM pgentity.stored_chunk c WHERE (c.name, c.version) = (m.name, m.version)) AS whole
FROM pgentity.stored_model m JOIN pgentity.stored_choice h USING (name) WHERE pgentity.may_use_model(m.name);

CREATE VIEW pgentity.model_versions WITH (security_barrier) AS
SELECT m.name, m.kind, m.version,
       (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = pgentity.model_guard(m.name)) AS owner,
       (SELECT sum(c.size) FROM pgentity.stored_chunk c WHERE (c.name, c.version) = (m.name, m.version)) AS bytes,
       m.trained_at, m.summary, m.version = h.version AND h.pinned AS pinned, m.version = h.version AS in_use
FROM pgentity.stored_model m JOIN pgentity.stored_choice h USING (name) WHERE pgentity.may_use_model(m.name);
COMMENT ON VIEW pgentity.model_versions IS 'Every version of the stored models that the current role may use.';

CREATE VIEW pgentity.models AS
SELECT name, kind, version, owner, bytes, trained_at, summary, pinned FROM pgentity.model_versions WHERE in_use;
COMMENT ON VIEW pgentity.models IS 'The stored models that the current role may use, each at its version in use.';

-- A column of vectors says in its comment which model made it, by these two. Unlike a row of a catalogue, a
-- comment follows its column through a rename, a drop and a dump. Versions with equal weights share a fingerprint.
CREATE FUNCTION pgentity.name_key(name text) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN right(pgentity.guard_name(name), 16);

CREATE FUNCTION pgentity.fingerprint(digest text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN left(digest, 12);

-- Anyone can write such a comment, so it is never parsed as JSON here. The comment of a column's stamp, or of a
-- table of entities, repeats the mark, in case the user describes the vectors in their own words.
CREATE VIEW pgentity.marked_column AS
SELECT DISTINCT a.attrelid AS relation, a.attnum AS number, a.attname AS column_name,
       mark[2] AS name_key, mark[3] AS fingerprint
FROM pg_description d
CROSS JOIN regexp_match(left(d.description, 200),
  '^Kept by pgentity''s embed_[a-z]+[.] (Tells[^{]*)?[{]"model": "([0-9a-f]+)@([0-9a-f]+)"') mark
LEFT JOIN pg_attribute described ON (described.attrelid, described.attnum) = (d.objoid, d.objsubid)
JOIN pg_attribute a ON a.attrelid = d.objoid AND a.attname = CASE
  WHEN d.objsubid = 0 THEN 'embedding' WHEN mark[1] IS NULL THEN described.attname
  ELSE left(described.attname, -length('_stamp'))::name END
WHERE d.objoid >= 16384::oid  -- Lower numbers are PostgreSQL's own objects.
  AND d.classoid = 'pg_class'::regclass AND starts_with(d.description, 'Kept by pgentity') AND mark IS NOT NULL;

CREATE VIEW pgentity.stored_vectors WITH (security_barrier) AS
SELECT c.relation::regclass AS relation, c.column_name::text AS column_name, h.name AS model, used.kind,
       made.version, h.version AS version_in_use, made.version IS DISTINCT FROM coalesce(h.version, 0) AS out_of_date,
       has_column_privilege(c.relation, c.number, 'SELECT') AND has_schema_privilege(t.relnamespace, 'USAGE')
         AND NOT pg_is_other_temp_schema(t.relnamespace) AS readable
FROM pgentity.marked_column c JOIN pg_class t ON t.oid = c.relation
LEFT JOIN pgentity.stored_choice h ON pgentity.name_key(h.name) = c.name_key AND pgentity.model_guard(h.name) IS NOT NULL
LEFT JOIN pgentity.stored_model used ON (used.name, used.version) = (h.name, h.version)
LEFT JOIN LATERAL (
  SELECT m.version FROM pgentity.stored_model m WHERE m.name = h.name AND pgentity.fingerprint(m.digest) = c.fingerprint
  ORDER BY m.version = h.version DESC, m.version DESC LIMIT 1) made ON true
WHERE h.name IS NULL OR pgentity.may_use_model(h.name);
COMMENT ON VIEW pgentity.stored_vectors IS
  'The columns that embed_table and embed_entities keep, and the version that made each. NULL is a dropped one.';

-- A SECURITY DEFINER function cannot see who called it, but the default of a column can.
CREATE VIEW pgentity.model_claim AS SELECT NULL::text AS name, NULL::name AS claimant WHERE false;
ALTER VIEW pgentity.model_claim ALTER claimant SET DEFAULT current_user;

CREATE FUNCTION pgentity.claim_model() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  guard text := pgentity.guard_name(NEW.name);
  grantee text;
BEGIN
  -- Two transactions that claim one name take turns.
  PERFORM pg_advisory_xact_lock(hashtext('pgentity.model'), hashtext(NEW.name));
  -- One whose snapshot misses the other's work fails here, before it trains.
  PERFORM FROM pgentity.stored_choice WHERE name = NEW.name FOR KEY SHARE;
  BEGIN
    EXECUTE format('CREATE MATERIALIZED VIEW %s AS SELECT WITH NO DATA', guard);
  EXCEPTION WHEN duplicate_table THEN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = guard::regclass) THEN
      RAISE serialization_failure USING MESSAGE = format('model "%s" is newer than this transaction', NEW.name);
    END IF;
    RETURN NEW;
  END;
  -- Rows with no guard, as a logical subscriber gets them, must not pass to the next owner of the name.
  DELETE FROM pgentity.stored_model WHERE name = NEW.name;
  EXECUTE format('ALTER MATERIALIZED VIEW %s DEPENDS ON EXTENSION pgentity', guard);
  EXECUTE format('COMMENT ON MATERIALIZED VIEW %s IS %L', guard, 'Access to the model ' || NEW.name);
  FOR grantee IN
    SELECT DISTINCT coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC')
    FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = guard::regclass AND a.grantee <> c.relowner
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %s', guard, grantee);  -- Undoes ALTER DEFAULT PRIVILEGES.
  END LOOP;
  EXECUTE format('ALTER MATERIALIZED VIEW %s OWNER TO %I', guard, NEW.claimant);
  RETURN NEW;
END
$$;
CREATE TRIGGER claim INSTEAD OF INSERT ON pgentity.model_claim
FOR EACH ROW EXECUTE FUNCTION pgentity.claim_model();

-- A model goes with its guard, whether drop_model or DROP OWNED takes that.
CREATE FUNCTION pgentity.forget_models() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  guard text;
BEGIN
  FOR guard IN
    SELECT object_identity FROM pg_event_trigger_dropped_objects()
    WHERE object_type = 'materialized view' AND starts_with(object_identity, 'pgentity.guard_')
  LOOP
    PERFORM pgentity.drop_triggers(right(guard, 32), kept => '{}', patience => '10 s');
    DELETE FROM pgentity.followed_table WHERE tag = right(guard, 32);
    DELETE FROM pgentity.change_log WHERE tag = right(guard, 32);
    DELETE FROM pgentity.stored_model WHERE pgentity.guard_name(name) = guard;
  END LOOP;
END
$$;
CREATE EVENT TRIGGER pgentity_forget_models ON sql_drop WHEN TAG IN ('DROP OWNED', 'DROP MATERIALIZED VIEW')
EXECUTE FUNCTION pgentity.forget_models();
ALTER EVENT TRIGGER pgentity_forget_models ENABLE ALWAYS;

CREATE FUNCTION drop_model(name text) RETURNS void LANGUAGE sql VOLATILE
BEGIN ATOMIC
  SELECT pgentity.write('drop_model', jsonb_build_object('name', name));
END;
COMMENT ON FUNCTION drop_model IS 'Deletes a stored model that the caller owns, or one version of it, as in name@2.';

CREATE FUNCTION grant_model(name text, role text) RETURNS void LANGUAGE sql VOLATILE
BEGIN ATOMIC
  SELECT pgentity.write('grant_model', jsonb_build_object('name', name, 'role', role));
END;
COMMENT ON FUNCTION grant_model IS
  'Lets a role, or ''public'', use every version of a stored model. Each holds traces of the rows that trained it.';

CREATE FUNCTION revoke_model(name text, role text) RETURNS void LANGUAGE sql VOLATILE
BEGIN ATOMIC
  SELECT pgentity.write('revoke_model', jsonb_build_object('name', name, 'role', role));
END;
COMMENT ON FUNCTION revoke_model IS 'Takes back what grant_model gave.';
