"""What follows an audit, as plain functions.

- `champion`: set an earlier model against a challenger on the same rows.
- `promotion`: the rules by which a challenger becomes the champion.
- `provenance`: tell which of two audits had the older data, and whether a batch was trained on.
- `monitoring`: assess the champion on a new batch, which `batches` reads and `drift` sets against the training data.
- `watch`: add up the evidence over batches. `waves` finds what is new by its `fingerprints`, `settling` measures it,
  `betting` weighs it, and `alarms` puts the outcome in words.
- `history`: compare the audits of one name.
"""
