-- What ordinary roles may do in schema pgentity. Any function that is not named here is open to all.

DO $$
DECLARE
  grantee text;
  stored regclass;
BEGIN
  -- Default privileges may have opened what was just made.
  FOR grantee IN SELECT 'PUBLIC' UNION
    SELECT a.grantee::regrole::text FROM pg_default_acl d, aclexplode(d.defaclacl) a
    WHERE a.grantee NOT IN (0, d.defaclrole)
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %s', (
      SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
      WHERE relnamespace = 'pgentity'::regnamespace AND relkind IN ('r', 'v')), grantee);
    EXECUTE format('REVOKE ALL ON FUNCTION pgentity.claim_model, pgentity.delete_parts, pgentity.forget_models,
                    pgentity.follow_ddl, pgentity.record_restored, pgentity.write_blob, pgentity.log_keys,
                    pgentity.bound_backlog, pgentity.lock_gently, pgentity.place_triggers, pgentity.drop_triggers,
                    pgentity.log_change FROM %s', grantee);
  END LOOP;
  -- Members of pg_read_all_data and pg_write_all_data need no grant. Only row security holds them.
  FOR stored IN SELECT polrelid FROM pg_policy JOIN pg_class c ON c.oid = polrelid
                WHERE relnamespace = 'pgentity'::regnamespace
  LOOP
    EXECUTE format('ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY; GRANT SELECT ON %1$s TO PUBLIC', stored);
  END LOOP;
END
$$;

GRANT INSERT (name) ON pgentity.model_claim TO PUBLIC;
GRANT SELECT, DELETE ON pgentity.own_model TO PUBLIC;
GRANT SELECT, INSERT, DELETE ON pgentity.own_choice TO PUBLIC;
GRANT SELECT ON pgentity.usable_chunk, pgentity.usable_model, pgentity.models, pgentity.model_versions,
  pgentity.marked_column, pgentity.stored_vectors, pgentity.jobs TO PUBLIC;
-- An owner who restores an indexed table makes its triggers.
GRANT EXECUTE ON FUNCTION pgentity.log_change TO PUBLIC;
-- A restore copies into these even if it has no rows for them. Their trigger takes rows only from a superuser.
GRANT SELECT, INSERT ON pgentity.model, pgentity.choice, pgentity.chunk, pgentity.index_delta, pgentity.index_change,
  pgentity.index_table TO PUBLIC;
