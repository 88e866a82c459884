"""block_tables and dedupe_table, and the functions that keep, judge and cluster their pairs."""
