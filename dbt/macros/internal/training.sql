{#
  A statement that trains a model unless it is current. What trained it is noted in the comment of its guard,
  the object that stands for it in the catalogue, so that the note is committed, dumped and dropped with it.

  A block index follows the rows of the table `indexed` by itself, so a current one is only refreshed.
#}
{% macro _training_sql(job, indexed=none) %}
  {% if not execute %}
    {# dbt keeps this only if the hook was evaluated as the project was parsed, when ref() means nothing yet. #}
    {{ return("do $$ begin raise 'pgentity: write a training hook in quotes and braces, as one string'; end $$") }}
  {% elif flags.EMPTY %}
    {{ return('') }}
  {% endif %}
  {% set fingerprint = pgentity._fingerprint(job, apart_from=indexed) %}
  {% set body %}
    declare
      mark text := {{ pgentity._note_mark() }};
      model_name text := {{ pgentity._text(job.arguments.name) }};
      target_schema text := {{ pgentity._text(target.schema) }};
      inputs text := {{ fingerprint }};
      note jsonb;
      is_current boolean;
    begin
      -- Of two threads with one hook, the second waits for the first, and looks again.
      for attempt in 1..2 loop
        note := ({{ pgentity._note_sql(job.arguments.name) }});
        if note ->> 'schema' <> target_schema then
          raise 'pgentity: model "%" is trained by the dbt target whose schema is "%"', model_name, note ->> 'schema'
          using hint = 'A database has one model of each name. Put target.schema in the name, or drop the model.';
        end if;
        -- A later version was trained outside dbt. An earlier one was chosen on purpose.
        is_current := note ->> 'inputs' = inputs and exists (
          select from pgentity.models m where m.name = model_name and m.version <= (note ->> 'version')::int
        );
        {% if not indexed %}
          if is_current then
            return;
          end if;
        {% endif %}
        perform pg_advisory_xact_lock(hashtext('pgentity.dbt'), hashtext(model_name));
      end loop;

      if is_current then
        perform {{ pgentity._schema() }}refresh_block_index(model_name);
      else
        perform {{ pgentity._call(job) }};
      end if;
      note := jsonb_build_object(
        'schema', target_schema, 'version', (select max(m.version) from pgentity.model_versions m where m.name = model_name),
        -- Nothing, if the rows changed while it trained.
        'inputs', case when inputs = {{ fingerprint }} then inputs end);
      execute format('comment on materialized view %s is %L', pgentity.guard_name(model_name),
        split_part(obj_description(pgentity.model_guard(model_name), 'pg_class'), mark, 1) || mark || note);
    end
  {% endset %}
  {% set statement = 'do ' ~ pgentity._text(body) %}
  {% if flags.WHICH == 'run-operation' %}
    {# dbt throws away what an operation returns. #}
    {% do run_query(statement ~ '; commit') %}
  {% endif %}
  {{ return(statement) }}
{% endmacro %}


{% macro _note_mark() %}
  {{ return("E'\\nTrained by dbt: '") }}
{% endmacro %}


{# By pg_class, as the cache behind to_regclass may not know yet what another thread has made. #}
{% macro _note_sql(name) -%}
  select substring(obj_description(c.oid, 'pg_class') from {{ pgentity._note_mark() }} || E'([^\n]*)$')::jsonb
  from pg_class c
  where c.relnamespace = 'pgentity'::regnamespace
    and c.relname = split_part(pgentity.guard_name({{ pgentity._text(name) }}), '.', 2)::name
{%- endmacro %}
