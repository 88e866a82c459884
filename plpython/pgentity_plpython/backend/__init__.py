"""A call's way to the database and to the engine, and the functions that administer the engine."""
