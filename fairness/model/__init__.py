"""A fitted model. Logged models carry this package, so it imports nothing of training or assessment.

- `served`: `Model`, which takes raw columns and predicts in the user's labels. `store`: its files.
- `inputs`, `rules`, `scorer`: a rule's inputs, the kinds of rule, and the frontier method's probabilities.
- `raw`, `original`, `adapters`: a team's own pipeline, fitted model or score.
- `reduced`: a rule that does without some features. `reference`: the background values for reasons.

Pickles and skops files name classes by their module, so a class stays in the module that it is in.
"""
