# Run by tests/client/test_dbt.py, which loads the sources.
name: integration_tests
config-version: 2
profile: pgentity

flags:
  send_anonymous_usage_stats: false
  version_check: false

models:
  integration_tests:
    +materialized: table
    incremental:
      +materialized: pgentity_incremental
    mistakes:
      +tags: mistake
