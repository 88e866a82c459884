{# A hook that makes a block index, or refreshes the one that these arguments made already. #}
{% macro create_block_index(name, source, columns=none, key=none, examples=none, options=none) %}
  {{ return(pgentity._training_sql(
    pgentity._job(
      'create_block_index', {'source': source, 'examples': examples},
      {'name': name, 'columns': columns, 'key': key, 'options': options}
    ),
    indexed='source'
  )) }}
{% endmacro %}
