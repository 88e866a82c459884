"""Block indexes: building one, following its table, and look-ups."""
