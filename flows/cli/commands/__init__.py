"""The subcommands. Each module defines one as `command`, which returns the exit code."""
