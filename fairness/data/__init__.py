"""Reading tables, column roles, groups and splits."""
