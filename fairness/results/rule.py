"""How an audit's winner decides, in a form that a validator can follow by hand."""

from fairness.results.base import Record


class RuleDescription(Record):
    """The winner's rule."""

    sentences: list[str] = []  # a short statement of it, which the model card quotes
