{{ pgentity.block_tables(
  source('raw', 'invoices'), ref('vendors'), k=1, columns=['name', 'town'],
  options={'index': 'vendors_' ~ var('index_of', target.schema)}
) }}
