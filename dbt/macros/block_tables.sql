{# For each left row, up to k right rows that may describe the same thing. #}
{% macro block_tables(
  left_table, right_table, k=none, method=none, columns=none, right_columns=none, key=none, right_key=none,
  partition_by=none, right_partition_by=none, min_score=none, options=none, rule_pairs=none, labels=none
) %}
  {% set job = pgentity._job(
    'block_tables',
    {'left_table': left_table, 'right_table': right_table, 'rule_pairs': rule_pairs, 'labels': labels},
    {'k': k, 'method': method, 'columns': columns, 'right_columns': right_columns, 'key': key,
     'right_key': right_key, 'partition_by': partition_by, 'right_partition_by': right_partition_by,
     'min_score': min_score, 'options': options}
  ) %}
  {% set given = job.arguments %}
  {% set index = options.get('index') if options is mapping else none %}
  {% if index %}
    {% do pgentity._warn_of_foreign_index(index) %}
  {% endif %}
  {% set left = pgentity._key(job.tables.left_table, given.get('key')) %}
  {% set right = pgentity._key(
    job.tables.right_table, given.get('right_key') or (pgentity._index_key(index) if index else given.get('key'))
  ) %}
  {% do pgentity._select_pairs(job, left, right) %}
  {% do job.models.append(index or method or '') %}

  {% do pgentity._reads(job, 'left_table', left, given.get('columns'), given.get('partition_by')) %}
  {% if not index %}
    {% do pgentity._reads(
      job, 'right_table', right, given.get('right_columns', given.get('columns')),
      given.get('right_partition_by', given.get('partition_by'))
    ) %}
  {% endif %}

  {% if rule_pairs is none and job.tables.left_table != job.tables.right_table %}
    {% do pgentity._row_by_row(job, 'left_table', 'left_', {'key': left, 'right_key': right}) %}
    {# Any other method learns from the left rows, so that one of them moves the scores of the rest. #}
    {% do job.rows.update(embedder=none if index or method == 'vector' else method or 'auto') %}
  {% endif %}
  {{ return(pgentity._model_sql(job)) }}
{% endmacro %}
