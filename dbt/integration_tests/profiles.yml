pgentity:
  target: test
  outputs:
    test: &test
      type: postgres
      host: "{{ env_var('PGHOST') }}"
      port: "{{ env_var('PGPORT') | as_number }}"
      user: "{{ env_var('PGUSER') }}"
      password: ""
      dbname: "{{ env_var('PGDATABASE') }}"
      schema: marts
      # Without the extension's schema, which the macros must find by themselves.
      search_path: marts
      threads: 2
    dev:
      <<: *test
      schema: dev
      search_path: dev
