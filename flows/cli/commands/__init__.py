"""The subcommands. Each has a one-line docstring, `add_arguments` and `run`."""
