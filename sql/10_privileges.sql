-- What ordinary roles may do in schema pgentity. Any function that is not named here is open to all.

-- Default privileges may have opened what was just made.
DO $$
DECLARE
  grantee text;
BEGIN
  FOR grantee IN SELECT 'PUBLIC' UNION
    SELECT a.grantee::regrole::text FROM pg_default_acl d, aclexplode(d.defaclacl) a
    WHERE a.grantee NOT IN (0, d.defaclrole)
  LOOP
    EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA pgentity FROM %s', grantee);
    EXECUTE format('REVOKE ALL ON FUNCTION pgentity.claim_model, pgentity.delete_parts, pgentity.log_change,
                    pgentity.bound_backlog, pgentity.log_alteration FROM %s', grantee);
  END LOOP;
END
$$;

GRANT INSERT (name) ON pgentity.model_claim TO PUBLIC;
GRANT SELECT, DELETE ON pgentity.own_model TO PUBLIC;
GRANT SELECT, INSERT, DELETE ON pgentity.own_choice TO PUBLIC;
GRANT SELECT ON pgentity.usable_chunk, pgentity.usable_model, pgentity.models, pgentity.model_versions,
  pgentity.marked_column, pgentity.stored_vectors, pgentity.jobs TO PUBLIC;
