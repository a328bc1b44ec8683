"""What follows an audit, as plain functions.

- `champion`: set an earlier model against a challenger on the same rows.
- `promotion`: the rules by which a challenger becomes the champion.
- `monitoring`, `drift`: assess the champion on a new batch, and see how the batch differs from the training data.
- `history`: compare the audits of one name.
"""
