"""What would change if an audit's winner replaced the baseline."""

from fairness.results.base import Record


class Shipping(Record):
    """The winner beside the baseline, on the test rows."""
