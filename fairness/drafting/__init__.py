"""Look at a table and draft a config for it."""
