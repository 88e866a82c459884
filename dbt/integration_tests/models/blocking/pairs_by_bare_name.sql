-- depends_on: {{ ref('payees') }}
{{ config(materialized='materialized_view') }}
{{ pgentity.block_tables('Payees', 'public.suppliers', k=3) }}
