"""Order of steps, and the command line."""
