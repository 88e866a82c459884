-- How a block index follows its table. Triggers log the keys of changed rows. For all that triggers do not see,
-- there is one check: a look-up trusts the index only for those tables whose state is still as it was recorded,
-- and reads the others. An index is known here by its tag, which ends its guard's name and is in its triggers'.

-- Keys in batches, which are small enough to stay out of TOAST. A batch of NULL says that any row of the relation
-- may have changed, and a NULL key says that some row has none. The relation 0 stands for the whole table.
CREATE TABLE pgentity.change_log (
  tag text COLLATE "C",
  relation oid,
  batch uuid DEFAULT gen_random_uuid(),
  keys text[],
  PRIMARY KEY (tag, relation, batch)
);
ALTER TABLE pgentity.change_log ALTER keys SET STORAGE MAIN, ALTER keys SET STATISTICS 0;

-- The indexed table, and each of its partitions or children. `placement` is the argument of place_triggers.
CREATE TABLE pgentity.followed_table (
  tag text COLLATE "C",
  relation oid,
  placement jsonb NOT NULL,
  state jsonb NOT NULL,
  PRIMARY KEY (tag, relation)
);

CREATE FUNCTION pgentity.family(root oid) RETURNS TABLE (relation oid, parent oid) LANGUAGE sql STABLE
BEGIN ATOMIC
  WITH RECURSIVE family (relation, parent) AS (
    SELECT root, NULL::oid UNION SELECT inhrelid, inhparent FROM pg_inherits JOIN family ON inhparent = relation)
  TABLE family;
END;

