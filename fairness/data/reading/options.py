"""The settings that settle how a file is read. They are keys of the config's `data` section."""

from fairness.constraints import Names, Section


class ReadOptions(Section):
    columns: Names | None = None
    """Column names, for a file with no header."""
