{{ config(post_hook="{{ pgentity.create_block_index('vendors_' ~ var('index_of', target.schema), this) }}") }}
select * from {{ source('raw', 'suppliers') }}
