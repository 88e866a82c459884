"""All that a backend imports of the engine, so it uses the standard library only."""
