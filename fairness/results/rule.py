"""How an audit's winner decides, in a form that a validator can follow by hand."""

from fairness.results.base import Record


class RuleDescription(Record):
    """The winner's rule."""
