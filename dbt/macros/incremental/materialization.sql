{#
  A table that a job keeps current in place. Beside it is a table of state, whose rows are digests of:
    'inputs'  what the job read when it last ran;
    'output'  the table as it was left, so that one that was replaced or emptied is filled again;
    a key     that row of the input, under the strategy changed_rows.
#}
{% materialization pgentity_incremental, adapter='postgres' %}
  {% set job = pgentity._carried(sql) %}
  {% set table = this.incorporate(type='table') %}
  {% set existing = load_cached_relation(this) %}
  {% set intermediate = make_intermediate_relation(table) %}
  {% set backup = make_backup_relation(table, existing.type if existing else 'table') %}
  {% set state = table.incorporate(path={
    'identifier': table.identifier[:40] ~ '__pgentity_' ~ local_md5(table.identifier)[:8]
  }) %}
  {% do drop_relation_if_exists(load_cached_relation(intermediate)) %}
  {% do drop_relation_if_exists(load_cached_relation(backup)) %}

  {{ run_hooks(pre_hooks, inside_transaction=False) }}
  {# In a transaction of its own, or its lock would keep readers out for the whole job. #}
  {% if pgentity._ensure_replica_identity(table) %}
    {% do adapter.commit() %}
  {% endif %}
  {# After a commit, here or before a hook, dbt-postgres does not begin another transaction by itself. #}
  {% do pgentity._run('begin') %}
  {{ run_hooks(pre_hooks, inside_transaction=True) }}

  {% do pgentity._run(
    (config.get('sql_header') or '') ~ '\n;create table if not exists ' ~ state ~ ' (id text collate "C", digest text);'
    ~ 'lock table ' ~ state ~ ' in exclusive mode'
  ) %}
  {% do pgentity._ensure_replica_identity(state) %}
  {% set rebuild = not existing or not existing.is_table or should_full_refresh() or not pgentity._fits(job, table) %}
  {% set into = intermediate if rebuild else table %}
  {% if rebuild %}
    {% do pgentity._run(get_create_table_as_sql(false, intermediate, pgentity._select(job, empty=true))) %}
    {% do pgentity._ensure_replica_identity(intermediate) %}
  {% endif %}
  {# A subscriber knows a table by name, so published rows wait in a temporary table until after the rename. #}
  {% set staged = rebuild and pgentity._is_published(intermediate) %}
  {% if staged %}
    {% set into = make_temp_relation(table) %}
    {% do pgentity._run('create temporary table ' ~ into ~ ' (like ' ~ intermediate ~ ') on commit drop') %}
  {% endif %}
  {% do pgentity._run(
    'delete from ' ~ state ~ ' where ' ~ pgentity._noted(state, 'output')
    ~ ' is distinct from ' ~ pgentity._extent(into)
  ) %}

  {% set wrote = not flags.EMPTY and pgentity._strategy(job)(job, into, state) %}
  {% if not wrote %}
    {% call noop_statement('main', 'EMPTY' if flags.EMPTY else 'UNCHANGED', 'SKIP', 0) %}{{ sql }}{% endcall %}
  {% elif not staged %}
    {% do pgentity._note_output(into, state) %}
  {% endif %}

  {% if rebuild %}
    {% do create_indexes(intermediate) %}
    {# Again, as another thread may have dropped a view by cascade. #}
    {% if load_cached_relation(this) %}
      {% do adapter.rename_relation(existing, backup) %}
    {% endif %}
    {% do adapter.rename_relation(intermediate, table) %}
  {% endif %}
  {% if staged %}
    {# The truncation is what takes the old table's rows from a subscriber. #}
    {% do pgentity._run('truncate ' ~ table ~ '; insert into ' ~ table ~ ' table ' ~ into) %}
    {% do pgentity._note_output(table, state) %}
  {% endif %}
  {% do apply_grants(table, config.get('grants'), should_revoke=should_revoke(existing, rebuild)) %}
  {% do persist_docs(table, model) %}
  {{ run_hooks(post_hooks, inside_transaction=True) }}
  {% do adapter.commit() %}
  {% if rebuild %}
    {% do drop_relation_if_exists(backup) %}
  {% endif %}
  {{ run_hooks(post_hooks, inside_transaction=False) }}
  {{ return({'relations': [table]}) }}
{% endmaterialization %}


{% macro _note_output(table, state) %}
  {% do pgentity._run(
    'delete from ' ~ state ~ " where id = 'output'; insert into " ~ state ~ " values ('output', "
    ~ pgentity._extent(table) ~ '); analyze ' ~ table ~ ', ' ~ state
  ) %}
{% endmacro %}


{# A materialization gets nothing from the model but its SQL, so the job travels in a comment. #}
{% macro _carry(job) %}
  {{ return('-- pgentity job: ' ~ tojson(job) ~ '\n' ~ pgentity._select(job)) }}
{% endmacro %}


{# SQL around the job could read anything, and nothing would tell when that had changed. #}
{% macro _carried(sql) %}
  {% set found = modules.re.search('-- pgentity job: (.*)', sql) %}
  {% set job = fromjson(found[1]) if found else none %}
  {% set rest = sql.replace(found[0] ~ '\n' ~ pgentity._select(job) | trim, '', 1) if job else '?' %}
  {% if modules.re.sub('(?s)--[^\n]*|/[*].*?[*]/', '', rest) | trim %}
    {% do pgentity._refuse(
      "a model with materialized='pgentity_incremental' must be one pgentity macro and no other SQL. "
      ~ 'Join or filter it in a model downstream.'
    ) %}
  {% endif %}
  {{ return(job) }}
{% endmacro %}


{% macro _strategy(job) %}
  {% set strategy = config.get('incremental_strategy') or 'whole_job' %}
  {% if strategy not in ('whole_job', 'changed_rows') %}
    {% do pgentity._refuse("incremental_strategy must be 'whole_job' or 'changed_rows', not '" ~ strategy ~ "'.") %}
  {% elif strategy == 'changed_rows' and (
    not job.rows or (job.rows.embedder and not pgentity._stored_model(job.rows.embedder, 'embedder'))
  ) %}
    {% do pgentity._refuse(
      "incremental_strategy='changed_rows' cannot serve this job, in which each row may change the scores of "
      ~ 'the others. It serves link_table, and block_tables of two tables with no rule_pairs, by a block index, '
      ~ "a stored embedder or method='vector'."
    ) %}
  {% endif %}
  {# With no key, the whole job raises the extension's own error. #}
  {{ return(pgentity._changed_rows if strategy == 'changed_rows' and job.rows.key else pgentity._whole_job) }}
{% endmacro %}


{# Whether the table has the job's columns and their types. #}
{% macro _fits(job, table) %}
  {% do pgentity._run('create temporary view pgentity_shape as ' ~ pgentity._select(job, empty=true)) %}
  {% set shapes = [] %}
  {% for name in ('pg_temp.pgentity_shape', table.render()) %}
    {% set shape = {} %}
    {% for column in pgentity._describe(name).columns %}{% do shape.update({column.name: column.type}) %}{% endfor %}
    {% do shapes.append(shape) %}
  {% endfor %}
  {% do pgentity._run('drop view pg_temp.pgentity_shape') %}
  {{ return(shapes[0] == shapes[1]) }}
{% endmacro %}
