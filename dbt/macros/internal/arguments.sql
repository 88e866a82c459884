{# From a macro's arguments to SQL. Whatever a user gives becomes a literal or a quoted name. #}

{% macro _refuse(message) %}
  {% do exceptions.raise_compiler_error('pgentity: ' ~ message) %}
{% endmacro %}


{% macro _require_same_table(same_table) %}
  {% if same_table is not boolean %}
    {% do pgentity._refuse(
      'same_table must be true if left_id 1 and right_id 1 are one row, and false if they are rows of two tables.'
    ) %}
  {% endif %}
{% endmacro %}


{% macro _quote(name) %}
  {{ return('"' ~ name.replace('"', '""') ~ '"') }}
{% endmacro %}


{# Reads the same under either setting of standard_conforming_strings. #}
{% macro _text(value) %}
  {% set text = value | string %}
  {{ return(('E' if '\\' in text else '') ~ "'" ~ text.replace('\\', '\\\\').replace("'", "''") ~ "'") }}
{% endmacro %}


{% macro _literal(value) %}
  {% if value is mapping %}
    {{ return(pgentity._text(tojson(value, sort_keys=true))) }}
  {% elif value is sequence and value is not string %}
    {% set items = [] %}
    {% for item in value %}{% do items.append(pgentity._text(item)) %}{% endfor %}
    {{ return('array[' ~ items | join(', ') ~ ']::text[]') }}
  {% endif %}
  {# With no type, it takes that of the argument, so '10' from a var will do for a number. #}
  {{ return(pgentity._text(value)) }}
{% endmacro %}


{# Through text, so that a view looks the table up at each query, and outlives dbt's replacing it. #}
{% macro _regclass(names) %}
  {{ return(pgentity._literal(names) ~ ('::text::regclass' if names is string else '::regclass[]')) }}
{% endmacro %}


{# The SQL name of a ref(), a source() or a string. #}
{% macro _table_name(relation, argument) %}
  {% if relation is undefined or (relation is not string and relation.identifier is undefined) %}
    {% do pgentity._refuse(argument ~ ' must be a ref(), a source() or the name of a table.') %}
  {% endif %}
  {% set name = relation | trim if relation is string else relation.include(database=false).render() %}
  {% if name.startswith('__dbt__cte__') %}
    {% do pgentity._refuse(
      argument ~ " is '" ~ name.removeprefix('__dbt__cte__') ~ "', which is ephemeral or a unit test's fixture. "
      ~ 'pgentity reads only tables and views, so materialize it as one of those.'
    ) %}
  {% elif name.startswith('(') or (relation is not string and relation.event_time_filter) %}
    {% do pgentity._refuse(
      argument ~ " is filtered, by a subquery, a test's where, --sample or a microbatch. pgentity reads whole "
      ~ 'tables: filter in a model upstream, or pass ref(...).render() to read every row.'
    ) %}
  {% endif %}
  {{ return(pgentity._qualified(name) if relation is string else name) }}
{% endmacro %}
