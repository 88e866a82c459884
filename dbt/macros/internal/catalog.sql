{# What the macros ask the database. Each has an answer for when it cannot ask, or the table is not built yet. #}

{% macro _ask(query) %}
  {% if not execute or flags.INTROSPECT is false %}
    {{ return(none) }}
  {% endif %}
  {# As JSON, since dbt guesses the types of a result from its values. #}
  {{ return(fromjson(run_query("select coalesce(to_json((" ~ query ~ ")), 'null')::text")[0][0])) }}
{% endmacro %}


{# The schema of the extension's functions, with its dot. It need not be on dbt's search_path. #}
{% macro _schema() %}
  {% set found = pgentity._ask(
    "select array(select extnamespace::regnamespace || '.' from pg_extension where extname = 'pgentity')"
  ) %}
  {% if found == [] and flags.WHICH not in ('compile', 'generate') %}
    {% do pgentity._refuse('this database lacks the extension. As a superuser: CREATE EXTENSION pgentity CASCADE;') %}
  {% endif %}
  {{ return(found[0] if found else '') }}
{% endmacro %}


{# With its schema, as a view is read under another search_path, and a materialized view is filled under none. #}
{% macro _qualified(name) %}
  {% set found = pgentity._ask(
    'select array[n.nspname, c.relname] from pg_class c join pg_namespace n on n.oid = c.relnamespace'
    ~ ' where c.oid = to_regclass(' ~ pgentity._text(name) ~ ')'
  ) %}
  {{ return(pgentity._quote(found[0]) ~ '.' ~ pgentity._quote(found[1]) if found else name) }}
{% endmacro %}


{# A table's quoted name and the columns that this role may read, or none. #}
{% macro _describe(name) %}
  {% set query %}
    select json_build_object('name', c.oid::regclass::text, 'columns', array(
      select json_build_object(
        'name', a.attname,
        'type', format_type(a.atttypid, a.atttypmod) || case
          when a.attcollation <> t.typcollation then ' collate ' || a.attcollation::regcollation else '' end,
        'in_key', coalesce(array_position(k.conkey, a.attnum), 0))
      from pg_attribute a join pg_type t on t.oid = a.atttypid
      where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
        and has_column_privilege(c.oid, a.attnum, 'select')
      order by a.attnum))
    from pg_class c left join pg_constraint k on k.conrelid = c.oid and k.contype = 'p'
    where c.oid = to_regclass({{ pgentity._text(name) }})
  {% endset %}
  {{ return(pgentity._ask(query)) }}
{% endmacro %}


{% macro _stored_model(name, kind) %}
  {{ return(pgentity._schema() and pgentity._ask(
    'select m from pgentity.models m where kind = ' ~ pgentity._text(kind)
    ~ ' and name = ' ~ pgentity._text(modules.re.sub('@[0-9]+$', '', name))
  )) }}
{% endmacro %}


{% macro _index_key(name) %}
  {% set index = pgentity._stored_model(name, 'block_index') %}
  {{ return(index.summary.key | join(', ') if index else none) }}
{% endmacro %}


{# An index that no hook keeps belongs to no target, so all may use it. #}
{% macro _warn_of_foreign_index(name) %}
  {% set index = pgentity._stored_model(name, 'block_index') %}
  {% set note = index and pgentity._ask(pgentity._note_sql(index.name)) %}
  {% if note and note.schema != target.schema %}
    {% do exceptions.warn(
      'pgentity: ' ~ model.name ~ ' looks rows up in block index "' ~ name ~ '", which belongs to the dbt target '
      ~ 'whose schema is "' ~ note.schema ~ '". For an index of this target\'s own, put target.schema in the name.'
    ) %}
  {% endif %}
{% endmacro %}
