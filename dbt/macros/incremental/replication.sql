{#
  A published table refuses deletes unless it has a replica identity. One with no key gets the whole row, which
  asks nothing of a subscriber's copy. A key would have to be added there too. Returns whether it had none.
#}
{% macro _ensure_replica_identity(relation) %}
  {% set query %}
    select relkind = 'r' and relreplident <> 'f' and pg_get_replica_identity_index(oid) is null
    from pg_class where oid = to_regclass({{ pgentity._text(relation.render()) }})
  {% endset %}
  {% set lacking = pgentity._ask(query) %}
  {% if lacking %}
    {% do pgentity._run('alter table ' ~ relation ~ ' replica identity full') %}
  {% endif %}
  {{ return(lacking) }}
{% endmacro %}


{% macro _is_published(relation) %}
  {{ return(pgentity._ask(
    'select count(*) > 0 from pg_publication_tables where schemaname = ' ~ pgentity._text(relation.schema)
    ~ ' and tablename = ' ~ pgentity._text(relation.identifier)
  )) }}
{% endmacro %}