-- All that decides how a table's rows read, and whether writes to it are logged. The xmin of a catalogue's row
-- tells that it has been written, even if it is as before, such as a trigger that was disabled for a while.
CREATE FUNCTION pgentity.table_state(index_tag text, relation oid, placement jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
SET jit = off AS $$
DECLARE
  state jsonb;
  own_types oid[];
BEGIN
  SELECT jsonb_build_object(
           'columns', jsonb_object_agg(attname, concat_ws(
             ' ', attnum, CASE atttypid WHEN 'varchar'::regtype THEN 'text'::regtype::oid ELSE atttypid END,
             (SELECT d.oid FROM pg_attrdef d WHERE attgenerated <> '' AND (adrelid, adnum) = (attrelid, attnum)))),
           'declared', jsonb_object_agg(attname, concat(a.xmin, a.ctid)),
           'file', (SELECT relfilenode FROM pg_class WHERE oid = relation),
           'parents', (SELECT string_agg(concat(inhparent, ':', i.xmin), ' ' ORDER BY inhseqno)
                       FROM pg_inherits i WHERE inhrelid = relation))
         || (SELECT jsonb_build_object(
               'triggers', string_agg(concat(right(tgname, -42), ':', tgenabled), ' ' ORDER BY tgname),
               'placed', string_agg(concat(t.oid, ':', t.xmin), ' ' ORDER BY tgname))
             FROM pg_trigger t WHERE tgrelid = relation AND starts_with(tgname, 'pgentity_' || index_tag)),
         array_agg(atttypid) FILTER (WHERE atttypid >= 16384::oid)  -- Lower numbers are PostgreSQL's own.
  INTO state, own_types
  FROM pg_attribute a WHERE attrelid = relation AND (placement -> 'watched' ? attname::text OR attgenerated = 'v');
  IF own_types IS NULL THEN
    RETURN state;
  END IF;
  RETURN state || jsonb_build_object('types', (
    WITH RECURSIVE used (type) AS (
      SELECT unnest(own_types) UNION
      SELECT part FROM used JOIN pg_type t ON t.oid = type, LATERAL (
        VALUES (typbasetype), (typelem) UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
        UNION ALL SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid
        UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid) parts (part)
      WHERE part >= 16384::oid)
    SELECT coalesce(jsonb_object_agg(id, meaning), '{}') FROM used, LATERAL (
      SELECT oid, enumlabel::text FROM pg_enum WHERE enumtypid = type UNION ALL
      SELECT t.oid, string_agg(concat(attnum, ':', atttypid), ' ' ORDER BY attnum)
      FROM pg_type t JOIN pg_attribute ON attrelid = typrelid WHERE t.oid = type GROUP BY t.oid) facts (id, meaning)));
END
$$;

-- New facts, such as an enum's new label, do no harm. Values can have been rewritten only if the table has a new
-- file and one of the columns was altered too: VACUUM FULL does only the one, and GRANT only the other.
CREATE FUNCTION pgentity.still_holds(recorded jsonb, state jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN state @> (recorded - 'file') OR state @> (recorded - 'declared');

CREATE FUNCTION pgentity.log_keys(index_tag text, relation oid, keys text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  batches CONSTANT int := pg_column_size(keys) / 1800 + 1;
BEGIN
  IF batches > 1 THEN
    INSERT INTO pgentity.change_log (tag, relation, keys)
    SELECT index_tag, relation, array_agg(key) FROM unnest(keys) WITH ORDINALITY k (key, n) GROUP BY n % batches;
  ELSIF keys IS DISTINCT FROM '{}' THEN
    INSERT INTO pgentity.change_log (tag, relation, keys) VALUES (index_tag, relation, keys);
  END IF;
END
$$;

-- Swaps a full backlog for one batch of NULL. That commits with the writer's own change, so no refresh can take
-- the one without seeing the other. It waits for nobody: batches that others hold are theirs to remove.
CREATE FUNCTION pgentity.bound_backlog(index_tag text, written oid, backlog int) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  held tid[];
  size bigint;
BEGIN
  SELECT sum(coalesce(cardinality(keys), 1)) INTO size
  FROM pgentity.change_log WHERE (tag, relation) = (index_tag, written);
  IF size > backlog THEN
    SELECT array_agg(ctid), sum(coalesce(cardinality(keys), 1)) INTO held, size FROM (
      SELECT ctid, keys FROM pgentity.change_log WHERE (tag, relation) = (index_tag, written)
      FOR UPDATE SKIP LOCKED) free;
  END IF;
  IF size > backlog THEN
    DELETE FROM pgentity.change_log WHERE ctid = ANY (held);
    PERFORM pgentity.log_keys(index_tag, written, NULL);
  END IF;
EXCEPTION WHEN serialization_failure THEN
  NULL;  -- Another transaction has cut the backlog since this one began.
END
$$;

-- Its arguments are the key's columns and the watched columns, as two arrays. Any role can put it on a table, as
-- restoring one does. So it runs no code of a user's: values become text only through format(), which calls a
-- type's output function and never a cast. And what it logs counts only for an index that follows that table.
CREATE FUNCTION pgentity.log_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD'
SET IntervalStyle = iso_8601 SET extra_float_digits = 1 SET bytea_output = hex SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  backlog CONSTANT int := 50000;
  index_tag CONSTANT text := split_part(TG_NAME, '_', 2);
  key_columns CONSTANT text[] := TG_ARGV[0];
  watched CONSTANT text[] := TG_ARGV[1];
  old_rows CONSTANT text := CASE TG_LEVEL WHEN 'ROW' THEN '(SELECT ($1).*)' ELSE 'before' END;
  new_rows CONSTANT text := CASE TG_LEVEL WHEN 'ROW' THEN '(SELECT ($2).*)' ELSE 'after' END;
  readable boolean;
  name text;
  listed text;
  key_text text;
  same text;
  query text;
  keys text[];
BEGIN
  IF to_regclass(format('pgentity.%I', 'guard_' || index_tag)) IS NULL THEN
    RETURN NULL;  -- The index has gone.
  END IF;
  -- The second look-up sees a rename that a transaction's snapshot does not.
  SELECT TG_OP <> 'TRUNCATE' AND count(*) = cardinality(watched) AND key_columns <@ watched INTO readable
  FROM pg_attribute WHERE attrelid = TG_RELID AND attname = ANY (watched::name[])
    AND (current_setting('transaction_isolation') = 'read committed'
         OR attname = (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3]);
  -- In a trigger that lacks its transition tables, a user's temporary view of that name would stand in.
  IF readable AND to_regclass('pg_temp.before') IS NULL AND to_regclass('pg_temp.after') IS NULL THEN
    FOREACH name IN ARRAY key_columns LOOP
      name := replace(quote_ident(name), '%', '%%');
      listed := concat_ws(', ', listed, '%1$s.' || name);
      key_text := concat_ws(', ', key_text, 'format(''%%s'', %1$s.' || name || ') COLLATE "C"');
    END LOOP;
    -- A template, to be filled with the name of a row.
    key_text := 'CASE WHEN num_nulls(' || listed || ') = 0 THEN '
      || CASE cardinality(key_columns) WHEN 1 THEN key_text ELSE 'ARRAY[' || key_text || ']::text' END || ' END';
    IF TG_OP <> 'UPDATE' THEN
      query := format('SELECT %s FROM %s t', format(key_text, 't'),
                      CASE TG_OP WHEN 'INSERT' THEN new_rows ELSE old_rows END);
    ELSE
      listed := NULL;
      FOREACH name IN ARRAY watched LOOP
        listed := concat_ws(', ', listed, '%1$s.' || replace(quote_ident(name), '%', '%%'));
      END LOOP;
      -- Values are compared as they are stored. One that has kept its place in TOAST is not even fetched.
      same := format('record_image_eq(ROW(%s), ROW(%s))', format(listed, 'o'), format(listed, 'n'));
      IF current_setting('server_version_num')::int >= 170000 AND (
        SELECT relhassubclass OR pg_relation_size(reltoastrelid) > 0 FROM pg_class WHERE oid = TG_RELID
      ) THEN
        SELECT string_agg(format('(pg_column_toast_chunk_id(o.%1$I) = pg_column_toast_chunk_id(n.%1$I)
                                   OR record_image_eq(ROW(o.%1$I), ROW(n.%1$I)))', it), ' AND ')
        INTO same FROM unnest(watched) it;
      END IF;
      IF TG_LEVEL = 'STATEMENT' THEN
        PERFORM FROM after OFFSET 1 LIMIT 1;
      END IF;
      -- One row needs no join, which takes longer to plan than all the rest.
      query := format(CASE WHEN TG_LEVEL = 'STATEMENT' AND FOUND
        THEN 'SELECT coalesce(%1$s, %2$s) FROM %3$s o FULL JOIN %4$s n ON %1$s = %2$s WHERE (%5$s) IS NOT TRUE'
        ELSE 'SELECT unnest(array_remove(ARRAY[%1$s], %2$s) || %2$s) FROM %3$s o, %4$s n WHERE (%5$s) IS NOT TRUE' END,
        format(key_text, 'o'), format(key_text, 'n'), old_rows, new_rows, same);
    END IF;
    EXECUTE format('SELECT ARRAY(%s LIMIT %s)', query, backlog + 1) INTO keys USING OLD, NEW;
  END IF;
  IF keys IS DISTINCT FROM '{}' THEN
    PERFORM pgentity.log_keys(index_tag, TG_RELID, CASE WHEN cardinality(keys) <= backlog THEN keys END);
  END IF;
  IF pg_trigger_depth() = 1 THEN
    name := set_config('pgentity.first_' || index_tag, '', true)
         || set_config('pgentity.last_' || index_tag, '', true);
  END IF;
  -- The backlog is counted about once in 1,000 keys. A sequence would upset lastval(), and random() setseed().
  -- SERIALIZABLE writers who read the log would abort each other.
  IF uuid_hash(gen_random_uuid()) & 1023 < coalesce(cardinality(keys), 1)
     AND current_setting('transaction_isolation') <> 'serializable' THEN
    PERFORM pgentity.bound_backlog(index_tag, TG_RELID, backlog);
  END IF;
  RETURN NULL;
END
$$;

-- Locks tables without holding up their users. Whoever waits for a lock has everyone else queue behind, so this
-- waits only for a moment at a time, and with no lock held between the moments. False if its patience runs out.
CREATE FUNCTION pgentity.lock_gently(relations oid[], mode text, patience interval) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0
SET deadlock_timeout = '20ms' AS $$  -- By then, autovacuum gives way.
DECLARE
  started CONSTANT timestamptz := clock_timestamp();
  moment_ends timestamptz;
  relation regclass;
BEGIN
  LOOP
    -- Longer each time, to outlast busy users, and yet too short for one of them to see a deadlock.
    moment_ends := clock_timestamp() + least('100 ms' + (clock_timestamp() - started) / 30, '700 ms');
    BEGIN
      FOR relation IN SELECT oid FROM pg_class WHERE oid = ANY (relations) ORDER BY array_position(relations, oid) LOOP
        PERFORM set_config(
          'lock_timeout', greatest(1, 1000 * extract(epoch FROM moment_ends - clock_timestamp()))::int::text, true);
        EXECUTE format('LOCK TABLE ONLY %s IN %s MODE', relation, mode);
      END LOOP;
      RETURN true;
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
      EXIT WHEN clock_timestamp() - started > patience;
    END;
    PERFORM pg_sleep_for(3 * least('100 ms' + (clock_timestamp() - started) / 30, '700 ms'));
  END LOOP;
  RETURN false;
END
$$;

-- A statement's keys are logged as it ends. Until then, two settings tell a look-up on which pages its rows lie.
CREATE FUNCTION pgentity.note_row(index_tag text, address tid) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  first CONSTANT text := 'pgentity.first_' || index_tag;
  last CONSTANT text := 'pgentity.last_' || index_tag;
  page_end CONSTANT tid := split_part(address::text, ',', 1) || ',65535)';
BEGIN
  RETURN set_config(first, least(nullif(current_setting(first, true), '')::tid, address)::text, true)
      || set_config(last, greatest(nullif(current_setting(last, true), '')::tid, page_end)::text, true) IS NULL;
END
$$;

-- `placement` has the columns of the `key`, the `watched` columns, and `by_row` if the family has a foreign table.
CREATE FUNCTION pgentity.place_triggers(index_tag text, relation regclass, placement jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  by_row CONSTANT boolean := placement -> 'by_row';
  has_rows CONSTANT boolean := (SELECT relkind = 'r' FROM pg_class WHERE oid = relation);
  -- It is always false. Unlike a trigger, its condition runs as soon as the row is written.
  noting CONSTANT text := format(
    $when$CASE WHEN NEW.ctid BETWEEN nullif(current_setting('pgentity.first_%1$s', true), '')::tid
                                 AND nullif(current_setting('pgentity.last_%1$s', true), '')::tid
               THEN false ELSE pgentity.note_row(%1$L, NEW.ctid) END$when$, index_tag);
  wanted record;
BEGIN
  -- Logical replication fires only row triggers, and a statement fires only those of the table that it names.
  FOR wanted IN SELECT quote_ident(concat('pgentity_', index_tag, '_', suffix)) AS name, * FROM (VALUES
    ('insert', NOT by_row, 'INSERT', 'REFERENCING NEW TABLE AS after', 'ALWAYS'),
    ('update', NOT by_row, 'UPDATE', 'REFERENCING OLD TABLE AS before NEW TABLE AS after', 'ALWAYS'),
    ('delete', NOT by_row, 'DELETE', 'REFERENCING OLD TABLE AS before', 'ALWAYS'),
    ('truncate', true, 'TRUNCATE', '', 'ALWAYS'),
    ('replica', has_rows, 'INSERT OR UPDATE OR DELETE', 'FOR EACH ROW',
     CASE WHEN by_row THEN 'ALWAYS' ELSE 'REPLICA' END),
    ('note', has_rows, 'INSERT OR UPDATE', format('FOR EACH ROW WHEN (%s)', noting), 'ALWAYS')
  ) triggers (suffix, needed, events, clause, enabled) WHERE needed
  LOOP
    EXECUTE format(
      'CREATE OR REPLACE TRIGGER %1$s AFTER %3$s ON %2$s %4$s EXECUTE FUNCTION pgentity.log_change(%6$L, %7$L);
       ALTER TABLE ONLY %2$s ENABLE %5$s TRIGGER %1$s;
       ALTER TRIGGER %1$s ON %2$s DEPENDS ON EXTENSION pgentity',
      wanted.name, relation, wanted.events, wanted.clause, wanted.enabled,
      ARRAY(SELECT jsonb_array_elements_text(placement -> 'key')),
      ARRAY(SELECT jsonb_array_elements_text(placement -> 'watched')));
  END LOOP;
END
$$;

-- Takes an index's triggers off all tables but the `kept` ones. Those that it cannot take log nothing that counts.
CREATE FUNCTION pgentity.drop_triggers(index_tag text, kept oid[], patience interval) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  prefix CONSTANT text := 'pgentity_' || index_tag;
  -- Whoever claims a free name must not get to lock the tables of others.
  relations CONSTANT oid[] := ARRAY(
    SELECT oid FROM pg_class
    WHERE oid IN (SELECT tgrelid FROM pg_trigger WHERE starts_with(tgname, prefix))
      AND oid <> ALL (kept) AND relpersistence <> 't'
      AND (pg_has_role(session_user, relowner, 'MEMBER')
           OR oid IN (SELECT relation FROM pgentity.followed_table WHERE tag = index_tag))
    ORDER BY relispartition, oid);
  placed text;
BEGIN
  IF pgentity.lock_gently(relations, 'ACCESS EXCLUSIVE', patience) THEN
    FOR placed IN
      SELECT format('%I ON %s', tgname, tgrelid::regclass) FROM pg_trigger
      WHERE tgrelid = ANY (relations) AND starts_with(tgname, prefix) AND tgparentid = 0
    LOOP
      EXECUTE 'DROP TRIGGER ' || placed;
    END LOOP;
  ELSIF kept = '{}' THEN
    RAISE WARNING 'a dropped block index has left its triggers on %, which is in use', relations[1]::regclass
    USING HINT = 'They do nothing. To remove them, call drop_model with the name of that index again.';
  END IF;
END
$$;

-- A restored index knows only which triggers each table is to have. Its state is recorded once they are there.
CREATE FUNCTION pgentity.record_restored(relations oid[]) RETURNS void LANGUAGE sql VOLATILE
BEGIN ATOMIC
  UPDATE pgentity.followed_table SET state = pgentity.table_state(tag, relation, placement)
  WHERE relation = ANY (relations)
    AND CASE WHEN NOT state ? 'placed' THEN pgentity.table_state(tag, relation, placement) @> state END;
END;

CREATE FUNCTION pgentity.follow_ddl() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  placed text;
BEGIN
  PERFORM pgentity.record_restored(ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands()));
  -- PostgreSQL refuses a write to a foreign table whose parent's trigger has a transition table.
  IF EXISTS (SELECT FROM pg_foreign_table JOIN pg_inherits ON inhrelid = ftrelid) THEN
    FOR placed IN
      SELECT format('%I ON %s', tgname, tgrelid::regclass) FROM pg_trigger
      WHERE CASE WHEN tgfoid = 'pgentity.log_change'::regproc AND num_nonnulls(tgoldtable, tgnewtable) > 0
                 THEN EXISTS (SELECT FROM pgentity.family(tgrelid) JOIN pg_foreign_table ON ftrelid = relation) END
    LOOP
      EXECUTE 'DROP TRIGGER IF EXISTS ' || placed;
    END LOOP;
  END IF;
END
$$;
CREATE EVENT TRIGGER pgentity_follow_ddl ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'CREATE FOREIGN TABLE') EXECUTE FUNCTION pgentity.follow_ddl();
ALTER EVENT TRIGGER pgentity_follow_ddl ENABLE ALWAYS;
